# ROUTE=conda needs micromamba, mamba or conda. ROUTE=pip needs only Python 3.10 to 3.13.
CONDA  ?= $(shell command -v micromamba || command -v mamba || command -v conda)
ROUTE  ?= $(if $(CONDA),conda,pip)
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11 python3.10; do \
	$$name -c 'import sys; assert (3, 10) <= sys.version_info < (3, 14)' 2>/dev/null \
	&& echo $$name && break; done)
TORCH  ?= torch==2.13.0

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet

.PHONY: setup demo test lint environment-conda environment-pip

setup: .venv/.kibitz

demo: setup
	$(BIN)/kibitz demo

# The third worker uses the time in which the browsers' tests wait.
test: setup
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.kibitz: .venv/.fairseq setup.py
	KIBITZ_KEEP_FAIRSEQ=1 $(PIP) --editable ".[dev]"
	touch $@

.venv/.fairseq:
	rm -rf .venv
	$(MAKE) environment-$(ROUTE)
	touch $@

environment-conda:
	$(CONDA) env create --yes --quiet --prefix "$(CURDIR)/.venv" --file environment.yml

# Debian, Ubuntu and Colab leave ensurepip out of their Python, so their own pip stands in for it.
# With READTHEDOCS set, fairseq compiles nothing. An isolated build would install a second torch.
environment-pip:
	$(if $(PYTHON),,$(error Found no Python 3.10 to 3.13; pass PYTHON=/path/to/python))
	$(PYTHON) -m venv --without-pip .venv
	@$(BIN)/python -m ensurepip >/dev/null 2>&1 \
		|| $(PYTHON) -m pip install --quiet --target "$$(echo .venv/lib/python3*/site-packages)" pip \
		|| { echo "$(PYTHON) has no pip; on Debian or Ubuntu, install python3-venv" >&2; exit 1; }
	$(PIP) --upgrade pip setuptools wheel
	$(PIP) "$(TORCH)" numpy
	READTHEDOCS=1 $(PIP) --no-build-isolation fairseq-fixed==0.12.3.1
