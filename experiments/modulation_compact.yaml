about: Our compact model with each defence, beside VT-CNN2 with adversarial training
experiment: modulation
paper: Robust Deep Learning Algorithm for the Recognition of Communication Signals
grids:
  - [model=compact, "defense=none,distillation,pixeldp,adversarial"]
  - [defense=adversarial]
free: [attack, attack.norm, attack.budgets, attack.psr_db]

charts:
  compact:
    title: The compact model's defences
    metrics: [accuracy/clean, accuracy/robust]
    among: &all
      - {model: compact}
      - {model: compact, defense: distillation}
      - {model: compact, defense: pixeldp}
      - {model: compact, defense: adversarial}
      - {defense: adversarial}
  compact_by_budget:
    title: Worst-case accuracy of the compact model
    figure: accuracy_vs_budget
    series: Worst case
    among: *all
