PYTHON ?= python3
BIN = .venv/bin
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2
FUZZ = $(BIN)/doomformer fuzz --nets 60 --seed 1 --workers 2
LOWEST = .venv/lowest
PIN_LOWEST = $(BIN)/uv pip compile -q --python $(LOWEST) --resolution lowest-direct pyproject.toml
INSTALL = $(BIN)/uv pip install -q --python $(LOWEST)

.PHONY: hello test test-lowest

hello: .venv/core
	$(BIN)/doomformer hello

test: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q src demos
	$(PYTEST)
	$(FUZZ)

# The core goes first and alone, because an extra may lift one of its versions.
test-lowest: BIN = $(LOWEST)/bin
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(BIN)/pip install -q uv
	$(PIN_LOWEST) -o $(LOWEST)/core.txt
	$(INSTALL) -r $(LOWEST)/core.txt -e '.[test]'
	$(PYTEST) tests/cli
	$(FUZZ)
	$(PIN_LOWEST) -o $(LOWEST)/all.txt --extra all
	$(INSTALL) -r $(LOWEST)/all.txt -e '.[test]'
	$(PYTEST)

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: .venv/core
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
