"""A store of many runs: configurations of five seeds, each with a real run's files."""

import json
import shutil

import secml_suite


def fill(folder, runs):
    done = secml_suite.run("experiment=modulation", "scale=smoke", "data.test_frames=45", f"store={folder}")
    store, real = done.store, done.store.find(done.id)
    metrics = [(name, value, 0) for name, value in store.client.get_run(real.id).data.metrics.items()]
    for number in range(runs - 1):
        epochs, seed = 2 + number // 5, number % 5
        tags = {"seed": str(seed), "key": str(number), "family": str(epochs)}
        tags["settings"] = json.dumps({"train.epochs": epochs, "seed": seed})
        params = {**real.params, "train.epochs": epochs}
        with store.record("modulation", f"copy {number}", params, {**real.tags, **tags}) as run_id:
            store.log(run_id, metrics)
            for name in ("results.json", "scores.parquet"):
                shutil.copy(store.file(real.id, name), store.files_of(run_id))
