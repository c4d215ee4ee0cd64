PYTHON_VERSION := $(shell cat .python-version)
# The interpreter on the PATH, which includes pyenv's, or else one that uv has installed.
PYTHON ?= $(shell python$(PYTHON_VERSION) -c 'import sys; print(sys.executable)' 2>/dev/null \
	|| uv python find --system --no-project $(PYTHON_VERSION) 2>/dev/null)
VENV_PYTHON := .venv/bin/python$(PYTHON_VERSION)
STAMP := .venv/installed-$(PYTHON_VERSION)
DEV_STAMP := $(STAMP)-dev
BIN := $(CURDIR)/.venv/bin

.PHONY: demo test lint lint-python lint-sql docs benchmarks

demo: $(STAMP)
	$(BIN)/analytics demo demo

test: $(DEV_STAMP) lint
	$(BIN)/pytest --numprocesses auto --dist worksteal --durations 10

lint: $(DEV_STAMP)
	$(MAKE) --jobs 2 --output-sync lint-python lint-sql

lint-python:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# dbt compiles the SQL for sqlfluff, which takes a study and its default settings.
lint-sql:
	rm -rf .venv/lint-study
	$(BIN)/analytics init .venv/lint-study
	cd .venv/lint-study/dbt_packages/epimart && echo "profile: epimart" >> dbt_project.yml && \
		DBT_SEND_ANONYMOUS_USAGE_STATS=false DBT_PROFILES_DIR=$(CURDIR)/.venv/lint-study \
		$(BIN)/sqlfluff lint --config $(CURDIR)/.sqlfluff --disable-progress-bar models

docs: $(STAMP)
	$(BIN)/python docs/write_python_reference.py

benchmarks: $(STAMP)
	$(BIN)/python -m benchmarks

$(VENV_PYTHON):
	$(if $(PYTHON),,$(error Epimart needs Python $(PYTHON_VERSION): run `uv python install $(PYTHON_VERSION)`, or pass PYTHON=/path/to/python$(PYTHON_VERSION)))
	"$(PYTHON)" -m venv --clear .venv

$(STAMP): pyproject.toml constraints.txt | $(VENV_PYTHON)
	$(BIN)/pip install -qq --constraint constraints.txt --editable .
	touch $@

$(DEV_STAMP): pyproject.toml constraints.txt | $(VENV_PYTHON)
	$(BIN)/pip install -qq --constraint constraints.txt --editable '.[dev,spark]'
	touch $@ $(STAMP)
