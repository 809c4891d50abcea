"""The rules of a column of numbers: its spelling, its range and its sentinels; and whether it holds codes instead."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from dagan_core.scoring.parsing.clocks import Clock, parse_clock
from dagan_core.scoring.parsing.numerals import NumberStyle, is_limit, split_numeral
from dagan_core.scoring.parsing.sentinels import CODES, choose_sentinels
from dagan_core.scoring.privacy import FEWEST_PEOPLE, once_per_person, round_range
from dagan_core.scoring.schema import Column
from dagan_core.scoring.spread import Spread
from dagan_core.tables.column_names import names_a_measurement, names_codes

_FEW_VALUES = 12


def number_column(draft: Column, cells: pd.Series, sample: list[str], clock: Clock | None = None) -> Column:
    """A column of numbers. `sample` holds some of its distinct texts, unless they are plain."""
    limits = sorted(set(filter(is_limit, sample)))
    column = replace(draft, kind="number", style=NumberStyle(clock=clock) if clock else _style(sample))
    # Limits are not read yet, since what they mean depends on the other numbers' decimals.
    numbers = _observed(column, cells)
    shown = numbers * 100 if column.style.suffix.endswith("%") else numbers
    tolerance = 1e-7 if cells.dtype == np.float32 else 1e-14
    places = next((n for n in range(12) if all(_has_places(part, n, tolerance) for part in (shown[:99], shown))), 20)
    style = replace(column.style, reads_limits=not clock)
    if len(numbers):
        style = replace(style, places=max(places, style.places or 0), limits=tuple(limits))
    column = replace(column, style=style)
    numbers = _observed(column, cells) if limits else numbers
    if not len(numbers):
        return column
    integer = bool((numbers == np.rint(numbers)).all())
    return replace(column, integer=integer, bounds=round_range(float(numbers.min()), float(numbers.max())))


def summarised(column: Column, cells: pd.Series, people: np.ndarray | None) -> Column:
    """The column with what judges later rows: its sentinels and its spread. `people` (rows,) numbers each row's."""
    numbers = column.read(cells).values
    ordered = np.sort(numbers[~np.isnan(numbers)])
    if not len(ordered):
        return column
    spread = Spread.fit(numbers, people)
    if column.style.clock:
        return replace(column, spread=spread)
    limits = _outer_limits(column.style, once_per_person(numbers, people), ordered) if column.style.limits else ()
    sentinels = choose_sentinels(ordered, 0 if column.integer else column.style.places or 2)
    return replace(column, spread=spread, sentinels=sentinels, style=replace(column.style, limits=limits))


def with_own_sentinels(column: Column, cells: pd.Series) -> Column:
    """The column, with the source's own codes such as -999 as markers. A positive code may be a cap, so it stays."""
    if not column.bounds or column.bounds[0] > -9 or column.style.clock:
        return column
    numbers = _observed(column, cells)
    is_code = np.isin(numbers, [code for code in CODES if code <= -9])
    others = numbers[~is_code]
    if len(np.unique(others)) < 2:
        return column
    low = others.min() - np.ptp(others)
    codes = np.unique(numbers[is_code & (numbers < (max(low, -98) if others.min() >= 0 else low))])
    if not len(codes):
        return column
    markers = (*column.markers, *(f"{code:.15g}".replace(".", column.style.decimal) for code in codes))
    rest = numbers[~np.isin(numbers, codes)]
    return replace(column, markers=markers, bounds=round_range(float(rest.min()), float(rest.max())))


def holds_codes(column: Column, cells: pd.Series) -> bool:
    """Whether a column of numbers names things, as postcodes do, so that a mean of them would name nothing."""
    if column.kind != "number" or column.style.clock:
        return False
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return True
    if column.binary or column.style.prefix or column.style.suffix:
        return False
    if names_codes(column.name):
        # Some diagnoses, such as 250.83, have decimals.
        return column.integer or bool(column.bounds and (_observed(column, cells) % 1 == 0).mean() > 0.5)
    if not column.integer or names_a_measurement(column.name) or column.bounds[1] < 10_000:
        return False
    numbers = _observed(column, cells)
    values = pd.unique(numbers)
    if not 3 <= len(values) <= len(numbers) / 5 or values.min() < 10_000:
        return False
    # A few long numbers of one length, scattered and not round. Prices end in 0, 5 or 9.
    one_length = np.ptp(np.floor(np.log10(values))) == 0
    return bool(one_length and np.ptp(values) > 5 * len(values) and np.isin(values % 10, (0, 5, 9)).mean() < 0.7)


def find_clock(cells: pd.Series, sample: list[str], told: bool) -> Clock | None:
    """How the texts spell durations or times of day, if they all do. `told` that the column holds numbers."""
    clocks: Counter[Clock] = Counter()
    for text in sample:
        if not (found := parse_clock(text)):
            return None
        clocks[found[1]] += 1
    if not clocks:
        return None
    clock = "days" if "days" in clocks else clocks.most_common(1)[0][0]
    # A few texts such as `7 days` are the names of options, and `5m` alone may be metres or millions.
    are_names = len(sample) <= _FEW_VALUES or all(text.rstrip("m").strip(" 0123456789.") == "" for text in sample)
    if not told and (isinstance(cells.dtype, pd.CategoricalDtype) or (clock in ("units", "iso") and are_names)):
        return None
    return clock


def _observed(column: Column, cells: pd.Series) -> np.ndarray:
    numbers = column.read(cells).values
    return numbers[~np.isnan(numbers)]


def _outer_limits(style: NumberStyle, numbers: np.ndarray, ordered: np.ndarray) -> tuple[str, ...]:
    """The limits that no number of the source passes, and that enough people have for them to be stored."""
    ends = {"<": ordered[0], "≤": ordered[0], ">": ordered[-1], "≥": ordered[-1]}
    outer = (text for text in style.limits if style.parse(text) == ends[text[0]])
    return tuple(text for text in outer if (numbers == ends[text[0]]).sum() >= FEWEST_PEOPLE)


def _has_places(numbers: np.ndarray, places: int, tolerance: float) -> bool:
    with np.errstate(over="ignore"):
        return bool((np.abs(numbers.round(places) - numbers) <= tolerance * np.abs(numbers)).all())


def _style(sample: list[str]) -> NumberStyle:
    def commonest(values: list[str]) -> str:
        return Counter(values).most_common(1)[0][0] if values else ""

    # With both marks taken as groups, a decimal mark is reported only where the spelling proves it.
    proven = [numeral.decimal for text in sample if (numeral := split_numeral(text, ".,")) and numeral.decimal]
    decimal = commonest(proven) or "."
    numerals = [numeral for text in sample if (numeral := split_numeral(text, "." if decimal == "," else ","))]
    return NumberStyle(
        decimal,
        commonest([numeral.thousands for numeral in numerals if numeral.thousands not in ("", decimal)]),
        commonest([numeral.prefix for numeral in numerals]),
        commonest([numeral.suffix for numeral in numerals]),
        max(
            (len(numeral.plain.partition(".")[2]) for numeral in numerals if numeral.prefix or numeral.suffix),
            default=None,
        ),
    )
