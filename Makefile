PYTHON ?= python3
BIN := .venv/bin
# Container images often set this. Each of the tests' thousands of processes would then compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-broker lint chaos bench constraints

run: .venv/ready
	@exec $(BIN)/orchmon up --demo $(ARGS)

# The second run repeats the in-process database tests on PostgreSQL. ARGS may pick none of them, which is exit code 5.
test: .venv/ready
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)
	$(BIN)/pytest -n 3 --dist loadfile --ds=tests.settings_postgresql $(ARGS) $(if $(ARGS),|| test $$? = 5)

test-broker: .venv/ready
	$(BIN)/pytest -m slow_broker tests/notifications tests/brokers

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

chaos: .venv/ready
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/ready
	$(BIN)/python -m benchmarks $(ARGS)

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

# Pins the newest versions that pyproject.toml allows.
constraints:
	fresh=$$(mktemp -d) && $(PYTHON) -m venv $$fresh && $$fresh/bin/pip install --quiet '.[dev]' \
		&& $$fresh/bin/pip list --format freeze --exclude orchestration-monitor --exclude pip --exclude setuptools \
		> constraints.txt && rm -r $$fresh
