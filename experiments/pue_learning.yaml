about: The label budget, and feedback after drift with an honest and a poisoned expert
experiment: pue
paper: Semi-supervised machine learning for primary user emulation attack detection and prevention through core-based analytics for cognitive radio networks
grids:
  - ["labels=12,30,100,1000", "model=som_cnn,cnn,ffn"]
  - [attacker.level=naive, drift.level=mimic, "feedback.labels=20,100,500"]
  - [attacker.level=naive, drift.level=mimic, feedback.expert=poisoned]
  - [drift.shadowing_db=3]

claims:
  - {says: The maps help with 12 labels, metric: auc, where: {labels: 12}, minus: {model: cnn, labels: 12}, holds_from: 0}
  - {says: Feedback follows a changed attack, metric: feedback/detection_gain, where: &drift {attacker.level: naive, drift.level: mimic}, holds_from: 0}

charts:
  labels: {title: AUC against the label budget, metrics: [auc], x: labels, xlabel: Labelled claims, by: model}
  feedback:
    title: Before and after feedback
    metrics: [feedback/detection_frozen, feedback/detection_updated, feedback/false_alarms_frozen, feedback/false_alarms_updated]
    among:
      - {<<: *drift, feedback.labels: 20}
      - *drift
      - {<<: *drift, feedback.labels: 500}
      - {<<: *drift, feedback.expert: poisoned}
      - {drift.shadowing_db: 3}
