"""Adversarial-security experiments whose numbers can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from secml_suite.attacks.audit import Audit, Effort, audit
    from secml_suite.tracking.models import load_model

__all__ = ["Audit", "Effort", "audit", "load_model"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts without PyTorch or MLflow.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "tracking.models" if name == "load_model" else "attacks.audit"
    return getattr(import_module(f"{__name__}.{home}"), name)
