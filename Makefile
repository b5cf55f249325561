# Needs Python 3.11 or newer. Every target makes or updates the environment in .venv first.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode
PINNED := $(INSTALL) --constraints constraints.txt

.PHONY: demo test lint bench constraints clean

demo: $(BIN)/uv  ## Simulate two weeks of logs and run a night on them
	$(PINNED) --editable .
	$(BIN)/crowdmatch demo

test: $(BIN)/uv
	$(PINNED) --editable '.[dask,s3]' --group test
	$(BIN)/pytest $(ARGS)

lint: $(BIN)/uv
	$(PINNED) --editable '.[dask,s3]' --group lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/sqlfluff lint sql
	$(BIN)/lint-imports

bench: $(BIN)/uv  ## ARGS="labels night" runs only those
	$(PINNED) --editable . --group bench
	$(INSTALL) --no-deps crowd-kit==1.4.2
	$(BIN)/python -m benchmarks $(ARGS)

constraints: $(BIN)/uv  ## Pin anew after a change to the dependencies
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-annotate --no-header \
		--all-extras --group test --group lint --group bench pyproject.toml -o constraints.txt

clean:
	rm -rf .venv build crowdmatch-demo benchmarks/out

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
