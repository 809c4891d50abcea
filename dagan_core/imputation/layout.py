"""Coerced rows as the arrays that the imputer's models read."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from dagan_core.imputation.featurizers import BUILT_IN, Block, Featurizer, Lstm, Words, default_featurizers
from dagan_core.imputation.people import People
from dagan_core.imputation.request import Request
from dagan_core.imputation.scale import Scale
from dagan_core.scoring.encoding import DAY, EPOCH, decode_cells, encode_cells
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.scoring.schema import Column, Schema

MOST_LEVELS = 1_000  # the rarer levels of a category share one class, which is never filled in
ROWS_AT_ONCE = 2_000


@dataclass(frozen=True)
class Feature:
    """A fitted featurizer of one column. Dense features are standardised; sparse ones have no `centre`."""

    position: int
    featurizer: Featurizer
    width: int
    centre: list[float] | None
    spread: list[float] | None

    @classmethod
    def fit(cls, position: int, featurizer: Featurizer, cells: pd.Series, fewest_people: int) -> Self:
        fitted = copy.deepcopy(featurizer)
        if isinstance(fitted, Words | Lstm):
            fitted.fewest = fewest_people
        fitted.fit(cells)
        block = _transform(fitted, cells.iloc[:: len(cells) // ROWS_AT_ONCE + 1] if _is_own(fitted) else cells[:1])
        if sparse.issparse(block):
            return cls(position, fitted, block.shape[1], None, None)
        centre, spread = (block.mean(0), block.std(0)) if _is_own(fitted) else (np.zeros(block.shape[1]), 1)
        spread = np.where(spread > 0, spread, np.ones_like(centre))
        return cls(position, fitted, block.shape[1], centre.tolist(), spread.tolist())

    @property
    def form(self) -> str:
        return "sequence" if isinstance(self.featurizer, Lstm) else "sparse" if self.centre is None else "dense"

    def __call__(self, cells: pd.Series) -> Block:
        """(rows, width), with zeros for a gap."""
        observed = cells.notna().to_numpy()
        if self.centre is None:
            found = (
                _transform(self.featurizer, cells[observed]) if observed.any() else sparse.csr_array((0, self.width))
            )
            starts = found.indptr[np.append(0, observed.cumsum())]
            return sparse.csr_array((found.data, found.indices, starts), shape=(len(cells), self.width))
        block = np.zeros((len(cells), self.width), np.float32)
        if observed.any():
            block[observed] = (_transform(self.featurizer, cells[observed]) - self.centre) / self.spread
        return block


@dataclass(frozen=True)
class Inputs:
    """Rows, with one column for each of the schema's.

    `values` holds a standardised number or a class. It is NaN for a gap, for text, and for a level that training did
    not have. `blocks` follow the layout's features, and count only where their column is `observed`.
    """

    layout: "Layout"
    values: np.ndarray  # (rows, columns)
    observed: np.ndarray  # (rows, columns)
    blocks: list[Block]
    texts: dict[int, np.ndarray]  # (rows,) for each text column

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> "Inputs":
        texts = {position: cells[rows] for position, cells in self.texts.items()}
        return Inputs(self.layout, self.values[rows], self.observed[rows], [b[rows] for b in self.blocks], texts)

    def hide(self, hidden: np.ndarray | np.bool_) -> "Inputs":
        """Without the cells marked in `hidden`, (rows, columns) or (columns,), and those that are not inputs."""
        observed = self.observed & ~hidden & self.layout.readable
        return replace(self, values=np.where(observed, self.values, np.nan), observed=observed)

    def features(self, form: str) -> list[tuple[Feature, Block, np.ndarray]]:
        """Each feature of one form, with its block and (rows,) where that is observed."""
        pairs = zip(self.layout.features, self.blocks, strict=True)
        return [
            (feature, block, self.observed[:, feature.position]) for feature, block in pairs if feature.form == form
        ]


@dataclass(frozen=True)
class Layout:
    """What was learned about each column alone. Columns are addressed by their position in the schema."""

    request: Request
    scales: dict[int, Scale]
    features: list[Feature]

    @classmethod
    def fit(
        cls, request: Request, rows: pd.DataFrame, people: People, featurizers: Mapping[str, Sequence[Featurizer]]
    ) -> Self:
        """From coerced rows."""
        scales, features, readable = {}, [], set(request.inputs)
        for position, column in enumerate(request.schema.columns):
            cells = rows[column.name].set_axis(people.numbers)
            is_binary = column.kind == "number" and set(cells.dropna().unique()[:3]) == {0, 1}
            if column.kind in ("number", "date") and not is_binary:
                scales[position] = Scale.fit(encode_cells(column, cells), people)
            if column.name in readable:
                cells = cells.dropna()
                chosen = featurizers[column.name] if column.name in featurizers else default_featurizers(column, cells)
                features += [Feature.fit(position, featurizer, cells, people.fewest) for featurizer in chosen]
        return cls(request, scales, [feature for feature in features if feature.width])

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.request.schema.columns

    @cached_property
    def outputs(self) -> list[int]:
        return np.flatnonzero(np.isin(self.request.schema.names, self.request.outputs)).tolist()

    @cached_property
    def fill_order(self) -> list[int]:
        """The outputs as a row's gaps are decided: a department before its many classes, and numbers last."""
        return sorted(self.outputs, key=lambda position: self.classes[position] or np.inf)

    @cached_property
    def readable(self) -> np.ndarray:
        """(columns,) which are inputs."""
        return np.isin(self.request.schema.names, self.request.inputs)

    @cached_property
    def classes(self) -> np.ndarray:
        """(columns,) how many classes each has; 0 for text, dates, and numbers other than 0 and 1."""
        counts = [len(c.levels) + bool(c.rare_share) if c.kind == "category" else 2 for c in self.columns]
        classes = np.minimum(counts, MOST_LEVELS + 1)
        classes[[*self.scales, *self.texts]] = 0
        return classes

    def fillable(self, position: int) -> int:
        """How many of a column's classes may be filled in: all but the one that its rarer levels share."""
        column = self.columns[position]
        return min(len(column.levels), MOST_LEVELS) if column.kind == "category" else 2

    @cached_property
    def texts(self) -> list[int]:
        return [position for position, column in enumerate(self.columns) if column.kind == "text"]

    def encode(self, rows: pd.DataFrame) -> Inputs:
        """From a coerced frame."""
        rows, values = without_far_dates(self.request.schema, rows), np.full(rows.shape, np.nan)
        for position, column in enumerate(self.columns):
            if column.kind != "text":
                cells = self.numbers(rows, position)
                scale, known = self.scales.get(position), np.isin(cells, range(self.classes[position]))
                values[:, position] = scale.standardise(cells) if scale else np.where(known, cells, np.nan)
        blocks = [feature(rows.iloc[:, feature.position]) for feature in self.features]
        texts = {position: rows.iloc[:, position].to_numpy(object, na_value="") for position in self.texts}
        return Inputs(self, values, rows.notna().to_numpy(), blocks, texts)

    def numbers(self, rows: pd.DataFrame, position: int) -> np.ndarray:
        """(rows,) a column of a coerced frame as classes, or as numbers in its own unit. NaN is a gap."""
        return encode_cells(self.columns[position], rows.iloc[:, position], MOST_LEVELS)

    def decode(self, position: int, numbers: np.ndarray) -> pd.Series:
        """Coerced cells from classes, or from numbers in the column's own unit. NaN is a gap."""
        return pd.Series(decode_cells(self.columns[position], numbers.astype(float), MOST_LEVELS))

    def to_dict(self) -> dict[str, Any]:
        features = [
            vars(feature) | {"featurizer": feature.featurizer.to_dict(), "name": type(feature.featurizer).__name__}
            for feature in self.features
        ]
        scales = {position: asdict(scale) for position, scale in self.scales.items()}
        return {"request": asdict(self.request), "scales": scales, "features": features}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], featurizers: Sequence[type[Featurizer]]) -> Self:
        known = {kind.__name__: kind for kind in (*BUILT_IN.values(), *featurizers)}
        features = []
        for feature in stored["features"]:
            name = feature.pop("name")
            if name not in known:
                raise InputError(f"this imputer uses the featurizer {name}. Load it with featurizers=[{name}].")
            features.append(Feature(**feature | {"featurizer": known[name].from_dict(feature["featurizer"])}))
        request = Request(**stored["request"] | {"schema": Schema.from_dict(stored["request"]["schema"])})
        return cls(request, {int(position): Scale(**scale) for position, scale in stored["scales"].items()}, features)


def without_far_dates(schema: Schema, rows: pd.DataFrame) -> pd.DataFrame:
    """Coerced rows in which a date such as 9999-12-31 is a gap: it is no moment that a model should learn or read."""
    rows = rows.copy(deep=False)
    for column in schema.columns:
        if column.kind == "date":
            cells = rows[column.name]
            rows[column.name] = cells.mask(column.date_style.is_far((cells.to_numpy() - EPOCH) / DAY))
    return rows


def _is_own(featurizer: Featurizer) -> bool:
    return not isinstance(featurizer, tuple(BUILT_IN.values()))


def _transform(featurizer: Featurizer, cells: pd.Series) -> Block:
    found = featurizer.transform(cells)
    block = sparse.csr_array(found, dtype=np.float32) if sparse.issparse(found) else np.asarray(found, np.float32)
    numbers = block.data if sparse.issparse(block) else block
    if block.ndim != 2 or block.shape[0] != len(cells) or not np.isfinite(numbers).all():
        raise InputError(
            f"{type(featurizer).__name__}.transform must give one row of finite numbers for each cell. For "
            f"{len(cells):,} cells of column {quote(cells.name)} it gave the shape {block.shape}"
            f"{'' if np.isfinite(numbers).all() else ', with NaN or infinity'}."
        )
    return block
