"""One run: reuse its result, or do it and store it."""

import io
import json
import platform
from collections import Counter
from pathlib import Path

import pandas as pd
import torch
import yaml

from secml_suite import blueprint, hardware
from secml_suite.report import export, run_page
from secml_suite.results import Plot, Results, Series
from secml_suite.runner import identity, signals
from secml_suite.runner.identity import Identity
from secml_suite.runner.plan import Job
from secml_suite.settings import flatten
from secml_suite.tracking.backend import explained
from secml_suite.tracking.store import Store
from secml_suite.training.run import History, Run


def execute(job: Job, store: Store) -> tuple[str, bool]:
    """The id of the job's finished run, and whether that was there already."""
    study, config = job.study()
    who = Identity.of(job)
    with store.claim(who.key):
        if not job.common.force and (done := store.finished(who.key)):
            return done.id, True
        device = hardware.best_device()
        resolved = {"experiment": job.experiment, "scale": job.common.scale, "seed": job.common.seed, **job.values}
        tags = _provenance(job, who, device)
        with store.record(job.experiment, job.name, flatten(resolved) | job.choices, tags) as run_id:
            folder = store.files_of(run_id)
            logged: Counter[str] = Counter()

            def log_curves(stage: str, history: History) -> None:
                rows, logged[stage] = history[logged[stage] :], len(history)
                curves = [(name, row) for row in rows for name in row if name not in ("epoch", "seconds")]
                store.log(run_id, [(f"{stage}/{name}", row[name], int(row["epoch"])) for name, row in curves])

            checkpoints = store.folder / "checkpoints" / f"{who.training}-{device.type}"
            run = Run(job.common.seed, folder, checkpoints, device, job.common.force, log_curves)
            try:
                with explained(store.folder):
                    (folder / "config.yaml").write_text(yaml.safe_dump(resolved, sort_keys=False), encoding="utf-8")
                hardware.seed_everything(job.common.seed)
                with hardware.repeatable():
                    results = study(config, run)
                signals.check()
                _add_training_curves(results, run.histories)
                with explained(store.folder):
                    _write(results, folder, job.name, resolved, tags)
                _log(store, run_id, results, run.histories)
            finally:
                signals.check()
    return run_id, False


def _provenance(job: Job, who: Identity, device: torch.device) -> dict[str, str]:
    processor = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{platform.machine()} CPU"
    precision = "bfloat16" if hardware.has_bfloat16(device) else "float32"
    return {
        "experiment": job.experiment,
        "study": job.target,
        "scale": job.common.scale,
        "seed": str(job.common.seed),
        "settings": json.dumps(job.settings, ensure_ascii=False),
        "key": who.key,
        "family": who.family,
        "code": who.code,
        "commit": identity.commit(),
        "versions": json.dumps(identity.versions()),
        "input_files": json.dumps(who.data),
        "hardware": f"{processor}, {precision}, {torch.get_num_threads()} threads",
    }


def _add_training_curves(results: Results, histories: dict[str, History]) -> None:
    if not histories:
        return
    table = pd.concat([pd.DataFrame(rows).assign(stage=stage) for stage, rows in histories.items()], ignore_index=True)
    results.tables["training"] = table
    for column in table.columns.drop(["epoch", "seconds", "stage"]):
        stages = table.dropna(subset=column).groupby("stage", sort=False)
        label = column.replace("_", " ").capitalize()
        results.summary.figures[f"training_{column}"] = Plot(
            title=f"{label} in training",
            xlabel="Epoch",
            ylabel=label,
            fraction=False,
            series=[Series(label=stage, x=rows["epoch"].tolist(), y=rows[column].tolist()) for stage, rows in stages],
        )


def _write(results: Results, folder: Path, name: str, config: dict, provenance: dict[str, str]) -> None:
    (folder / "results.json").write_text(results.summary.model_dump_json(), encoding="utf-8")
    if results.scores:
        scores = pd.concat(results.scores, names=["metric"]).reset_index(level=0).astype({"metric": "category"})
        buffer = io.BytesIO()
        scores.to_parquet(buffer, index=False)
        (folder / "scores.parquet").write_bytes(buffer.getbuffer())
    if results.model is not None:
        blueprint.save(results.model, results.classes, folder)
    for table_name, table in results.tables.items():
        export.write_csv(table, folder / "tables" / f"{table_name}.csv")
    run_page.write(folder, name, results.summary, config, provenance)


def _log(store: Store, run_id: str, results: Results, histories: dict[str, History]) -> None:
    summary = results.summary
    metrics = [(name, metric.value, 0) for name, metric in summary.metrics.items()]
    for name, metric in summary.metrics.items():
        metrics += [(f"interval/{name}/low", metric.low, 0), (f"interval/{name}/high", metric.high, 0)]
    store.log(run_id, metrics)
    seconds = sum(row["seconds"] for history in histories.values() for row in history)
    store.tag(run_id, {"data": summary.data, "test_set": summary.test_set, "training_seconds": f"{seconds:.1f}"})
