# ROUTE=conda needs micromamba, mamba or conda; ROUTE=pip needs Python 3.11 and a C++ compiler.
CONDA  ?= $(shell command -v micromamba || command -v mamba || command -v conda)
ROUTE  ?= $(if $(CONDA),conda,pip)
PYTHON ?= $(shell command -v python3.11 || command -v python3)
TORCH  ?= torch==2.13.0

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet

.PHONY: setup demo test lint environment-conda environment-pip

setup: .venv/.kibitz

demo: setup
	$(BIN)/kibitz demo

test: setup
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.kibitz: .venv/.fairseq setup.py
	$(PIP) --editable ".[dev]"
	touch $@

.venv/.fairseq:
	rm -rf .venv
	$(MAKE) environment-$(ROUTE)
	touch $@

environment-conda:
	$(CONDA) env create --yes --quiet --prefix "$(CURDIR)/.venv" --file environment.yml

# An isolated build of fairseq would download a second torch, so build it against this one.
environment-pip:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else \
		"The pip route needs Python 3.11: pass PYTHON=/path/to/python3.11, or install micromamba.")'
	$(PYTHON) -m venv .venv
	$(PIP) --upgrade pip setuptools wheel
	$(PIP) "$(TORCH)" numpy cython
	$(PIP) --no-build-isolation fairseq-fixed==0.12.3.1
