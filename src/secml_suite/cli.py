"""The `secml-suite` command. It imports nothing heavy until it knows what to do."""

import argparse
import gc
import importlib
import os
import re
import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from secml_suite import files
from secml_suite.errors import Interrupted, UserError
from secml_suite.runner import garbage, signals
from secml_suite.tracking.secrets import redact

_RUN_EXAMPLES = """examples:
  %(prog)s experiment=modulation
  %(prog)s experiment=modulation model=compact defense=adversarial scale=paper
  %(prog)s -m experiment=modulation seed=0,1,2 hydra/launcher=joblib

Every experiment takes scale=smoke|quick|paper, seed=0, store=runs and force=false."""

_PREDICT_EXAMPLES = """examples:
  %(prog)s latest capture.sigmf-meta > frames.csv
  %(prog)s latest symbols.npz shot_noise=1 alice_shot_noise=1 trusted_pulses=1000000
  %(prog)s latest reports.csv

options for a PixelDP model:
  draws=400             votes behind each row's class and certified radius
options for CV-QKD:
  shot_noise=N          the vacuum's variance in y's units, without electronic noise (needed)
  alice_shot_noise=N    the same in x's units (needed with x)
  trusted_pulses=0      calibrate the monitor on this many first pulses; 0 is the run's own link
  false_alarm_rate=R, tolerance_db=D    instead of the run's monitor settings"""


def _experiments(config_dir: Path | None = None) -> str:
    """Each with the first comment in its config."""
    abouts = {}
    for folder in filter(None, (files.bundled("conf"), config_dir)):
        for file in sorted(folder.glob("experiment/*.yaml")):
            found = re.search(r"^# (?!@package)(.*)", file.read_text(encoding="utf-8", errors="replace"), re.MULTILINE)
            abouts[file.stem] = found[1] if found else ""
    return "\n".join(f"  {name:{max(map(len, abouts))}}  {about}" for name, about in abouts.items())


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(prog="secml-suite", description="Adversarial-security experiments.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, about: str, epilog: str | None = None) -> argparse.ArgumentParser:
        formatter = argparse.RawDescriptionHelpFormatter
        return commands.add_parser(name, help=about, description=about, epilog=epilog, formatter_class=formatter)

    run = command("run", "Run an experiment, or a sweep with -m.", f"experiments:\n{_experiments()}\n\n{_RUN_EXAMPLES}")
    run.add_argument("words", nargs="*", metavar="key=value", help="Hydra overrides; experiment=NAME is needed")
    run.add_argument("-m", "--multirun", action="store_true", help="run every combination of key=a,b,c")
    run.add_argument("--cfg", nargs="?", const="job", choices=["job"], help="print the resolved config, and stop")
    for each in (run, command("list", "List the experiments.")):
        each.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs")
    predict = command("predict", "Run a trained detector on a recording, and print CSV.", _PREDICT_EXAMPLES)
    predict.add_argument("run", metavar="RUN", help="an MLflow run id, or `latest`")
    predict.add_argument("file", type=Path, metavar="FILE", help="I/Q samples, CV-QKD symbols or sensing reports")
    predict.add_argument("words", nargs="*", metavar="key=value", help="the options below")
    predict.add_argument("--import", dest="module", metavar="MODULE", help="the module of a model class of your own")
    reproduce = command("reproduce", "List the papers' sweeps, or run them and then the report.")
    reproduce.add_argument("words", nargs="*", metavar="NAME|key=value", help="sweeps or `all`, and overrides")
    report = command("report", "Compare the runs in a store on one page.")
    report.add_argument("--out", type=Path, metavar="DIR", help="where to write it (default: STORE/report)")
    ui = command("ui", "Serve MLflow's UI for a store, on loopback.")
    ui.add_argument("--port", type=int, default=5000, help="default: 5000")
    for each in (predict, reproduce, report, ui):
        each.add_argument("--store", type=Path, default=Path("runs"), metavar="DIR", help="default: runs")
    return parser, commands.choices


def _predict(options: argparse.Namespace) -> int:
    settings = {}
    for word in options.words:
        key, equals, value = word.partition("=")
        if not equals:
            raise UserError(f"cannot read {word!r}: predict takes one file, then options as key=value")
        try:
            settings[key] = int(number) if (number := float(value)).is_integer() else number
        except ValueError:
            raise UserError(f"{word}: must be a number") from None
    path = options.file.expanduser()
    if not path.is_dir():
        files.check(path)  # before the slow imports
    if options.module:
        try:
            importlib.import_module(options.module)
        except ImportError as error:
            raise UserError(f"--import {options.module}: {error}") from None
    from secml_suite.report.export import inert
    from secml_suite.runner.predicting import chunks

    try:
        for number, rows in enumerate(chunks(options.run, path, options.store, settings)):
            inert(rows).to_csv(sys.stdout.buffer, index=False, header=not number, float_format="%.6g")
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return 0


def _dispatch(arguments: Sequence[str]) -> int:
    parser, commands = _parsers()
    if not arguments or arguments[0] not in commands:
        parser.parse_args(arguments)  # prints the help or the error, and exits
    name, options = arguments[0], commands[arguments[0]].parse_intermixed_args(arguments[1:])
    if getattr(options, "module", None):
        sys.path.append(str(Path.cwd()))
    if name == "list":
        print(_experiments(options.config_dir))
        return 0
    if name == "predict":
        return _predict(options)
    if name == "run":
        from secml_suite.runner.commands import run

        return run(options.words, multirun=options.multirun, config_dir=options.config_dir, show=bool(options.cfg))
    if name == "reproduce":
        from secml_suite.runner.commands import reproduce

        return reproduce(options.words, options.store)
    if name == "ui":
        from secml_suite.tracking.ui import serve

        serve(options.store, options.port)
    from secml_suite.report import comparison
    from secml_suite.tracking.store import Store

    store = Store(options.store)
    store.close_dead_runs()
    print(f"Report: {comparison.write(store, options.out)}")
    return 0


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    signals.install(signal.SIGINT, signal.SIGTERM)
    garbage.collect_rarely()
    try:
        try:
            status = _dispatch(sys.argv[1:] if arguments is None else arguments)
        finally:
            signals.check()
    except Interrupted as stop:
        print("\nStopped. The same command continues from here.", file=sys.stderr)
        status = 128 + stop.signal_number
    except UserError as error:
        print(redact(f"error: {error}"), file=sys.stderr)
        status = 2
    except Exception:
        print(redact(traceback.format_exc()), file=sys.stderr, end="")
        status = 1
    gc.freeze()  # or the exit searches PyTorch for garbage, for a second
    sys.exit(status)
