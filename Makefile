# Every target sets up what it needs in $(VENV), MPI included.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNELS := $(wildcard ext/*.* ext/vectorised/*)
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: demo test lint bench-setup clean

demo: $(VENV)/installed
	$(BIN)/mpiexec -n 2 $(BIN)/hpcdiff demo

test: $(VENV)/extra-analysis $(VENV)/extra-test
	$(BIN)/pytest $(PYTEST_ARGS)

lint: $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(filter %.pyx %.pxd %.pxi,$(KERNELS))
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-setup: $(VENV)/extra-analysis $(VENV)/extra-bench

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml setup.py $(KERNELS) | $(BIN)/python
	$(BIN)/python -m pip install -e ".[mpich]"
	touch $@

# Naming the packages, not the project, saves compiling the kernels again.
$(VENV)/extra-%: $(VENV)/installed
	$(BIN)/python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
		print(*project['optional-dependencies']['$*'], sep='\n')" > $@.txt
	$(BIN)/python -m pip install -r $@.txt
	touch $@

clean:
	rm -rf $(VENV) $(VENV)-openmpi build hpcdiff.egg-info hpcdiff/_ext/*.so
