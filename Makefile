PYTHON ?= python3
BIN := .venv/bin
COMPOSE ?= docker compose
STACK = $(COMPOSE) --file deploy/compose.yaml
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
UV := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
LOCKED = --constraint requirements.lock --editable ".$(EXTRAS)"
# uv is several times quicker, but only pip knows a mirror or a proxy that pip.conf names.
INSTALL = $(UV) $(LOCKED) || $(PIP) $(LOCKED)
GET := PYTHONPATH=tests $(BIN)/python -m support.installing
# One more than the cores, since tests also wait.
WORKERS ?= $(shell $(PYTHON) -c "import os; print(min(os.cpu_count() + 1, 8))")
PYTEST = $(BIN)/pytest --numprocesses $(WORKERS)

# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-services services torture keep-release lint bench lock
.PHONY: infra-up infra-down infra-logs infra-reset migrate migrate-new migrate-down migrate-history

demo: .venv/base
	$(BIN)/thresher demo

test: lint
	$(PYTEST) -m "not services" --dist worksteal

test-services: services
	$(PYTEST) -m services --dist loadgroup

services: .venv/dev
	$(GET)

# make torture OPTIONS="-k kill"
torture: .venv/dev
	$(GET) initdb minio cc chromium
	$(BIN)/pytest tests/torture --torture --numprocesses auto --dist worksteal $(OPTIONS)

# make keep-release RELEASE=0.2, once tests/compatibility/releases/0.2 has its program.py
keep-release: .venv/dev
	$(GET) initdb minio
	$(BIN)/pytest tests/compatibility/keep_release.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# make bench PARTS="shop hosts" OPTIONS="--rounds 5 --scale 0.1 --skip-slow"
bench: .venv/dev
	$(GET) initdb minio chromium
	$(BIN)/python bench $(PARTS) $(OPTIONS)

lock: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

infra-up: deploy/.env
	$(STACK) --profile cli build
	$(STACK) up --detach --wait

infra-down: deploy/.env
	$(STACK) --profile monitoring down

infra-logs: deploy/.env
	$(STACK) --profile monitoring logs --follow --tail 100 $(SERVICE)

infra-reset: deploy/.env
	@printf "This deletes the stack's volumes: its database, archive and backups. Type yes: "; \
		read answer; [ "$$answer" = yes ] || { echo "Nothing is deleted."; exit 1; }
	$(STACK) --profile monitoring --profile cli down --volumes

deploy/.env:
	@echo "Copy deploy/.env.example to deploy/.env, and fill in its passwords." >&2; exit 1

# These work on the database that the environment names.
migrate: .venv/fleet
	$(BIN)/thresher db migrate

migrate-down: .venv/fleet
	$(BIN)/thresher db down $(REVISION) $(if $(filter 1 yes true,$(YES)),--yes)

migrate-history: .venv/fleet
	$(BIN)/thresher db history

migrate-new: .venv/dev
	$(BIN)/python -m thresher.store.migrations.draft "$$TITLE"
	$(BIN)/ruff format --quiet src/thresher/store/migrations

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/pip
	$(PIP) uv

.venv/base: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL)
	touch $@

.venv/fleet: EXTRAS := [postgres,s3]
.venv/fleet: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL)
	touch $@ .venv/base

.venv/dev: EXTRAS := [dev]
.venv/dev: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL)
	touch $@ .venv/base .venv/fleet
