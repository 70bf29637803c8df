# Every target sets up what it needs, in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run reproduce-all test lint wheel-check bench bench-quality

run: .venv/run.stamp
	$(BIN)/pdseg run hyperspectral $(ARGS)

reproduce-all: .venv/run.stamp
	$(BIN)/pdseg reproduce $(ARGS)

test: .venv/dev.stamp
	$(BIN)/pytest $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: .venv/dev.stamp
	bash .ci/wheel-check

bench: .venv/dev.stamp
	for name in networks projections training potts files sweeps; do \
		$(BIN)/python -m benchmarks.$$name || exit; \
	done
	$(BIN)/python -m benchmarks.segment large

bench-quality: .venv/dev.stamp
	for name in scenes enforcement segment suggestions assessment resume; do \
		$(BIN)/python -m benchmarks.$$name || exit; \
	done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[all]'
	touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/run.stamp
