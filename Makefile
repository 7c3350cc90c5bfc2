PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
SYSTEM_TESTS := tests/deployments tests/faults tests/e2e tests/browser tests/workers/sync \
	tests/conformance/test_harness.py tests/conformance/whole/test_tools.py
# The tests start hundreds of processes, and without cached bytecode each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-system lint conformance conformance-whole bench faults lock

run: $(INSTALLED)
	KUBEFIT_DATA_DIR="$${KUBEFIT_DATA_DIR:-.data}" $(BIN)/kubefit serve --example

test: $(INSTALLED)
	$(BIN)/pytest -n 2 $(addprefix --ignore ,$(SYSTEM_TESTS)) $(ARGS)

# These spend much of their time waiting, so three run at once.
test-system: $(INSTALLED)
	$(BIN)/pytest -n 3 $(SYSTEM_TESTS) $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

conformance: $(INSTALLED)
	$(BIN)/python -m tests.conformance.fresh $(ARGS)

conformance-whole: $(INSTALLED)
	$(BIN)/python -m tests.conformance.whole $(ARGS)

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

faults: $(INSTALLED)
	$(BIN)/python -m tests.faults $(ARGS)

# Rewrites the pins from a fresh environment.
lock:
	rm -rf .venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@echo "Compiling the scheduler's kernels, once."
	@$(BIN)/python -c "import kubefit.simulator.emulators, kubefit.scheduling.kernels as kernels; kernels.warm()"
	touch $@
