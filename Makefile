PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-slurm lint bench results

setup: .venv/.ready

.venv/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/python run.py -m 'experiment=glob(*)'

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

test-slurm: setup
	$(BIN)/pytest -m slurm

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python benchmarks/peers.py $(WRITE)
	$(BIN)/python benchmarks/features.py $(WRITE)

results: setup
	$(BIN)/secml-suite reproduce all hydra/launcher=joblib
	cp runs/report/scorecard.md docs/results.md
