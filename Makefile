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
QUICK_TESTS = pytest --numprocesses $(WORKERS) -m "not services" --dist worksteal $(TESTS)
COMPILE := $(BIN)/uv pip compile pyproject.toml --no-header --no-annotate --quiet
VENV := $(BIN)/uv venv --quiet --clear --no-python-downloads
WHEELS := $(COMPILE) --constraint requirements.lock --only-binary :all:
NEWEST_PYTHON := 3.15
LOWEST := .servers/lowest
NEWEST := .servers/newest
# What other versions run: the tests that lean on libraries and on the interpreter.
TESTS ?= $(addprefix tests/,cli compatibility extract fetch model platforms publish source store \
	archive/test_archive.py console/test_every_route.py console/test_oidc.py search/test_queries.py \
	monitoring/test_endpoints.py runtime/test_fork_server.py runtime/test_schedule_key.py) \
	--ignore tests/fetch/test_pace.py

# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-services test-newest test-lowest test-wheels services torture keep-release lint docs bench lock
.PHONY: infra-up infra-down infra-logs infra-reset migrate migrate-new migrate-down migrate-history

demo: .venv/base
	$(BIN)/thresher demo

test: lint
	$(PYTEST) -m "not services" --dist worksteal

test-services: services
	$(PYTEST) -m services --dist loadgroup

# Camoufox is left out, as a new Python would have to compile orjson for it.
test-newest: .venv/dev
	$(GET) python$(NEWEST_PYTHON)
	PATH="$$PWD/.servers/python$(NEWEST_PYTHON)/bin:$$PATH" \
		$(VENV) --python $(NEWEST_PYTHON) $(NEWEST)
	echo camoufox > $(NEWEST)/excluded.txt
	$(BIN)/uv pip install --quiet --python $(NEWEST) --excludes $(NEWEST)/excluded.txt \
		--constraint requirements.lock --editable ".[dev]"
	$(NEWEST)/bin/$(QUICK_TESTS) -k "not camoufox"

# What pyproject.toml bounds goes down to its bound. All else stays as it is locked, if it can.
test-lowest: .venv/dev
	$(VENV) --python $(BIN)/python $(LOWEST)
	cp requirements.lock $(LOWEST)/pins.txt
	$(COMPILE) --extra dev --resolution lowest-direct --output-file $(LOWEST)/pins.txt \
		$$($(COMPILE) --extra all --no-deps | sed 's/==.*//; s/^/--upgrade-package=/')
	$(BIN)/uv pip install --quiet --python $(LOWEST) --requirement $(LOWEST)/pins.txt --editable .
	$(LOWEST)/bin/$(QUICK_TESTS)

# The base package must install with no compiler.
test-wheels: $(BIN)/uv
	$(WHEELS) --python-version 3.14 --python-platform x86_64-unknown-linux-musl > /dev/null
	$(WHEELS) --python-version $(NEWEST_PYTHON) --python-platform x86_64-unknown-linux-musl > /dev/null
	$(WHEELS) --python-version $(NEWEST_PYTHON) --python-platform aarch64-apple-darwin > /dev/null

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

docs: .venv/dev
	$(BIN)/mkdocs build

# make bench PARTS="shop hosts" OPTIONS="--rounds 5 --scale 0.1 --skip-slow"
bench: .venv/dev
	$(GET) initdb minio chromium
	$(BIN)/python bench $(PARTS) $(OPTIONS)

lock: $(BIN)/uv
	$(COMPILE) --extra dev --universal --python-version 3.11 --output-file requirements.lock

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
