about: The paper's figures 7 and 8, against SNR and load
experiment: pue
paper: Semi-supervised machine learning for primary user emulation attack detection and prevention through core-based analytics for cognitive radio networks
grids:
  - ["network.snr_db=-10,-5,0,5,10", "model=som_cnn,ffn,fft_rule"]
  - ["network.load=0.2,0.5,1", "model=som_cnn,ffn,fft_rule"]

claims:
  - &gain
    says: "Table 1: at +10 dB the core beats the FFN"
    metric: detection_rate
    where: &loud {network.snr_db: 10}
    minus: {model: ffn, network.snr_db: 10}
    paper: 0.07
    holds_from: 0
  - {<<: *gain, says: "Table 1: and at −10 dB", where: &faint {network.snr_db: -10}, minus: {model: ffn, network.snr_db: -10}, paper: 0.004}
  - {<<: *gain, says: "Table 1: and at full load", where: &full {network.load: 1}, minus: {model: ffn, network.load: 1}, paper: 0.15}
  - {says: "Figure 7: detection rises with SNR", metric: detection_rate, where: *loud, minus: *faint, holds_from: 0}
  - {says: "Figure 8: detection rises with load", metric: detection_rate, where: *full, minus: {network.load: 0.2}, holds_from: 0}

charts:
  figure_7: {title: Detection against SNR, metrics: [detection_rate], x: network.snr_db, xlabel: SNR (dB), by: model}
  figure_8: {title: Detection against load, metrics: [detection_rate], x: network.load, xlabel: Mean duty, by: model}
