"""One column of the source, and the rules by which its cells are read."""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..spread import Spread
from .cells import MARKERS, PROGRAM_MARKERS, TRUTH, band_key, cell_text, distinct, exact_key, loose_key, quote, row_name
from .dates import DATE_TYPE, ISO, ZONED, DateOrder, DateStyle, as_moments, from_utc, parse_date, shown_orders
from .numerals import PLAIN, NumberStyle, cast_plain
from .sentinels import far_nines

Kind = Literal["number", "category", "boolean", "date", "text"]

_TRUTH_IN_BRIEF = {**TRUTH, "t": True, "f": False, "y": True, "n": False}
_EXPECTED = {"number": "numbers", "boolean": "true or false", "date": "dates"}
_GAP = {"number": np.nan, "boolean": np.nan, "date": np.datetime64("NaT", "us"), "category": -1, "text": None}


class Reading(NamedTuple):
    """A column's cells, read.

    `values` (rows,) is float64 for numbers and booleans, datetime64[us] for dates, objects for text, and for a category
    an int64 index into `levels + unseen`, -1 for a gap. `unreadable` (rows,) marks cells that are neither a value nor a
    gap; `values` has gaps there.
    """

    values: np.ndarray
    unreadable: np.ndarray
    unseen: tuple[str, ...] = ()


@dataclass(frozen=True)
class Column:
    """A feature. Its rules are fixed from the source, so that a cell means the same alone as in any batch.

    Attributes:
        levels: A category's values, most frequent first, without those that few people have. For a boolean, how the
            source spells false and true.
        integer: Every number in the source is whole.
        bounds: The source's range of numbers, widened to round ends.
        markers: Texts that mean a gap here, beside the usual ones.
        date_order: Whether 01/02/2024 has the day or the month first; None if the source does not say.
        date_format: The `strftime` pattern of the source's dates, if they were text.
        rare_share: The share of a category's cells whose values are not in `levels`. They are read as unseen ones.
        bands: The levels are intervals, as `pd.cut` makes them.
        sentinels: Codes such as -999 that cannot be values here. They are read as numbers, and encoded as gaps.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    integer: bool = False
    bounds: tuple[float, ...] = ()
    markers: tuple[str, ...] = ()
    style: NumberStyle = field(default_factory=NumberStyle)
    date_order: DateOrder | None = None
    date_format: str | None = None
    date_style: DateStyle = field(default_factory=DateStyle)
    rare_share: float = 0.0
    bands: bool = False
    sentinels: tuple[float, ...] = ()
    spread: Spread = field(default_factory=Spread)

    @property
    def binary(self) -> bool:
        """Whether the source's numbers are 0 and 1, so that `false` and `true` are read as those."""
        return self.integer and self.bounds == (0, 1)

    def is_sentinel(self, numbers: np.ndarray) -> np.ndarray:
        """(rows,) which of the column's `numbers` are its `sentinels`."""
        found = np.zeros(len(numbers), dtype=bool)
        if self.sentinels:
            low, high = self.sentinel_free
            if (outside := np.flatnonzero((numbers <= low) | (numbers >= high))).size:
                found[outside] = np.isin(numbers[outside], self.sentinels)
        return found

    @cached_property
    def sentinel_free(self) -> tuple[float, float]:
        """No number between these two is a sentinel."""
        middle = sum(self.bounds) / 2
        below = max((code for code in self.sentinels if code < middle), default=-math.inf)
        return below, min((code for code in self.sentinels if code >= middle), default=math.inf)

    def read(self, cells: pd.Series) -> Reading:
        """Read a series of any dtype. Each distinct cell is parsed once."""
        direct = self._cast(cells)
        if direct is not None:
            return Reading(direct, np.zeros(len(cells), dtype=bool))
        codes, values = distinct(cells)
        if len(values) > len(codes):
            # A few rows of a categorical with many levels.
            used, codes = np.unique(codes, return_inverse=True)
            codes, values = codes - (used[:1] < 0).sum(), values.iloc[used[used >= 0]]
        reading = self._read_distinct(values)
        with_gap = np.append(reading.values, np.array([_GAP[self.kind]], dtype=reading.values.dtype))
        return Reading(with_gap[codes], np.append(reading.unreadable, False)[codes], reading.unseen)

    def read_cells(self, cells: Sequence[Any]) -> Reading:
        """Read cells one by one: the definition of what each means, and the fastest way for a few."""
        if self.kind == "category":
            return self._read_levels(cells)
        if self.kind == "text":
            texts = [None if self.is_gap(text) else text for text in map(cell_text, cells)]
            return Reading(np.array(texts, dtype=object), np.zeros(len(cells), dtype=bool))
        if self.kind == "date":
            return self._read_dates(cells)
        numbers = [self._read_number(cell) for cell in cells]
        unreadable = np.array([number is None for number in numbers], dtype=bool)
        return Reading(self._without_gaps(np.array(numbers, dtype=np.float64)), unreadable)

    def read_absent(self, rows: int) -> Reading:
        """The reading of a table that lacks this column."""
        return Reading(np.full(rows, _GAP[self.kind]), np.zeros(rows, dtype=bool))

    def to_array(self, reading: Reading) -> Any:
        """The reading as a column of a coerced frame."""
        if self.kind == "category":
            dtype = pd.CategoricalDtype(pd.Index(self.levels + reading.unseen)) if reading.unseen else self._dtype
            return pd.Categorical.from_codes(reading.values, dtype=dtype, validate=False)
        return pd.array(reading.values, dtype="str") if self.kind == "text" else reading.values

    def complaint(self, cells: pd.Series, unreadable: np.ndarray) -> str:
        """The message for cells that could not be read: how many, the first, and the fix."""
        first = int(unreadable.argmax())
        text = cell_text(cells.iloc[first]) or ""
        where = f"in {unreadable.sum():,} of {len(cells):,} rows ({row_name(cells.index, first)}: {quote(text)})"
        if self.kind == "date" and (parse_date(text, "dmy") or parse_date(text, "mdy")):
            if self.date_order:
                return (
                    f"column {quote(self.name)} holds dates in another order {where}. The source has the "
                    f"{'day' if self.date_order == 'dmy' else 'month'} first: write them so, or as YYYY-MM-DD."
                )
            return (
                f"column {quote(self.name)} holds dates whose day and month cannot be told apart {where}. "
                'Write them as YYYY-MM-DD, or train with the setting date_order, "dmy" or "mdy".'
            )
        if self.kind == "date" and NumberStyle().parse(text) is not None:
            return (
                f"column {quote(self.name)} holds numbers {where}. Expected dates, as in the source. "
                "In a spreadsheet, format the column as dates and save it again."
            )
        if self.kind == "number" and NumberStyle().parse(text) is not None:
            return (
                f"column {quote(self.name)} holds numbers whose comma may mark decimals or thousands {where}. "
                "Write them with a decimal point and no thousands mark, as in the source."
            )
        expected = "durations or times of day" if self.style.clock else _EXPECTED[self.kind]
        return (
            f"column {quote(self.name)} holds text {where}. Expected {expected}, as in the source. "
            "If that text means a gap, add it to the setting missing."
        )

    @cached_property
    def _dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(pd.Index(self.levels, dtype="str"))

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {exact_key(level): code for code, level in enumerate(self.levels)}

    @cached_property
    def _codes_alike(self) -> dict[str, int]:
        # In reverse, so that of two levels that are alike the more frequent wins.
        return {self._loose_key(level): code for code, level in reversed(list(enumerate(self.levels)))}

    def _loose_key(self, text: str) -> str:
        return band_key(text) if self.bands else loose_key(text)

    @cached_property
    def _own_markers(self) -> frozenset[str]:
        return frozenset(" ".join(exact_key(marker).casefold().split()) for marker in self.markers)

    @cached_property
    def _marker_numbers(self) -> list[float]:
        return [number for marker in self.markers if (number := self.style.parse(marker)) is not None]

    def is_own_marker(self, text: str) -> bool:
        return bool(self.markers) and " ".join(exact_key(text).casefold().split()) in self._own_markers

    def is_gap(self, text: str | None) -> bool:
        return text is None or text.lower() in MARKERS or self.is_own_marker(text)

    def _without_gaps(self, numbers: np.ndarray) -> np.ndarray:
        gaps = np.isinf(numbers)
        if self.markers:
            gaps |= np.isin(numbers, self._marker_numbers)
        # Adding zero turns -0.0 into 0.0, so that equal rows hash alike.
        numbers = numbers + 0.0
        numbers[gaps] = np.nan
        return numbers

    def _cast(self, cells: pd.Series) -> np.ndarray | None:
        """The values, if the whole series converts without a look at single cells."""
        if self.kind == "date" and cells.dtype.kind == "M" and not self.markers:
            return as_moments(cells, self.date_style)
        if self.kind != "number":
            return None
        if cells.dtype.kind == "m" and self.style.clock:
            return self._without_gaps((cells.to_numpy("timedelta64[us]") / np.timedelta64(1, "s")).round(6))
        if cells.dtype.kind in "fiub":
            return self._without_gaps(cells.to_numpy(dtype=np.float64, na_value=np.nan))
        if isinstance(cells.dtype, pd.StringDtype) and self.style.thousands != ".":
            numbers = cast_plain(cells)
            return None if numbers is None else self._without_gaps(numbers)
        return None

    def _read_distinct(self, cells: pd.Series) -> Reading:
        """Read distinct cells: those in the standard spelling at once, the others one by one."""
        if self.kind not in ("number", "date") or pd.api.types.infer_dtype(cells) != "string":
            return self.read_cells(cells.tolist())
        texts = cells.astype("str").str.strip()
        if self.kind == "number":
            standard = texts.str.fullmatch(PLAIN).to_numpy() & (self.style.thousands != ".")
            values = np.full(len(texts), np.nan)
            values[standard] = self._without_gaps(texts[standard].astype("float64").to_numpy())
        else:
            iso = texts.where(texts.str.fullmatch(ISO) & ~texts.isin(self.markers))
            values = as_moments(pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True))
            if self.date_style.zone:
                values = np.where(iso.str.fullmatch(ZONED), from_utc(values, self.date_style), values)
            if self.date_format and (local := np.isnat(values) & ~texts.isin(self.markers).to_numpy()).any():
                values[local] = as_moments(pd.to_datetime(texts[local], format=self.date_format, errors="coerce"))
            standard = ~np.isnat(values)
        others = self.read_cells(texts[~standard].tolist())
        unreadable = np.zeros(len(texts), dtype=bool)
        values[~standard], unreadable[~standard] = others.values, others.unreadable
        return Reading(values, unreadable)

    def _read_number(self, cell: Any) -> float | None:
        if self.kind == "number" and isinstance(cell, float | np.floating | bool | np.bool_):
            return float(cell)
        text = cell_text(pd.Timedelta(cell) if isinstance(cell, np.timedelta64) else cell)
        if text is None or self.is_gap(text):
            return math.nan
        number = self.style.parse(text)
        if number is None and (self.kind == "boolean" or self.binary):
            return _TRUTH_IN_BRIEF.get(text.lower())
        return number if self.kind == "number" or number in (0, 1) else None

    def _read_dates(self, cells: Sequence[Any]) -> Reading:
        texts = [None if self.is_gap(text) else text for text in map(cell_text, cells)]
        order = self.date_order
        if order is None and len(shown := shown_orders(filter(None, texts))) == 1:
            # The source left the order open, so these cells may settle it; otherwise they are refused, not guessed.
            (order,) = shown
        moments: list[dt.datetime | None] = [
            parse_date(text, order, self.date_style) if text else None for text in texts
        ]
        unreadable = [text is not None and moment is None for text, moment in zip(texts, moments, strict=True)]
        return Reading(np.array(moments, dtype=DATE_TYPE), np.array(unreadable, dtype=bool))

    def _read_levels(self, cells: Sequence[Any]) -> Reading:
        unseen: dict[str, tuple[int, str]] = {}

        def code(text: str | None) -> int:
            if text is None:
                return -1
            known = self._codes.get(exact_key(text))
            if known is not None:
                return known
            if text in PROGRAM_MARKERS or self.is_own_marker(text):
                return -1
            alike = self._loose_key(text)
            if alike in self._codes_alike:
                return self._codes_alike[alike]
            if text.lower() in MARKERS:
                return -1
            return unseen.setdefault(alike, (len(self.levels) + len(unseen), text))[0]

        codes = np.array([code(cell_text(cell)) for cell in cells], dtype=np.int64)
        return Reading(codes, np.zeros(len(cells), dtype=bool), tuple(text for _, text in unseen.values()))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Column":
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        fields = _with_tuples(stored)
        for name, part in (("style", NumberStyle), ("date_style", DateStyle), ("spread", Spread)):
            fields[name] = part(**_with_tuples(stored.get(name, {})))
        if "sentinels" not in stored and stored["bounds"]:
            # Format 1 stored the exact range, and took the codes of nines far outside it for gaps.
            fields["sentinels"] = far_nines(*stored["bounds"])
        return cls(**fields)


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
