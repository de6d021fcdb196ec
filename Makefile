BIN := .venv/bin
LOCAL_UV := $(if $(shell command -v uv 2>/dev/null),,.tools/bin/uv)
UV := $(or $(LOCAL_UV),uv)
PYTHON ?= python3
SERVE = $(BIN)/horus serve --demo $(ARGS)
PYTEST := $(BIN)/pytest -n 4 --dist worksteal
# So that `make test` takes under five minutes, it leaves out the tests marked slow, and runs only ENGINE on PostgreSQL.
ENGINE := tests/e2e/test_scaled.py tests/schedules/beat/test_booking.py \
	tests/schedules/beat/test_claiming.py tests/schedules/beat/test_overlap.py \
	tests/schedules/test_retries.py tests/schedules/test_statements.py tests/tasks_app/broker \
	tests/tasks_app/leases/test_expiry.py tests/tasks_app/lifecycle/test_stopping.py
# What crosses the wire to a provider, a web page or another program is the same on either database, so these run on SQLite alone.
WIRE := tests/tasks_app/model_calls/providers tests/tasks_app/targets/agent/test_context_window.py \
	tests/tasks_app/targets/agent/test_models.py tests/tasks_app/targets/agent/test_replies.py \
	tests/tasks_app/targets/agent/test_variable_names.py tests/tasks_app/targets/agent/web \
	tests/tasks_app/targets/handler/meter/test_calls.py tests/tasks_app/targets/handler/test_projects.py \
	tests/horus/client/test_mcp.py tests/schedules/importers/test_relay.py tests/schedules/importers/test_relay_wait.py
QUICK := tests/horus/core tests/api tests/cli tests/schedules/triggers/clock/cron tests/schedules/beat/test_claiming.py \
	tests/tasks_app/targets/agent/test_tools.py tests/tasks_app/targets/callback tests/tasks_app/targets/handler

.PHONY: help run test test-rest test-python test-faults soak bench test-package check format install

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# --inexact leaves the development tools in place. With job control, Ctrl-C reaches Horus and not make.
run: | $(LOCAL_UV) ## Start Horus with demo schedules; add options with ARGS="--port 9000"
	$(UV) sync --frozen --no-dev --inexact
	@if [ -t 0 ]; then set -m; $(SERVE); exit $$?; else exec $(SERVE); fi

test: install ## Run the tests on SQLite, then on PostgreSQL and Redis where they are installed
	HORUS_TEST_DATABASE=sqlite $(PYTEST) -m "not slow"
	HORUS_TEST_DATABASE=postgresql $(PYTEST) $(ENGINE)

test-rest: install ## Run the browser's and other slow tests, and on PostgreSQL what `make test` does not
	HORUS_TEST_DATABASE=sqlite $(PYTEST) -m slow
	HORUS_TEST_DATABASE=postgresql $(PYTEST) $(ENGINE:%=--ignore=%) $(WIRE:%=--ignore=%)

test-python: | $(LOCAL_UV) ## Run the quick tests on another Python, as in PYTHON=python3.13
	UV_PROJECT_ENVIRONMENT=.tools/other-python $(UV) run --frozen --python $(PYTHON) pytest -n 3 --dist worksteal -m "not slow" $(QUICK)

test-faults: install ## Kill, freeze and cut off real processes, and check that nothing is lost
	$(PYTEST) tests/faults

soak: install ## Strike a deployment with random faults, then audit it; add options with ARGS="--minutes 5"
	$(BIN)/python -m tests.soak $(ARGS)

bench: | $(LOCAL_UV) ## Measure Horus beside its peers; add options with ARGS="--only herd"
	$(UV) sync --frozen --inexact --group bench
	if command -v npm >/dev/null; then npm ci --prefix benchmarks/programs/bullmq --ignore-scripts --no-audit --no-fund; fi
	$(BIN)/python -m benchmarks $(ARGS)

test-package: install ## Install Horus in each way that users do, and run the README and the examples
	UV=$(abspath $(or $(LOCAL_UV),$(shell command -v uv))) $(BIN)/pytest -n 4 --dist loadgroup tests/packaging

check: install ## Check lint, formatting, types, imports, dependencies and migrations
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry horus horus_server schedules tasks_app
	DJANGO_SETTINGS_MODULE=tests.settings $(BIN)/python manage.py makemigrations --check --dry-run

format: install ## Sort imports, apply safe lint fixes and format the code
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

install: | $(LOCAL_UV) ## Install Horus and the development tools into .venv
	$(UV) sync --frozen --inexact

# Some systems ship Python with pip but no venv, others with venv but no pip.
.tools/bin/uv:
	$(PYTHON) -m pip install --quiet --target .tools uv \
		|| { $(PYTHON) -m venv .tools && .tools/bin/python -m pip install --quiet uv; }
