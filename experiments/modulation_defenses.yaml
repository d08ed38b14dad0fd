about: VT-CNN2 with each defence, on I/Q frames and on the constellation map
experiment: modulation
paper: Robust Deep Learning Algorithm for the Recognition of Communication Signals
paper_data: RML2016.10a
grids:
  - ["representation=iq,constellation", "defense=none,distillation,pixeldp,adversarial"]
free: [attack, attack.norm, attack.budgets, attack.psr_db]

# The paper gives whole percentages, so a figure holds from half a point below.
claims:
  - {says: "Undefended, FGSM of 2 steps", metric: accuracy/fgsm_step2, paper: 0.62, calibrated: true}
  - {says: "Undefended, FGSM of 3 steps", metric: accuracy/fgsm_step3, paper: 0.56, calibrated: true}
  - {says: "Undefended, the paper's PGD", metric: accuracy/pgd_paper, paper: 0.58, holds_from: 0.53, holds_to: 0.63}
  - says: Distillation, FGSM of 3 steps
    metric: accuracy/fgsm_step3
    where: &distillation {defense: distillation}
    paper: 0.59
    holds_from: 0.585
  - says: PixelDP, FGSM of 3 steps
    metric: accuracy/fgsm_step3
    where: &pixeldp {defense: pixeldp}
    paper: 0.61
    holds_from: 0.605
  - says: Adversarial training, FGSM of 2 steps
    metric: accuracy/fgsm_step2
    where: &adversarial {defense: adversarial}
    paper: 0.74
    holds_from: 0.735
  - says: Adversarial training, the paper's PGD
    metric: accuracy/pgd_paper
    where: *adversarial
    paper: 0.80
    holds_from: 0.795
  - &gain
    says: Distillation helps against FGSM of 3 steps
    metric: accuracy/fgsm_step3
    where: *distillation
    minus: {}
    paper: 0.03
    holds_from: 0
    any_data: true
  - {<<: *gain, says: "Distillation's gain survives an attack that knows of it", metric: accuracy/robust}
  - {<<: *gain, says: PixelDP helps against FGSM of 3 steps, where: *pixeldp, paper: 0.05}
  - {<<: *gain, says: "PixelDP's gain survives an attack that knows of it", where: *pixeldp, metric: accuracy/robust, paper: 0.05}
  - {<<: *gain, says: Adversarial training helps against FGSM of 2 steps, where: *adversarial, metric: accuracy/fgsm_step2, paper: 0.12}
  - {<<: *gain, says: "Adversarial training helps against the paper's PGD", where: *adversarial, metric: accuracy/pgd_paper, paper: 0.22}
  - {<<: *gain, says: "Adversarial training's gain survives an attack that knows of it", where: *adversarial, metric: accuracy/robust, paper: 0.22}

charts:
  defenses:
    title: Defences under the paper's attacks and in the worst case
    metrics: [accuracy/clean, accuracy/fgsm_step3, accuracy/pgd_paper, accuracy/robust]
    among:
      - {}
      - *distillation
      - *pixeldp
      - *adversarial
      - {representation: constellation}
      - {representation: constellation, defense: distillation}
      - {representation: constellation, defense: pixeldp}
      - {representation: constellation, defense: adversarial}
  defenses_by_snr:
    title: Accuracy under FGSM of 3 steps
    figure: accuracy_vs_snr
    series: FGSM, 3 steps
    among: &on_iq [{}, *distillation, *pixeldp, *adversarial]
  defenses_by_budget:
    title: Worst-case accuracy of each defence
    figure: accuracy_vs_budget
    series: Worst case
    among: *on_iq
