# Each target builds what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
PINS ?= constraints.txt
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet
# dask-awkward needs an older Dask than everything else is tested with, so it stands to one side.
LAZY := dask-awkward==2026.2.1 dask==2025.3.0 distributed==2025.3.0

.PHONY: demo test lint reference pins

demo: .venv/core
	$(BIN)/vcb demo -o vcb-demo

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

reference: .venv/core
	$(BIN)/python -m vcb_coffea.config.reference > docs/analysis-file.md

pins:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml $(PINS) | $(BIN)/pip
	$(INSTALL) -c $(PINS) -e .
	touch $@

.venv/test: pyproject.toml $(PINS) | $(BIN)/pip
	$(INSTALL) -c $(PINS) -e '.[test]'
	$(INSTALL) --no-deps --upgrade --target .venv/with-dask-awkward $(LAZY)
	touch $@ .venv/core
