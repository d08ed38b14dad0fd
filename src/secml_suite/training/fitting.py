"""Lightning's Trainer, set up so that an interrupted fit continues exactly where it was."""

import io
import logging
import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment

from secml_suite import hardware, progress
from secml_suite.errors import UserError

if TYPE_CHECKING:
    from secml_suite.training.run import History, Run

_SAVING_SHARE = 0.03


def save(payload: dict[str, Any], path: Path) -> None:
    """Whole or not at all. It goes through memory because `torch.save` hides why a write failed."""
    buffer = io.BytesIO()
    torch.save(payload, buffer)
    partial = path.with_suffix(".partial")
    try:
        partial.write_bytes(buffer.getbuffer())
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise UserError(f"cannot write {path}: {error.strerror}") from error
    partial.replace(path)


class _Files(pl.plugins.TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        save(checkpoint, Path(path))


class _Keeper(pl.callbacks.Checkpoint):
    """Seeds each epoch by its number, so that a continued fit equals an unbroken one; records and saves it."""

    def __init__(self, run: "Run", stage: str, checkpoint: Path) -> None:
        self.run, self.stage, self.checkpoint = run, stage, checkpoint
        self.history: History = []
        self.next_save = 0.0

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.history = state["history"]
        progress.say(f"Continuing the interrupted fit ({self.stage}) after epoch {len(self.history)}.")

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        calls = trainer.num_training_batches
        self.bar = progress.bar(f"Fitting ({self.stage})", (trainer.max_epochs or 1) * calls, len(self.history) * calls)

    def on_train_epoch_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        hardware.seed_everything(self.run.seed, self.stage, trainer.current_epoch)
        self.started = time.perf_counter()

    def on_train_batch_end(self, *_: Any) -> None:
        self.bar.update()

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        logged = {name: float(value) for name, value in trainer.callback_metrics.items()}
        self.bar.set_postfix(logged, refresh=False)
        now = time.perf_counter()
        self.history.append({"epoch": trainer.current_epoch + 1, "seconds": now - self.started, **logged})
        # Never the last epoch: Lightning would skip the loop on it, and with that the module's `on_train_end`.
        if now >= self.next_save and len(self.history) != trainer.max_epochs:
            trainer.save_checkpoint(self.checkpoint)
            self.run.report(self.stage, self.history)
            self.next_save = now + (time.perf_counter() - now) / _SAVING_SHARE

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.bar.close()


def train(run: "Run", module: pl.LightningModule, epochs: int, stage: str, checkpoint: Path) -> "History":
    for library in ("pytorch_lightning", "lightning_fabric", "lightning"):
        logging.getLogger(library).setLevel(logging.ERROR)
    keeper = _Keeper(run, stage, checkpoint)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        pl.Trainer(
            accelerator=run.device.type,
            devices=1,
            max_epochs=epochs,
            callbacks=[keeper],
            # Lightning's own Slurm and MPI handling would requeue jobs and join processes behind our back.
            plugins=[_Files(), LightningEnvironment()],
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            default_root_dir=run.checkpoints,
        ).fit(module, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True)
    return keeper.history
