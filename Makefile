PYTHON ?= python3
BIN := .venv/bin
PACKAGES := cli deployments expectations flows tasks

.PHONY: types

# The top-level folders are imported as dagan.*, which mypy can only follow through links.
build/imports:
	mkdir -p $@/dagan
	for package in $(PACKAGES); do ln -sfn ../../../$$package $@/dagan/$$package; done

types: build/imports
	MYPYPATH=build/imports $(BIN)/mypy -p dagan -p dagan_core
