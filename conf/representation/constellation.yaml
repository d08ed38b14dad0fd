_target_: secml_suite.studies.modulation.constellation.Constellation
pixels: 12 # a side
extent: 2.5 # the grid spans plus and minus this, in units of the frame's RMS
decay: 4.0 # the paper's lambda, per unit of RMS
