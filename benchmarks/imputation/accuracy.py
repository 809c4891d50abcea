"""Measuring each method's error on the cases that have no record yet."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from benchmarks.imputation.cases import TEXT_CASES, Case, TextCase, small_cases, table_cases
from benchmarks.imputation.peers import PEERS, linear_svc
from benchmarks.records import Key
from dagan_core import Imputer

PRECISION = 0.95
Measurements = Iterator[tuple[Key, Callable[[], dict[str, Any]]]]


def fill(method: str, table: pd.DataFrame, seed: int) -> pd.DataFrame:
    return PEERS[method](table, seed) if method in PEERS else Imputer(random_state=seed).fit_transform(table)


def tables() -> Measurements:
    return _of_cases("imputation_tables", table_cases())


def small() -> Measurements:
    return _of_cases("imputation_small", small_cases())


def text() -> Measurements:
    for case in TEXT_CASES:
        for method in ("dagan", "linear_svc"):
            yield Key("imputation_text", case.name, method, 0), partial(fill_from_text, case, method)


def fill_from_text(case: TextCase, method: str) -> dict[str, Any]:
    train, test = case.split()
    truth, inputs = test[case.column], list(case.inputs)
    if method == "linear_svc":
        return {"error": float((linear_svc(train[inputs], train[case.column], test[inputs]) != truth).mean())}
    imputer, hidden = Imputer([case.column]).fit(train), test.assign(**{case.column: None})
    every = imputer.fill(hidden).table[case.column]
    sure = imputer.set_params(min_precision=PRECISION).fill(hidden).table[case.column].dropna()
    right = int((sure == truth[sure.index]).sum())
    return {"error": float((every != truth).mean()), "cells": len(truth), "filled": len(sure), "right": right}


def _of_cases(suite: str, cases: list[Case]) -> Measurements:
    for case in cases:
        for method in ("dagan", *PEERS):
            yield Key(suite, case.name, method, case.seed), partial(_errors, case, method)


def _errors(case: Case, method: str) -> dict[str, Any]:
    return case.errors(fill(method, case.with_gaps(), case.seed))
