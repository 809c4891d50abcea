PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Two workers fill two cores, and a library's threads would spend their time waiting for each other.
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadgroup
PACKAGES := cli deployments expectations flows tasks

.PHONY: install demo test test-slow test-oldest test-newest lint types benchmark

install: .venv/installed

demo: .venv/installed
	$(BIN)/dagan demo

test: .venv/installed-dev
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-dev
	$(PYTEST) -m slow

# For a weekly schedule: each builds an environment of its own, so .ci/run leaves them out.
test-oldest test-newest: test-%:
	.ci/versions $*

lint: .venv/installed-dev build/imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PYTHONPATH=build/imports $(BIN)/lint-imports

types: .venv/installed-dev build/imports
	MYPYPATH=build/imports $(BIN)/mypy -p dagan -p dagan_core -p benchmarks

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev,dask,delta,postgres,s3]"
	touch .venv/installed $@

# The top-level folders are imported as dagan.*, which static tools can only follow through links.
build/imports:
	mkdir -p $@/dagan
	for package in $(PACKAGES); do ln -sfn ../../../$$package $@/dagan/$$package; done
