# Once .venv exists it keeps its interpreter, until `make PYTHON=…` names another.
PYTHON ?= $(shell test -x .venv/bin/python && echo .venv/bin/python || echo python3)
BIN := .venv/bin
# Wheels only: where a pin gives way, pip then takes the newest release that needs no compiler.
INSTALL := $(BIN)/python -m pip install --only-binary :all: --constraint constraints.txt --editable

.PHONY: serve test lint FORCE
.PRECIOUS: .venv/pyvenv.cfg

serve: .venv/installed-serve
	$(BIN)/graphcast-explorer $(ARGS)

test: .venv/installed
	OMP_NUM_THREADS=1 NUMBA_OPT=0 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed-serve: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) .
	touch $@

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) ".[test]"
	touch .venv/installed-serve $@

.venv/pyvenv.cfg: FORCE
	@$(PYTHON) scripts/make_venv.py
