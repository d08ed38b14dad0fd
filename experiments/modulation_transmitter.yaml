about: One unsynchronised waveform against jamming of equal power, with and without a defence
experiment: modulation
paper: Robust Deep Learning Algorithm for the Recognition of Communication Signals
grids:
  - [attack=universal]
  - [attack=universal, model=compact, defense=adversarial]

charts:
  transmitter_attacks:
    title: A transmitter at a PSR of -10 dB
    metrics: [accuracy/universal, accuracy/universal_fading, accuracy/jamming, accuracy/clean]
    among:
      - {attack: universal}
      - {attack: universal, model: compact, defense: adversarial}
