BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# The tests start hundreds of processes, and each would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo test test-full lint setup constraints

demo: setup
	$(BIN)/python examples/demo.py

# Many tests mostly wait, so more workers than cores pays. Those of one file share a service.
test: .venv/installed
	$(MAKE) --jobs 2 setup lint
	scripts/ensure_test_tools.sh
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

test-full: test
	scripts/ensure_gvisor.sh
	$(BIN)/pytest -m slow

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno lint

setup: .venv/runnable
	scripts/ensure_docker.sh
	$(BIN)/twolane setup

.venv/runnable: pyproject.toml constraints.txt
	scripts/ensure_venv.sh
	$(INSTALL) .
	touch $@

# Also the checks' tools and the agent frameworks, which a first run should not wait for.
.venv/installed: pyproject.toml constraints.txt
	scripts/ensure_venv.sh
	$(INSTALL) '.[dev]' --no-compile
	touch .venv/runnable $@

# Pins what the virtual environment holds now. Each pin must suit Debian 12's Python, 3.11.2.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

# The peers get an environment of their own. They also need npm and redis-server.
bench: setup
	$(BIN)/python -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --constraint constraints.txt --editable . \
		--requirement benchmarks/requirements.txt
	.venv-bench/bin/python -m benchmarks $(SUITES)
