PYTHON ?= python3
BIN := .venv/bin
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: run install test journey lint docs

## Set everything up and serve. Flags go in ARGS, as in `make run ARGS="--port 9000"`.
run: install
	$(BIN)/postprior serve $(ARGS)

install: .venv/installed

## Set everything up and run the tests.
test: .venv/dev-installed
	scripts/install-tools
	$(BIN)/pytest --ignore tests/journey $(ARGS)

## Send mail through real Postfix, Exim and Dovecot, on loopback. Needs Debian and root.
journey: .venv/dev-installed
	scripts/install-tools
	scripts/install-mail-servers
	$(BIN)/pytest tests/journey $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

## Write docs/settings.md again from the code.
docs: install
	$(BIN)/python scripts/settings_reference.py > docs/settings.md

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Postprior needs Python 3.11 or later; set PYTHON")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint requirements.txt --editable .
	@echo "Compiling the kernels, once."
	$(BIN)/python -m compileall -q model service
	$(BIN)/python -c 'from postprior_model.warm_up import warm_up; warm_up()'
	touch $@

.venv/dev-installed: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet --constraint requirements.txt --constraint requirements-dev.txt --editable '.[dev]'
	touch $@
