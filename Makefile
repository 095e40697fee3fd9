PYTHON ?= python3
BIN := .venv/bin
COMPOSE ?= docker compose
STACK = $(COMPOSE) --file deploy/compose.yaml
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock
GET := PYTHONPATH=tests $(BIN)/python -m support.installing
# One more than the cores, since tests also wait.
WORKERS ?= $(shell $(PYTHON) -c "import os; print(min(os.cpu_count() + 1, 8))")
PYTEST = $(BIN)/pytest --numprocesses $(WORKERS)

# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-services torture keep-release lint bench lock infra-up infra-down infra-logs infra-reset
.PHONY: migrate migrate-new migrate-down migrate-history

demo: .venv/base
	$(BIN)/thresher demo

test: lint
	$(PYTEST) -m "not services" --dist worksteal

test-services: .venv/dev
	$(GET)
	$(PYTEST) -m services --dist loadgroup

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
bench: .venv/dev $(BIN)/uv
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
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/base: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/fleet: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) --editable ".[postgres,s3]"
	touch $@ .venv/base

.venv/dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) --editable ".[dev]"
	touch $@ .venv/base .venv/fleet
