PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock

# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint lock

demo: .venv/base
	$(BIN)/thresher demo

test: lint
	$(BIN)/python -P tests/support/servers.py
	$(BIN)/python -P tests/support/chromium.py
	$(BIN)/pytest --numprocesses auto

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

lock: $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) --editable ".[dev]"
	touch $@ .venv/base
