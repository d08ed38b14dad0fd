_target_: secml_suite.studies.modulation.vtcnn2.VTCNN2
