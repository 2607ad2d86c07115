PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP_INSTALL = $(BIN)/pip install

.PHONY: demo install install-dev test lint bench messages lock

demo: install
	$(BIN)/tide demo $(if $(PORT),--port $(PORT))

install: $(VENV)/base.installed

install-dev: $(VENV)/dev.installed

test: $(VENV)/dev.installed
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup --no-loadscope-reorder $(ARGS)

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/dev.installed
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Needs gettext. Run it again after translating what it lists.
messages: $(VENV)/dev.installed
	$(BIN)/python -m tests.languages.catalogue

# Needs uv. Starting from the development pins keeps the two lists in agreement.
LOCK = uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
lock:
	$(LOCK) --extra dev --output-file requirements/dev.txt
	cp requirements/dev.txt requirements/base.txt
	$(LOCK) --output-file requirements/base.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Compute Tide needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/%.installed: requirements/%.txt pyproject.toml | $(BIN)/python
	$(PIP_INSTALL) --quiet --requirement $<
	$(PIP_INSTALL) --quiet --no-deps --editable .
	touch $@
