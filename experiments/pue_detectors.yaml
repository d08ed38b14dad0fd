about: All detectors; with data.path= and model= less fft_rule, also against the number of receivers
experiment: pue
paper: Semi-supervised machine learning for primary user emulation attack detection and prevention through core-based analytics for cognitive radio networks
grids:
  - ["model=som_cnn,cnn,som,ffn,rss_rule,fft_rule"]

claims:
  - {says: The maps help the core's CNN, metric: auc, minus: {model: cnn}, holds_from: 0.005}
  - {says: The core beats a rule on signal strength, metric: auc, minus: {model: rss_rule}, holds_from: 0}

charts:
  detectors:
    title: The detectors
    metrics: [auc, detection_rate, false_alarm_rate]
    among: &all [{}, {model: cnn}, {model: som}, {model: ffn}, {model: rss_rule}, {model: fft_rule}]
  rocs: {title: ROC of each detector, figure: roc, series: Detector, among: *all}
  receivers: {title: AUC against the number of receivers, figure: auc_vs_receivers, series: Detector, among: *all}
