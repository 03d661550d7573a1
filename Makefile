PYTHON ?= python3
BIN := .venv/bin
DATA ?=
OUT ?= runs
LANGS ?= de pt ru id bn ko zh
RECIPE ?= restate
FLOOR_PYTHON ?= python3.12
FLOOR_VENV ?= .venv-floor
FLOOR_TESTS ?= tests/mdetr tests/test_stored_formats.py tests/xmdetr/vqa tests/xmdetr/data \
	tests/xmdetr/test_cli.py tests/published/test_checkpoint_files.py tests/xmdetr/baselines/test_translate.py \
	tests/commands/test_loss_curves.py tests/commands/test_launching.py tests/commands/test_report.py \
	tests/commands/test_multilingual_start.py

PYTEST_ON_TWO := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2

.PHONY: setup demo test test-floor test-long test-slurm drill lint bench scale everyday transfer multilingual baselines

setup: .venv/installed

.venv/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/xmdetr demo

test: setup
	XMDETR_DATA=$(DATA) $(PYTEST_ON_TWO) --dist loadfile --no-loadscope-reorder

# Each NAME>=VERSION in setup.cfg is installed at just that version.
$(FLOOR_VENV)/installed: setup.cfg
	$(FLOOR_PYTHON) -m venv $(FLOOR_VENV)
	$(FLOOR_VENV)/bin/pip install --quiet --no-compile --editable . hypothesis pytest \
		$$(sed -n 's/^ \{1,\}\([a-z_-]*\)>=/\1==/p' setup.cfg)
	touch $@

test-floor: $(FLOOR_VENV)/installed
	PYTHONPATH="$(CURDIR)" $(FLOOR_VENV)/bin/pytest $(FLOOR_TESTS)

test-long: setup
	$(if $(DATA),,$(error Give the folder of mini-xGQA as DATA. See docs/transfer.md))
	XMDETR_DATA=$(DATA) $(BIN)/pytest -m long

test-slurm: setup
	$(BIN)/pytest -m slurm

drill: setup
	$(PYTEST_ON_TWO) -m drill tests/commands/test_drill.py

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

multilingual: setup
	$(if $(DATA),,$(error Give the folder of mini-xGQA as DATA. See docs/transfer.md))
	$(BIN)/python -m benchmarks.multilingual --data $(DATA) --out $(OUT)

baselines: setup
	$(if $(DATA),,$(error Give the folder of mini-xGQA as DATA. See docs/transfer.md))
	$(BIN)/python -m benchmarks.baselines --data $(DATA) --out $(OUT) $(FLAGS)
