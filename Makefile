# Every target sets up what it needs, in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := @echo "Installing into .venv, which takes a few minutes the first time"; \
	$(BIN)/python -m pip install --quiet --constraint constraints.txt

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

# ONLY names some of the modules, as in `make bench ONLY="sets files"`.
bench: .venv/dev.stamp
	$(call benchmarks,speed)

bench-quality: .venv/dev.stamp
	$(call benchmarks,quality)

benchmarks = for name in $(or $(ONLY),$(basename $(notdir $(sort $(wildcard benchmarks/$1/[a-z]*.py))))); \
	do $(BIN)/python -m benchmarks.$1.$$name || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[all]'
	touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/run.stamp
