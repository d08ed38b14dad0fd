"""Adversarial-security experiments whose numbers can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from secml_suite.attacks.audit import Audit, Effort, audit
    from secml_suite.runner.api import run
    from secml_suite.runner.predicting import predict
    from secml_suite.tracking.models import load_model

__all__ = ["Audit", "Effort", "audit", "load_model", "predict", "run"]
_HOMES = {"load_model": "tracking.models", "predict": "runner.predicting", "run": "runner.api"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts without PyTorch or MLflow.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'attacks.audit')}"), name)
