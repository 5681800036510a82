PYTHON ?= python3
BIN := .venv/bin
# Container images often set this, and every worker process would then compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-quick setup savedmodel lint benchmarks

run: setup
	$(BIN)/streamlit run app.py $(ARGS)

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

test-quick: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" $(ARGS)

setup: .venv/.run

savedmodel: .venv/.savedmodel

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

.venv/.run: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --disable-pip-version-check -r requirements.txt
	touch $@

.venv/.dev: .venv/.run requirements-dev.txt
	$(BIN)/pip install --disable-pip-version-check -r requirements-dev.txt
	touch $@

.venv/.savedmodel: .venv/.run requirements-savedmodel.txt
	$(BIN)/pip install --disable-pip-version-check -r requirements-savedmodel.txt
	touch $@
