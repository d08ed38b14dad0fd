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

# RADIOML and POWDER name measured data, and MORE takes overrides for every run.
RADIOML ?= null
SWEEPS := $(basename $(notdir $(wildcard experiments/*.yaml)))
EACH = hydra/launcher=joblib $(MORE)
HEADLINE = $(BIN)/secml-suite run -m scale=paper seed=0,1,2 $(EACH)

results: setup
	$(BIN)/secml-suite reproduce $(filter-out modulation_%,$(SWEEPS)) $(EACH)
	$(BIN)/secml-suite reproduce $(filter modulation_%,$(SWEEPS)) data.path='$(RADIOML)' $(EACH)
	$(BIN)/secml-suite reproduce modulation_defenses representation=iq seed=0,1,2 data.path='$(RADIOML)' $(EACH)
ifdef POWDER
	$(BIN)/secml-suite reproduce pue_detectors data.path='$(POWDER)' model=som_cnn,cnn,som,ffn,rss_rule $(EACH)
endif
	$(HEADLINE) 'experiment=glob(*,exclude=modulation)'
	$(HEADLINE) experiment=modulation data.path='$(RADIOML)'
	$(HEADLINE) experiment=modulation data.path='$(RADIOML)' model=compact defense=adversarial
	cp runs/report/scorecard.md docs/results.md
