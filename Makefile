PYTHON ?= python3
BIN := .venv/bin

.PHONY: serve test lint

serve: .venv/installed
	$(BIN)/graphcast-explorer $(ARGS)

test: .venv/installed
	OMP_NUM_THREADS=1 NUMBA_OPT=0 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[test]"
	touch $@
