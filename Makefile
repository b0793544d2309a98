# The extras and the tests need the version in .python-version. Hilum itself also runs on newer ones.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: install demo test mypy pytest bench

install: .venv/installed

demo: install
	@$(BIN)/hilum demo $(if $(STUDY),"$$STUDY")

test: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(MAKE) --no-print-directory --jobs 2 mypy pytest

mypy:
	$(BIN)/mypy

pytest: .venv/warm
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

bench: .venv/developing
	$(BIN)/python -m benchmarks.node "$${STUDY:-../shared/dicom/covid-ricord-1a-082}"

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Hilum needs Python 3.14 or newer: make PYTHON=/path/to/it")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

# On Linux, PyPI's torch brings gigabytes of CUDA. Without a GPU, take PyTorch's CPU build.
.venv/installed: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv. The first time takes a few minutes."
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then \
		$(PIP) --retries 1 --index-url $(TORCH_CPU_INDEX) torch 2>/dev/null \
		|| echo "No CPU build of torch could be had, so PyPI's is used."; \
	fi
	$(PIP) --editable '.[modelling]'
	@touch $@

# pyradiomics, the tests' oracle, builds only this way, and only with a C compiler.
.venv/developing: .venv/installed
	$(PIP) --editable '.[dev]'
	PYTHONPATH=$(CURDIR)/deploy/pyradiomics $(PIP) --no-build-isolation pyradiomics==3.0.1 \
		|| echo "pyradiomics did not build, so its tests will skip."
	@touch $@

# Fills Python's and Numba's caches once, or each of pytest's processes would compile the same code.
.venv/warm:
	$(BIN)/python -c 'import hilum.modelling.training, hilum.node.warm_up as w; w.warm_up("hilum", "cpu", ())'
	@touch $@
