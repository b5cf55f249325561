# Needs Python 3.11 or newer. Every target makes or updates the environment in .venv first.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode
PINNED := $(INSTALL) --constraints constraints.txt
LOWEST := .venv-lowest
LOWEST_TESTS := tests/readers/test_formats.py tests/readers/test_review_sheet.py \
	tests/interfaces/test_command.py tests/nights/test_storage.py tests/nights/test_starting.py

.PHONY: demo test lowest lint bench constraints clean

demo: $(BIN)/uv  ## Simulate two weeks of logs and run a night on them
	$(PINNED) --editable .
	$(BIN)/crowdmatch demo

test: $(BIN)/uv
	$(PINNED) --editable '.[dask,s3]' --group test
	$(BIN)/pytest $(ARGS)

lowest: $(BIN)/uv  ## Test each library's main uses with the oldest version that we allow
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST)/bin/python --resolution lowest-direct \
		--all-extras pyproject.toml -o $(LOWEST)/pins.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST)/bin/python --constraints $(LOWEST)/pins.txt \
		--editable '.[dask,s3]' --group test
	$(LOWEST)/bin/pytest $(or $(ARGS),$(LOWEST_TESTS))

lint: $(BIN)/uv
	$(PINNED) --editable '.[dask,s3]' --group lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/sqlfluff lint sql
	$(BIN)/lint-imports

bench: $(BIN)/uv  ## ARGS="labels night" runs only those
	$(PINNED) --editable '.[dask]' --group bench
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
