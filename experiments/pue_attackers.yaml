about: The paper's figures 5, 6 and 9 and its table 1, against the share and the level of attackers
experiment: pue
paper: Semi-supervised machine learning for primary user emulation attack detection and prevention through core-based analytics for cognitive radio networks
grids:
  - ["attacker.share=0.1,0.2,0.3,0.4", "model=som_cnn,ffn,fft_rule"]
  - [attacker.share=0.4, attacker.level=collude, "model=som_cnn,ffn,fft_rule"]
  - ["attacker.level=naive,power,near,identical", "model=som_cnn,ffn"]

# Table 1's values cannot be right, since its error rates are worse than a coin's. Its ordering is judged.
claims:
  - &gain
    says: "Table 1: with the most attackers, the core beats the FFN"
    metric: accuracy/clean
    where: &most {attacker.share: 0.4}
    minus: &ffn {model: ffn, attacker.share: 0.4}
    paper: 0.10
    holds_from: 0
  - {<<: *gain, says: "Table 1: there the FFN beats the FFT rule", where: *ffn, minus: &rule {model: fft_rule, attacker.share: 0.4}, paper: 0.20}
  - {<<: *gain, says: The core detects 25 points more than the FFN, metric: detection_rate, paper: 0.25, holds_from: 0.25}
  - {<<: *gain, says: The core detects 40 points more than the rule, metric: detection_rate, minus: *rule, paper: 0.40, holds_from: 0.40}
  - {says: "Figure 6: false alarms stay under 30% with 40% attackers", metric: false_alarm_rate, where: *most, paper: 0.30, holds_to: 0.30}
  - says: The core beats the FFN against 40% colluders
    metric: auc
    where: &colluding {attacker.share: 0.4, attacker.level: collude}
    minus: &colluding_ffn {model: ffn, attacker.share: 0.4, attacker.level: collude}
    holds_from: 0

charts:
  figure_5: &by_share
    title: Detection against the share of attackers
    metrics: [detection_rate]
    x: attacker.share
    xlabel: Share of secondary users who attack
    by: model
  figure_6: {<<: *by_share, title: False alarms against the share of attackers, metrics: [false_alarm_rate]}
  figure_9:
    title: The detectors with 40% attackers
    metrics: [accuracy/clean, detection_rate, false_alarm_rate]
    among: [*most, *ffn, *rule, *colluding, *colluding_ffn, {model: fft_rule, attacker.share: 0.4, attacker.level: collude}]
  levels:
    title: The core against each level of attacker
    metrics: [auc, detection_rate]
    x: attacker.level
