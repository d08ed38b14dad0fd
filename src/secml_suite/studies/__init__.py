"""One folder a study. None imports another, Hydra or MLflow."""
