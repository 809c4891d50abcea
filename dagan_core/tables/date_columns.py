"""The rules of a column of dates: the order of day and month, the century, the zone, the grain and the range."""

import datetime as dt
import re
import warnings
from collections import Counter
from dataclasses import replace
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from dagan_core.scoring.encoding import DAY, EPOCH
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import cell_text, count_texts, exact_key, quote
from dagan_core.scoring.parsing.dates import (
    DateOrder,
    DateStyle,
    match_date,
    parse_date,
    parse_digits,
    shown_orders,
    utc_offset,
    zone_of,
)
from dagan_core.scoring.privacy import FEWEST_PEOPLE, round_range
from dagan_core.scoring.schema import Column
from dagan_core.tables.column_names import names_a_key, names_births, names_dates, names_deadlines
from dagan_core.tables.date_templates import learn_template

_SAMPLE = 2_000
_YEAR = 365.2425
# A date is far if it lies this many years from nearly all others, and twice their spread.
_FAR_YEARS = 40
# How many years ahead of the training a date with a year of two digits may be.
_YEARS_AHEAD, _BIRTHS_AHEAD, _DEADLINES_AHEAD = 10, 2, 50
_DIGIT_PATTERNS = ("%Y%m%d", "%Y%m%d%H%M%S", "%Y%m%d%H%M")
# Many other numbers look like these, so the column's name or type must say that it holds dates.
_NAMED_DIGIT_PATTERNS = ("%Y%m", "%d%m%Y", "%m%d%Y")
_NO_DATE = re.compile("0+|9{6,}")
_DIGITS = re.compile("[0-9]{6,14}")
_GRAINS = {"h": 3_600, "min": 60, "s": 1}


def date_column(draft: Column, cells: pd.Series, texts: list[str]) -> Column:
    """A column of dates. `texts` are its distinct texts, unless the cells have a type of dates."""
    shown = shown_orders(texts)
    if len(shown) > 1:
        raise InputError(
            f"column {quote(draft.name)} mixes dates with the day first ({quote(shown['dmy'])}) and with the month "
            f"first ({quote(shown['mdy'])}). Write them as YYYY-MM-DD."
        )
    order = next(iter(shown), draft.date_order)
    matches = [match for text in texts[:: len(texts) // _SAMPLE + 1] if (match := match_date(text))]
    template, months = learn_template(matches, order)
    short_years = [int(match["year"]) for match in matches if len(match["year"]) == 2]
    zone = _zone_name(own) if (own := zone_of(cells)) else _written_zone(matches, order)
    style = DateStyle(_last_year(draft.name, short_years), zone, template=template, months=months)
    pattern = _pattern(shown[order] if order in shown else next(iter(texts), ""), order)
    column = replace(draft, kind="date", date_order=order, date_format=pattern, date_style=style)
    return _measured(column, cells, knows_century=bool(short_years))


def digit_date_column(draft: Column, cells: pd.Series, told: bool) -> Column | None:
    """A column of dates that are whole numbers, such as 20220531, or None. `told` that it holds dates."""
    if not _could_be_digits(draft, cells):
        return None
    named = told or names_dates(draft.name)
    if not named and names_a_key(draft.name):
        return None
    patterns = [*_DIGIT_PATTERNS, *(_NAMED_DIGIT_PATTERNS if named else ())]
    if draft.date_order:
        patterns = [each for each in patterns if each != ("%m%d%Y" if draft.date_order == "dmy" else "%d%m%Y")]
    texts, gaps = [], []
    for text in map(exact_key, count_texts(cells).index.tolist()):
        if _NO_DATE.fullmatch(text):
            gaps.append(text)
        elif not draft.is_gap(text):
            texts.append(text)
            if not (patterns := [pattern for pattern in patterns if _is_likely(parse_digits(text, pattern))]):
                return None
    if len(texts) < (1 if named else 3):
        return None
    if patterns == ["%d%m%Y", "%m%d%Y"]:
        raise InputError(
            f"column {quote(draft.name)} holds dates whose day and month cannot be told apart, such as "
            f'{quote(texts[0])}. Train with the setting date_order, "dmy" or "mdy".'
        )
    style = DateStyle(digits=patterns[0])
    return _measured(replace(draft, kind="date", markers=(*draft.markers, *gaps), date_style=style), cells, False)


def _could_be_digits(draft: Column, cells: pd.Series) -> bool:
    """A look at a few cells, which spares most columns a count of all their texts."""
    observed = cells.dropna()
    if cells.dtype.kind in "fiu":
        observed = observed[observed != 0]
    texts = (text for text in map(cell_text, observed.iloc[:20].tolist()) if text and not draft.is_gap(text))
    return all(_DIGITS.fullmatch(key) or _NO_DATE.fullmatch(key) for key in map(exact_key, texts))


def _is_likely(moment: dt.datetime | None) -> bool:
    return moment is not None and (1900 <= moment.year < 2100 or (moment.month, moment.year % 1000) == (12, 999))


def _pattern(example: str, order: DateOrder | None) -> str | None:
    """The `strptime` pattern by which many dates are read at once, if it gives what `parse_date` does."""
    with warnings.catch_warnings(action="ignore"):
        pattern = guess_datetime_format(example, dayfirst=order == "dmy" and not example[:4].isdigit())
    moment = parse_date(example, order)
    if not pattern or not moment or re.search("%[zZy]|Z", pattern):
        return None
    return pattern if parse_date(moment.strftime(pattern), order) == moment else None


def _written_zone(matches: list[re.Match[str]], order: DateOrder | None) -> str:
    """The zone whose clocks show these offsets, as they change with summer time; failing that, the commonest one."""
    offsets = Counter(match["zone"] or "" for match in matches)
    commonest = offsets.most_common(1)[0][0] if offsets else ""
    if len(offsets) > 1 and "" not in offsets:
        moments = ((parse_date(match.string, order), utc_offset(match["zone"])) for match in matches)
        shown = [
            (moment.replace(tzinfo=dt.UTC), offset) for moment, offset in moments if moment and 1 < moment.year < 9999
        ]
        for name in sorted(name for name in available_timezones() if "/" in name):
            zone = ZoneInfo(name)
            if all(moment.astimezone(zone).utcoffset() == offset for moment, offset in shown):
                return name
    return commonest if commonest[1:3] < "24" else ""


def _zone_name(zone: dt.tzinfo) -> str:
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return "" if name == "UTC" else str(name)
    offset = f"{dt.datetime(2000, 1, 1, tzinfo=zone):%z}"
    return "" if offset == "+0000" else offset


def _last_year(name: str, short_years: list[int]) -> int:
    """The last of the hundred years that two digits stand for: a little ahead of today, but splitting no run."""
    ahead = _BIRTHS_AHEAD if names_births(name) else _DEADLINES_AHEAD if names_deadlines(name) else _YEARS_AHEAD
    last = dt.date.today().year + ahead
    years = np.unique([last - (last - year) % 100 for year in short_years]).astype(int)
    if len(years) < 2:
        return last
    steps, across = np.diff(years), years[0] + 100 - years[-1]
    if across > 5 or steps.max() < max(10, 3 * across):
        return last
    # The years run on across `last`. The whole run belongs to the century in which its middle lies.
    end, start = int(years[steps.argmax()]), int(years[steps.argmax() + 1])
    is_past = names_births(name) or (start + end + 100) / 2 > last
    return (end + start) // 2 + (0 if is_past else 100)


def _measured(column: Column, cells: pd.Series, knows_century: bool) -> Column:
    """The column with what its dates show: their range, their grain, and the century of later years of two digits."""
    moments = column.read(cells).values
    moments = moments[~np.isnat(moments)]
    distinct = pd.unique(moments)
    days = (distinct - EPOCH) / DAY
    possible = days[(days > (1000 - 1970) * _YEAR) & (days < (2900 - 1970) * _YEAR)]
    if not len(possible):
        return column
    low, high = np.quantile(possible, [0.1, 0.9], method="nearest").tolist()
    reach = max(_FAR_YEARS * _YEAR, 2 * (high - low))
    style = replace(column.date_style, far=round_range(low - reach, high + reach))
    ordinary = ~style.is_far(days)
    ends = round_range(float(days[ordinary].min()), float(days[ordinary].max()))
    grain, time_of_day = _grain(distinct[ordinary])
    style = replace(style, ends=ends, grain=grain, time_of_day=time_of_day)
    if not knows_century:
        first, last = (1970 + int(end // _YEAR) for end in ends)
        style = replace(style, last_year=max(last, min(_last_year(column.name, []), first + 99)))
    return replace(column, date_style=style)


def _grain(moments: np.ndarray) -> tuple[str, float]:
    """What distinct `moments` differ by, and their time of day if they all have the same."""
    days = moments.astype("datetime64[D]")
    seconds = (moments - days) / np.timedelta64(1, "s")
    many = len(moments) >= FEWEST_PEOPLE
    if not seconds.any() or (many and not np.ptp(seconds)):
        return "month" if many and (days == days.astype("datetime64[M]")).all() else "D", float(seconds[0])
    return next((grain for grain, size in _GRAINS.items() if not (seconds % size).any()), ""), 0.0
