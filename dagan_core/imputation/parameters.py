"""Checking what a user gave the imputer, and storing it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.utils import check_array

from dagan_core.imputation.featurizers import BUILT_IN, Calendar, Featurizer
from dagan_core.imputation.layout import Layout
from dagan_core.imputation.search import ModelName
from dagan_core.imputation.settings import ImputerSettings
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import cell_text, quote
from dagan_core.scoring.parsing.headers import find_column
from dagan_core.scoring.schema import Kind, Schema
from dagan_core.settings import checked
from dagan_core.tables.settings import TableSettings

FeaturizerChoice = str | Featurizer | Sequence[str | Featurizer]
ClassWeight = str | Mapping[Hashable, str | Mapping[Any, float]] | None


class _Parameters(ImputerSettings):
    """The settings, and the parameters that only the Python API has."""

    models: list[ModelName] | None = Field(min_length=1)
    types: dict[Any, Kind] | None


def check_parameters(parameters: dict[str, Any]) -> None:
    limits = {name: parameters[name] for name in ("min_precision", "time_limit") if parameters[name] is not None}
    others = {name: parameters[name] for name in ("effort", "correct_label_shift", "models", "types")}
    checked(_Parameters, limits | others)
    for name, value in limits.items():
        if not value:  # a form writes 0 for "none", but in Python that is more likely a mistake
            raise InputError(f"`{name}` must be above 0, or None.")


def as_frame(table: Any, width: int | None = None) -> pd.DataFrame:
    """An array's columns are known only by position, so it must have the `width` that was fitted, if one was."""
    if isinstance(table, pd.DataFrame):
        return table
    try:
        array = check_array(table, dtype=None, ensure_all_finite=False, ensure_min_samples=int(width is None))
    except (TypeError, ValueError) as error:
        raise InputError(f"expected a DataFrame or an array of rows and columns. {error}") from None
    if width not in (None, array.shape[1]):
        raise InputError(f"X has {array.shape[1]} features, but Imputer is expecting {width} features as input.")
    return pd.DataFrame(table if isinstance(table, list) else array)  # an array would turn a list's numbers into text


def read_row_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (rows,) or not np.isfinite(weights).all() or (weights < 0).any() or not weights.any():
        raise InputError(
            f"sample_weight must hold {rows:,} finite weights, one a row: none negative, and not all zero."
        )
    return weights


def read_featurizers(choices: Mapping[Hashable, FeaturizerChoice], schema: Schema) -> dict[str, list[Featurizer]]:
    """Instances, by the schema's own spelling of each column."""
    featurizers: dict[str, list[Featurizer]] = {}
    for given, choice in choices.items():
        name = find_column(given, schema.names, "input column")
        featurizers[name] = []
        for each in choice if isinstance(choice, list | tuple) else [choice]:
            featurizer = BUILT_IN[each]() if isinstance(each, str) and each in BUILT_IN else each
            if not isinstance(featurizer, Featurizer):
                raise InputError(f"{each!r} is not a featurizer. Use {', '.join(BUILT_IN)} or a Featurizer instance.")
            if isinstance(featurizer, Calendar) and schema[name].kind != "date":
                raise InputError(f"the calendar featurizer needs dates, and column {quote(name)} has none.")
            featurizers[name].append(featurizer)
    return featurizers


def read_class_weights(
    class_weight: ClassWeight, layout: Layout, shares: dict[int, np.ndarray]
) -> dict[int, np.ndarray]:
    """(classes,) weights for each category in `shares`, which holds how common its classes are."""
    choices: dict[int, Any] = dict.fromkeys(shares, None if isinstance(class_weight, Mapping) else class_weight)
    if isinstance(class_weight, Mapping):
        categories = {layout.columns[column].name: column for column in shares}
        for name, choice in class_weight.items():
            choices[categories[find_column(name, categories, "category to fill")]] = choice
    weights = {}
    for column, choice in choices.items():
        weights[column] = np.ones(len(shares[column]))
        if isinstance(choice, Mapping) and all(0 <= weight < np.inf for weight in choice.values()):
            weights[column][[find_class(layout, column, value) for value in choice]] = list(choice.values())
        elif choice == "balanced":
            weights[column] /= shares[column]
        elif choice is not None:
            raise InputError(
                f'class_weight takes "balanced" or {{column: {{class: weight of 0 or more}}}}, not {choice!r}.'
            )
    return weights


def find_class(layout: Layout, column: int, value: Any) -> int:
    """The number of the class that a user named, in any spelling that the column accepts."""
    number = layout.columns[column].read_cells([value]).values[0]
    if not 0 <= number < layout.classes[column]:
        raise InputError(f"column {quote(layout.columns[column].name)} has no class {quote(value)}.")
    return int(number)


def to_json(parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters as JSON values. Of `featurizers` only the columns are kept: the layout holds the rest."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {cell_text(key): plain(each) for key, each in value.items()}
        if isinstance(value, np.generic):
            return value.item()
        return [plain(each) for each in value] if pd.api.types.is_list_like(value) else value

    seed, settings = parameters["random_state"], parameters["table_settings"]
    replaced = {
        "featurizers": parameters["featurizers"] and list(parameters["featurizers"]),
        "random_state": seed if isinstance(seed, int | np.integer) else None,
        "table_settings": settings and settings.model_dump(),
    }
    return {name: plain(value) for name, value in (parameters | replaced).items()}


def from_json(stored: dict[str, Any], layout: Layout) -> dict[str, Any]:
    names = layout.request.schema.names
    featurizers = {
        name: [each.featurizer for each in layout.features if names[each.position] == find_column(name, names)]
        for name in stored["featurizers"] or []
    }
    settings = stored["table_settings"] and TableSettings(**stored["table_settings"])
    return stored | {"featurizers": featurizers or None, "table_settings": settings}
