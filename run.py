"""`python run.py experiment=NAME [key=value ...]`: the same as `secml-suite run`."""

import sys

if __name__ == "__main__":
    try:
        from secml_suite.cli import main
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error.name} is not installed here: run `make setup`, then `. .venv/bin/activate`")
    main(["run", *sys.argv[1:]])
