PYTHON ?= python3
BIN := .venv/bin
DATA ?=
OUT ?= runs
LANGS ?= de pt ru id bn ko zh
RECIPE ?= bridge

.PHONY: setup demo test test-slurm drill lint bench scale everyday transfer baselines

setup: .venv/installed

.venv/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/xmdetr demo

test: setup
	XMDETR_DATA=$(DATA) $(BIN)/pytest

test-slurm: setup
	$(BIN)/pytest -m slurm

drill: setup
	$(BIN)/pytest -m drill

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m benchmarks.bench --out $(OUT)/bench $(if $(DATA),--data $(DATA))

scale: setup
	$(BIN)/python -m benchmarks.scale --out $(OUT)/bench $(if $(DATA),--data $(DATA))

everyday: setup
	$(if $(DATA),,$(error Give the folder of mini-xGQA as DATA. See docs/transfer.md))
	$(BIN)/python -m benchmarks.everyday --data $(DATA) --out $(OUT)

transfer: setup
	$(if $(DATA),,$(error Give the folder of mini-xGQA as DATA. See docs/transfer.md))
	$(BIN)/python -m benchmarks.transfer --data $(DATA) --out $(OUT) --langs $(LANGS) --recipes $(RECIPE) $(FLAGS)

baselines: setup
	$(if $(DATA),,$(error Give the folder of mini-xGQA as DATA. See docs/transfer.md))
	$(BIN)/python -m benchmarks.baselines --data $(DATA) --out $(OUT) $(FLAGS)
