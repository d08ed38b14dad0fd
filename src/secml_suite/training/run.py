"""What a study is given: a seed, a device, a folder, and a `fit` that never does the same work twice."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from filelock import FileLock

from secml_suite import hardware, progress

if TYPE_CHECKING:
    from pytorch_lightning import LightningModule

History = list[dict[str, float]]
"""A row an epoch: `epoch`, `seconds` and whatever the module logged."""


@dataclass
class Run:
    """`folder` is kept with the run's results. `checkpoints` is shared by all runs that train alike."""

    seed: int
    folder: Path
    checkpoints: Path
    device: torch.device = field(default_factory=hardware.best_device)
    retrain: bool = False
    report: Callable[[str, History], None] = lambda stage, history: None
    histories: dict[str, History] = field(default_factory=dict)

    def fit(self, module: "LightningModule", epochs: int, stage: str = "train") -> None:
        """Fit `module`, continue its interrupted fit, or load its finished one. Each fit has its own `stage`."""
        from secml_suite.training import fitting  # Lightning takes seconds to import: not before it is needed

        self.checkpoints.mkdir(parents=True, exist_ok=True)
        finished, checkpoint = self.checkpoints / f"{stage}.pt", self.checkpoints / f"{stage}.ckpt"
        with FileLock(self.checkpoints / f"{stage}.lock"):
            if self.retrain:
                finished.unlink(missing_ok=True)
                checkpoint.unlink(missing_ok=True)
            if finished.exists():
                progress.say(f"Reusing the trained weights ({stage}); force=true trains them again.")
                state = torch.load(finished, map_location="cpu", weights_only=True)
                module.load_state_dict(state["weights"])
            else:
                history = fitting.train(self, module, epochs, stage, checkpoint)
                state = {"history": history, "weights": module.state_dict()}
                fitting.save(state, finished)
                checkpoint.unlink(missing_ok=True)
        self.histories[stage] = state["history"]
        self.report(stage, state["history"])
        module.to(self.device).eval()
        hardware.seed_everything(self.seed, stage, "after")
