PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# The tests start hundreds of processes, and without cached bytecode each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-deployments lint conformance conformance-whole bench faults lock

run: $(INSTALLED)
	KUBEFIT_DATA_DIR="$${KUBEFIT_DATA_DIR:-.data}" $(BIN)/kubefit serve --example

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --ignore tests/deployments --ignore tests/faults $(ARGS)

test-deployments: $(INSTALLED)
	$(BIN)/pytest -n 2 tests/deployments tests/faults $(ARGS)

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
