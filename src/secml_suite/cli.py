"""The `secml-suite` command. It imports nothing heavy until it knows what to do."""

import argparse
import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from secml_suite.errors import Interrupted, UserError
from secml_suite.runner import signals
from secml_suite.tracking.secrets import redact

_RUN_EXAMPLES = """examples:
  %(prog)s experiment=modulation
  %(prog)s experiment=modulation model=compact defense=adversarial scale=paper
  %(prog)s -m experiment=modulation seed=0,1,2 hydra/launcher=joblib

Every experiment takes scale=smoke|quick|paper, seed=0, store=runs and force=false."""


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(prog="secml-suite", description="Adversarial-security experiments.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, about: str, epilog: str | None = None) -> argparse.ArgumentParser:
        formatter = argparse.RawDescriptionHelpFormatter
        return commands.add_parser(name, help=about, description=about, epilog=epilog, formatter_class=formatter)

    run = command("run", "Run an experiment, or a sweep with -m.", _RUN_EXAMPLES)
    run.add_argument("words", nargs="*", metavar="key=value", help="Hydra overrides; experiment=NAME is needed")
    run.add_argument("-m", "--multirun", action="store_true", help="run every combination of key=a,b,c")
    run.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs")
    run.add_argument("--cfg", nargs="?", const="job", choices=["job"], help="print the resolved config, and stop")
    reproduce = command("reproduce", "List the papers' sweeps, or run them and then the report.")
    reproduce.add_argument("words", nargs="*", metavar="NAME|key=value", help="sweeps or `all`, and overrides")
    report = command("report", "Compare the runs in a store on one page.")
    report.add_argument("--out", type=Path, metavar="DIR", help="where to write it (default: STORE/report)")
    ui = command("ui", "Serve MLflow's UI for a store, on loopback.")
    ui.add_argument("--port", type=int, default=5000, help="default: 5000")
    for each in (reproduce, report, ui):
        each.add_argument("--store", type=Path, default=Path("runs"), metavar="DIR", help="default: runs")
    return parser, commands.choices


def _dispatch(arguments: Sequence[str]) -> int:
    parser, commands = _parsers()
    if not arguments or arguments[0] not in commands:
        parser.parse_args(arguments)  # prints the help or the error, and exits
    name, options = arguments[0], commands[arguments[0]].parse_intermixed_args(arguments[1:])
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
    sys.exit(status)
