PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DATA ?= ../shared/data

.PHONY: demo test lint bench

demo: $(VENV)/.core
	$(BIN)/dbmine -f examples/students.dmql

test: $(VENV)/.dev
	DBMINE_DATA=$(DATA) $(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench $(VENV)/profiler/.ready
	$(BIN)/python -m benchmarks --data $(DATA) --profiler $(VENV)/profiler/bin/python $(ONLY)

# Apart, as it would hold numba and pandas back.
$(VENV)/profiler/.ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check duckdb "setuptools<81" ydata-profiling
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*,series]"
	touch $@
