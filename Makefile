PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/petscsweep run config/config.yaml

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadgroup $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

# pip compiled the peers to bytecode, which it does not do for an editable install.
bench: .venv/installed
	$(BIN)/python -m compileall -q workflow/petscsweep
	$(BIN)/python benchmarks/peers.py $(ARGS)
	$(BIN)/python benchmarks/growth.py
	$(BIN)/python benchmarks/earlier.py
	$(BIN)/python benchmarks/logs.py
	$(BIN)/python benchmarks/search.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
