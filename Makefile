PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT_INSTALL := $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends
DEBIAN_PACKAGES := bubblewrap chromium coq gcc libc6-dev libcoq-hammer
export PATH := $(PATH):$(CURDIR)/.tools/lean/bin

.PHONY: demo test test-tools types kernels

demo: .venv/installed
	$(BIN)/abduce fit examples/planets.csv

test:
	$(MAKE) -j2 test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(MAKE) -j2 types kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

test-tools: .tools/debian-installed .venv/test-installed .tools/lean/bin/lean

types:
	$(BIN)/mypy

# Once, before two test processes would each compile the kernels.
kernels:
	$(BIN)/abduce fit examples/planets.csv --iterations 1 > /dev/null

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/test-installed: pyproject.toml | .tools/venv-installed
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q "pip>=25.1"
	$(BIN)/pip install -q torch==2.13.0 -e ".[local,cluster,vision]" --group test
	touch $@ .venv/installed

# Debian's Python comes without the part that puts pip into an environment.
.tools/venv-installed:
	$(SUDO) apt-get update -qq
	$(APT_INSTALL) python3-venv
	mkdir -p .tools && touch $@

.tools/debian-installed: | .tools/venv-installed
	$(APT_INSTALL) $(DEBIAN_PACKAGES)
	mkdir -p .tools && touch $@

.tools/lean/bin/lean: | .venv/test-installed
	$(BIN)/python .ci/install_lean.py $(CURDIR)/.tools/lean
