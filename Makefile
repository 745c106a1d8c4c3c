PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CLIENTS := $(VENV)/clients
DATA ?= ../shared/data

.PHONY: demo test test-clients test-spark lint bench

demo: $(VENV)/.core
	$(BIN)/dbmine -f examples/students.dmql

# Many tests start the command, so its bytecode is written first. Idle threads that spin would slow the other workers.
test: export OMP_WAIT_POLICY = passive
test: export OPENBLAS_THREAD_TIMEOUT = 4
test: $(VENV)/.test
	$(BIN)/python -m compileall -q dbmine
	DBMINE_DATA=$(DATA) $(BIN)/pytest -q --dist worksteal -n auto --maxprocesses 4 -m "not clients and not spark"

# With the real clients: Node, SQLAlchemy, dbt, Jupyter, Chromium, and installs of the wheel.
test-clients: $(CLIENTS)/.ready
	NODE_PATH=$(abspath $(CLIENTS))/node_modules DBMINE_DATA=$(DATA) $(CLIENTS)/bin/pytest -q -n 2 -m clients

# On local Spark, which needs Java 17 or later.
test-spark: $(VENV)/.test $(VENV)/.spark
	$(BIN)/pytest -q -m spark tests/test_spark*.py

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench $(VENV)/.spark $(VENV)/profiler/.ready
	$(BIN)/python -m benchmarks --data $(DATA) --profiler $(VENV)/profiler/bin/python $(ONLY)

# Apart, as it would hold numba and pandas back.
$(VENV)/profiler/.ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check duckdb "setuptools<81" ydata-profiling
	touch $@

# Apart, as dbt and mypy need different versions of a library.
$(CLIENTS)/.ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[clients,test,series,ui]"
	npm install --silent --no-save --no-package-lock --prefix $(@D) @duckdb/node-api@2.0.0-r.1
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench $(VENV)/.spark: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*,series,ui]"
	touch $@
