# Each target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
KERNEL := $(wildcard src/tallybayes/kernel/c/*)

.PHONY: demo test lint sanitize reference docs data bench study clean

demo: .venv/installed
	$(BIN)/tallybayes demo

test: .venv/test-group
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/test-group .venv/lint-group
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

sanitize: .venv/test-group
	tests/kernel/sanitize.sh $(BIN)/python

# Rewrites the manual's generated pages.
reference: .venv/test-group
	$(BIN)/python -m tests.manual.api
	$(BIN)/python -m tests.manual.commands

# Builds the manual as a site, at build/site/index.html.
docs: .venv/docs-group
	$(BIN)/mkdocs build

# Downloads the data sets into ../shared/data, or the folder that TALLYBAYES_DATA names.
data: .venv/test-group
	$(BIN)/python -m benchmarks.data $(ONLY)

# Name some of them with, for instance: make bench ONLY="speed mail"
bench: .venv/test-group .venv/bench-group
	$(BIN)/python -m benchmarks $(ONLY)

study: .venv/test-group
	$(BIN)/python -m benchmarks.study

clean:
	rm -rf .venv .venv-* build dist src/*.egg-info src/tallybayes/kernel/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml setup.py $(KERNEL) | $(BIN)/python
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --editable ".[imap,plot]"
	touch $@

.venv/test-group: pyproject.toml | .venv/installed
	$(BIN)/pip install --quiet --group test --editable ".[encoder,imap,onnx,plot,serve,spark,sql]"
	touch $@

.venv/%-group: pyproject.toml | .venv/installed
	$(BIN)/pip install --quiet --group $*
	touch $@
