"""Inject missing values into a table, by the mechanisms of section 6.1 of Liu et al. (2021)."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError

Mechanism = Literal["mcar", "mar", "mnar"]
RandomState = int | np.random.Generator | None


@dataclass(frozen=True)
class Shift:
    """A labelled `source`, an unlabelled `target` whose gaps differ, and labelled `test` rows with the target's gaps.

    `target_labels` holds the labels withheld from `target`, to measure what having them would be worth.
    """

    source: pd.DataFrame
    target: pd.DataFrame
    test: pd.DataFrame
    target_labels: pd.Series


def inject(
    frame: pd.DataFrame,
    mechanism: Mechanism,
    rate: float,
    columns: Sequence[Hashable] | None = None,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """Return a copy of `frame` in which a share `rate` of each of `columns` (by default, all) is missing.

    - "mcar": each cell goes missing with probability `rate`.
    - "mar": rows are sorted by one driving column, and each column loses a contiguous run of them. The driver is the
      first numeric column outside `columns`; if there is none, another column outside them; failing that, one of
      `columns`, which then keeps its values.
    - "mnar": each column loses its largest or its smallest values. Categories are ordered by their spelling.

    Ties are broken at random, and cells that were missing stay missing. To hold their gaps, integer columns become
    floats (nullable integers where floats would round them) and booleans become nullable.
    """
    chosen = list(frame.columns if columns is None else [columns] if isinstance(columns, str) else columns)
    _check(frame, mechanism, rate, chosen)
    rng = np.random.default_rng(random_state)
    rows = len(frame)
    lost = round(rate * rows)

    if mechanism == "mcar":
        missing = {name: rng.random(rows) < rate for name in chosen}
    elif mechanism == "mar":
        driver = _driver(frame, chosen)
        place = _places(frame[driver], rng, descending=False)
        starts = {name: rng.integers(rows - lost + 1) for name in chosen if name != driver}
        missing = {name: (start <= place) & (place < start + lost) for name, start in starts.items()}
    else:
        missing = {name: _places(frame[name], rng, descending=rng.random() < 0.5) < lost for name in chosen}

    result = frame.copy()
    for name, cells in missing.items():
        if cells.any():
            result[name] = _nullable(frame[name]).mask(cells)
    return result


def inject_shift(
    frame: pd.DataFrame,
    label: Hashable,
    mechanism: Mechanism,
    rate: float = 0.5,
    *,
    overlap: bool = False,
    source_rate: float | None = None,
    random_state: RandomState = 0,
) -> Shift:
    """Split a labelled table 40/40/20 into source, target and test rows, and make their gaps differ.

    The source loses `source_rate` (by default 60%) of the first half of the feature columns, and the target loses
    `rate` of the last half. With `overlap` both lose values in every column, the source by default 10%. Target and test
    rows are injected as one table, so they share one draw of the mechanism. No gap depends on the label, and the split
    and the source depend on neither `rate` nor the target: one seed gives one source for a series of rates.
    """
    _check(frame, mechanism, rate, [label])
    features = [name for name in frame.columns if name != label]
    if len(features) < 2 or len(frame) < 5:
        raise InputError(f"A shift needs 2 feature columns and 5 rows; the table has {len(features)} and {len(frame)}.")
    half = len(features) // 2
    source_columns, target_columns = (features, features) if overlap else (features[:half], features[half:])
    if source_rate is None:
        source_rate = 0.1 if overlap else 0.6
    split_rng, source_rng, target_rng = np.random.default_rng(random_state).spawn(3)

    def with_gaps(rows: pd.DataFrame, share: float, columns: list[Hashable], rng: np.random.Generator) -> pd.DataFrame:
        injected = inject(rows[features], mechanism, share, columns, rng)
        injected[label] = rows[label].array
        return injected[frame.columns]

    shuffled = frame.iloc[split_rng.permutation(len(frame))]
    size = round(0.4 * len(frame))
    source = with_gaps(shuffled.iloc[:size], source_rate, source_columns, source_rng)
    rest = with_gaps(shuffled.iloc[size:], rate, target_columns, target_rng)
    return Shift(source, rest.iloc[:size][features], rest.iloc[size:], rest.iloc[:size][label])


def _check(frame: pd.DataFrame, mechanism: str, rate: float, columns: list[Hashable]) -> None:
    if mechanism not in get_args(Mechanism):
        raise InputError(f"The mechanism must be one of {', '.join(get_args(Mechanism))}; got {mechanism!r}.")
    if not 0 <= rate <= 1:
        raise InputError(f"A missing rate is a share between 0 and 1; got {rate!r}.")
    if repeated := list(frame.columns[frame.columns.duplicated()]):
        raise InputError(f"Column names must be unique; rename {repeated}.")
    if unknown := [name for name in columns if name not in frame.columns]:
        raise InputError(f"The table has no column {', '.join(map(repr, unknown))}. It has {list(frame.columns)}.")


def _driver(frame: pd.DataFrame, chosen: list[Hashable]) -> Hashable:
    """The column that decides where the others' gaps fall: if possible one that varies, and is complete."""
    if frame.shape[1] < 2:
        raise InputError("MAR gaps depend on another column, so the table needs at least 2 columns.")
    numeric = set(frame.select_dtypes("number").columns)
    return min(
        frame.columns,
        key=lambda name: (frame[name].nunique() < 2, name in chosen, name not in numeric, frame[name].isna().any()),
    )


def _places(column: pd.Series, rng: np.random.Generator, descending: bool) -> np.ndarray:
    """Each row's position, shape (rows,), once sorted by `column`: ties in random order and gaps last."""
    codes, _ = pd.factorize(column.astype("str") if column.dtype == object else column, sort=True)
    order = np.lexsort((rng.random(len(codes)), -codes if descending else codes, codes < 0))
    return np.argsort(order)


def _nullable(column: pd.Series) -> pd.Series:
    if column.dtype == bool or (column.dtype.kind in "iu" and column.abs().max() > 2**53):
        return column.convert_dtypes()
    return column
