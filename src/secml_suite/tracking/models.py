"""Trained models from the store."""

from pathlib import Path

from torch import nn

from secml_suite import blueprint
from secml_suite.tracking.store import Store


def load_model(run: str = "latest", store: Path | str = "runs") -> nn.Module:
    """The model of a finished run, on the CPU and in eval mode: raw inputs to logits, with `.classes`.

    `run` is an MLflow run id or `latest`. The files hold only JSON and tensors, and no code is run from them.
    """
    opened = Store(store)
    return model_of(opened, opened.find(run).id)


def model_of(store: Store, run_id: str) -> nn.Module:
    return blueprint.load(store.file(run_id, "model.json"), store.file(run_id, "model.safetensors"))
