# Every target sets up what it needs in $(VENV), MPI included, with $(PYTHON) or else the Python
# that .python-version names. Another checkout's VENV is only borrowed, and never changed.
VENV ?= .venv
BIN := $(VENV)/bin
OWNER := $(realpath $(dir $(realpath $(VENV))))
BORROWED := $(if $(filter-out $(CURDIR),$(OWNER)),$(wildcard $(OWNER)/hpcdiff/_ext))
CYTHON := $(wildcard $(foreach kind,pyx pxd pxi,ext/*/*.$(kind) ext/*/vectorised/*.$(kind)))
OUTER_PATH := $(PATH)
export PATH := $(abspath $(BIN)):$(PATH)
unexport PYTHONDONTWRITEBYTECODE
MAKEFLAGS += --no-print-directory

.PHONY: demo test lint kernels cynetdiff bench-setup clean always

demo: $(VENV)/installed kernels
	$(BIN)/mpiexec -n 2 $(BIN)/hpcdiff demo

test: $(VENV)/extra-analysis $(VENV)/extra-test kernels cynetdiff
	$(BIN)/python -m pytest $(PYTEST_ARGS)

lint: $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(CYTHON)
	$(BIN)/mypy
	$(BIN)/lint-imports

# Compiles, in place, the kernels that have changed.
kernels: $(VENV)/tools
	$(BIN)/python setup.py --quiet build_ext --inplace

bench-setup: $(VENV)/extra-analysis $(VENV)/extra-bench kernels cynetdiff

clean:
	rm -rf build hpcdiff.egg-info hpcdiff/_ext/*.so hpcdiff/_ext/checked
	$(if $(BORROWED),,rm -rf $(VENV) $(VENV)-openmpi)

ifdef BORROWED

# The environment would otherwise import its owner's hpcdiff.
export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))

$(VENV)/%:
	@echo "$(VENV) is borrowed and incomplete: run 'make $(notdir $(realpath $(VENV)))/$*' in $(OWNER)" >&2; exit 1

else

# Installs the list $(1) of pyproject.toml. Python byte-compiles the few modules that get imported.
define install
$(BIN)/python -c "import tomllib; file = tomllib.load(open('pyproject.toml', 'rb')); \
	project = file['project']; extras = project['optional-dependencies']; print(*$(1), sep='\n')" > $@.txt
grep -v ^cynetdiff $@.txt | $(BIN)/python -m pip install --quiet --no-compile -r /dev/stdin
endef

$(VENV)/pyvenv.cfg: always
	@PATH="$(OUTER_PATH)" PYTHON="$(PYTHON)" .ci/venv $(VENV)

$(VENV)/tools: $(VENV)/pyvenv.cfg pyproject.toml
	$(call install,file['build-system']['requires'])
	touch $@

$(VENV)/libraries: $(VENV)/tools
	$(call install,project['dependencies'] + extras['mpich'])
	touch $@

# The libraries download while the kernels compile.
$(VENV)/installed: $(VENV)/tools
	$(MAKE) -j 2 kernels $(VENV)/libraries
	$(BIN)/python -m pip install --quiet --no-build-isolation --no-deps -e .
	touch $@

# Tests start Python hundreds of times, so here all is byte-compiled. Some files never compile.
$(VENV)/extra-%: $(VENV)/installed
	$(call install,extras['$*'])
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x /tests/ $(VENV)/lib || true
	touch $@

# It has no wheel for this Python, and its isolated build would first compile NumPy 2.0.
cynetdiff: $(VENV)/extra-test
	@$(BIN)/python -c "import cynetdiff" 2>/dev/null || { \
		$(BIN)/python -m pip install --quiet meson-python && \
		$(BIN)/python -m pip install --quiet --no-build-isolation "$$(grep ^cynetdiff $<.txt)"; \
	} || echo "CyNetDiff did not build (it needs ninja and a C++ compiler), so its comparison skips"

endif
