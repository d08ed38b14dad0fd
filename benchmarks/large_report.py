"""Times `secml-suite report` on 1,000 runs: 200 configurations of five seeds, each with a real run's files."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from secml_suite.tracking.store import Store

COMMAND = str(Path(sys.executable).with_name("secml-suite"))


def main():
    with tempfile.TemporaryDirectory() as folder:
        words = ["experiment=modulation", "scale=smoke", "data.test_frames=45", f"store={folder}"]
        subprocess.run([COMMAND, "run", *words], check=True, capture_output=True)
        store = Store(folder)
        real = store.find("latest")
        metrics = [(name, value, 0) for name, value in store.client.get_run(real.id).data.metrics.items()]
        for number in range(999):
            epochs, seed = 2 + number // 5, number % 5
            tags = {"seed": str(seed), "key": str(number), "family": str(epochs)}
            tags["settings"] = json.dumps({"train.epochs": epochs, "seed": seed})
            params = {**real.params, "train.epochs": epochs}
            with store.record("modulation", f"copy {number}", params, {**real.tags, **tags}) as run_id:
                store.log(run_id, metrics)
                for name in ("results.json", "scores.parquet"):
                    shutil.copy(store.file(real.id, name), store.files_of(run_id))
        started = time.perf_counter()
        subprocess.run([COMMAND, "report", "--store", folder], check=True, capture_output=True)
        print(f"A report over 1,000 runs: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
