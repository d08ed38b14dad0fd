"""The one classifier LightningModule, and fitting that survives interruption."""
