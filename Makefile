PYTHON ?= python3
VENV ?= .venv
LOWEST ?= .venv-lowest
BIN = $(VENV)/bin
WORKERS ?= 2
# A file's tests stay on one worker, so that its fixtures are built once.
PYTEST = OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses $(WORKERS) --dist loadfile

.PHONY: demo test test-real test-full test-lowest lint docs reference results

demo: $(VENV)/.core
	$(BIN)/affectbench demo

test: $(VENV)/.dev
	$(PYTEST) -m "not slow"

test-real: $(VENV)/.dev
	$(PYTEST) -m "real_data and not slow"

test-full: $(VENV)/.dev
	$(PYTEST)

test-lowest: $(LOWEST)/.lowest
	$(MAKE) test VENV=$(LOWEST)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	$(BIN)/mkdocs build --strict

reference: $(VENV)/.dev
	$(BIN)/python docs/generate.py

results: $(VENV)/.dev
	$(BIN)/python results/publish.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.core

# What users install is pinned at its lowest. The test tools are the newest that go with it.
$(LOWEST)/.lowest: pyproject.toml
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --upgrade \
		--extra excel --extra tune --extra llm --extra slurm --extra video pyproject.toml -o $(LOWEST)/lowest.txt
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) -r $(LOWEST)/lowest.txt -e ".[dev]"
	touch $@ $(LOWEST)/.dev
