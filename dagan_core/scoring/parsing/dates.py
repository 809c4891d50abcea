"""Dates in ISO and local spellings. All are kept without a zone, to the microsecond, as the source's clock shows."""

import datetime as dt
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

DateOrder = Literal["dmy", "mdy"]
DATE_TYPE = np.dtype("datetime64[us]")
ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}:?[0-9]{2})?)?"
ZONED = r".*[0-9]:[0-9.:]+(Z|[+-][0-9:]+)"
# Moments outside these years stand for "never" or "unknown", and moving them to another zone could overflow.
_ZONED_YEARS = (1800, 2300)

_TIME = (
    r"(?:(?:,? +|T|:(?=\d\d:\d\d:))(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>Z|UTC|GMT)?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)\.?,? )?"
_DAY = r"(?P<day>\d{1,2})(?:(?P<ordinal>st|nd|rd|th)|\.)?"
_NAME = r"(?P<name>[^\W\d]{3,10})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_SPELLINGS = [
    re.compile(pattern + _TIME, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d{1,2})(?P=mark)(?P<day>\d{1,2})",
        # 1.2.10 is a version, so with points a short year needs two digits for day and month.
        rf"(?!\d\.\d+\.\d\d$|\d+\.\d\.\d\d$)(?P<first>\d{{1,2}})(?P<mark>[-/.]) ?(?P<next>\d{{1,2}})(?P=mark) ?{_YEAR}",
        rf"{_WEEKDAY}{_DAY}(?:[ /-]| de )?{_NAME}(?:,? |[/-]| de )?{_YEAR}",
        rf"{_WEEKDAY}{_NAME}[ -]{_DAY}(?:,? |-){_YEAR}",
        r"(?P<year>\d{4})年(?P<month>\d{1,2})月(?P<day>\d{1,2})日",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
    )
]
# English, German, French, Spanish, Italian, Portuguese and Dutch. Any unambiguous beginning of a name will do.
_MONTHS = (
    "january januar janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)


@dataclass(frozen=True)
class DateStyle:
    """How a column of the source writes its dates. The defaults are the rules of stored columns of format 1.

    Attributes:
        last_year: A year of two digits is one of the hundred that end with this.
        zone: The source's zone, as a name or as `+02:00`. Moments in other zones are moved to it. Empty is UTC.
        digits: The `strptime` pattern of dates that are written as whole numbers, such as `%Y%m%d`.
        template: The `str.format` template of the source's spelling, if its dates were text.
        months: The twelve names that `template` uses.
        grain: What dates differ by: `month`, or pandas' `D`, `h`, `min` or `s`. Empty if finer.
        time_of_day: The seconds after midnight of every date, if `grain` is a day or a month.
        ends: The source's range in days since 1970, rounded, and without far dates such as 9999-12-31.
        far: A date before the first of these days or after the second is far, and is encoded as one of the `ends`.
    """

    last_year: int = 2068
    zone: str = ""
    digits: str = ""
    template: str = ""
    months: tuple[str, ...] = ()
    grain: str = ""
    time_of_day: float = 0.0
    ends: tuple[float, ...] = ()
    far: tuple[float, ...] = ()

    @cached_property
    def tzinfo(self) -> dt.tzinfo:
        return ZoneInfo(self.zone) if self.zone[:1].isalpha() else dt.timezone(utc_offset(self.zone))

    def is_far(self, days: np.ndarray) -> np.ndarray:
        """(rows,) which of `days` since 1970 stand for "never" or "unknown" rather than for a date."""
        return (days < self.far[0]) | (days > self.far[1]) if self.far else np.zeros(len(days), dtype=bool)

    def draw_in(self, days: np.ndarray) -> np.ndarray:
        """(rows,) `days` since 1970, with far ones at the source's ends, where they drag no scale with them."""
        far = self.is_far(days)
        return np.where(far, days.clip(self.ends[0], self.ends[1]), days) if far.any() else days


POSIX = DateStyle()


def match_date(text: str) -> re.Match[str] | None:
    """The parts of a date's text."""
    return next((found for spelling in _SPELLINGS if (found := spelling.fullmatch(text))), None)


def utc_offset(text: str) -> dt.timedelta:
    """The offset that `+02:00`, `+0200` or `+02` spells; none for an empty text."""
    zone = text.replace(":", "").ljust(5, "0")
    return dt.timedelta(hours=int(zone[1:3]), minutes=int(zone[3:])) * (-1 if zone[0] == "-" else 1)


def parse_digits(text: str, pattern: str) -> dt.datetime | None:
    """The moment that a whole number such as 20220531 spells by a `strptime` pattern, or None."""
    digits = text.removesuffix(".0")
    # As a number, 01052022 has lost its first digit.
    digits = digits.zfill(len(pattern) + 2) if len(digits) == len(pattern) + 1 else digits
    if len(digits) != len(pattern) + 2 or not digits.isdigit():
        return None
    try:
        return dt.datetime.strptime(digits, pattern)
    except ValueError:
        return None


def month_number(name: str) -> int:
    """1 to 12, or 0 if the name is no month's."""
    found = [month for month, names in enumerate(_MONTHS, 1) if f" {name.lower()}" in f" {names}"]
    return found[0] if len(found) == 1 else 0


def shown_orders(texts: Iterable[str]) -> dict[DateOrder, str]:
    """The orders that some text proves, by a number above 12, each with the first text that proves it."""
    shown: dict[DateOrder, str] = {}
    for text in texts:
        if match := _SPELLINGS[1].fullmatch(text):
            first, following = int(match["first"]), int(match["next"])
            if first > 12 >= following:
                shown.setdefault("dmy", text)
            elif following > 12 >= first:
                shown.setdefault("mdy", text)
    return shown


def parse_date(text: str, order: DateOrder | None, style: DateStyle = POSIX) -> dt.datetime | None:
    """The moment that `text` spells, or None. Without an `order`, 01/02/2024 spells none."""
    if style.digits and (moment := parse_digits(text, style.digits)):
        return moment
    if not (match := match_date(text)):
        return None
    fields = match.groupdict("")
    if "first" in fields:
        day, month = int(fields["first"]), int(fields["next"])
        if order is None and day != month:
            return None
        if order == "mdy":
            day, month = month, day
    else:
        day = int(fields.get("day", 1))
        month = month_number(fields["name"]) if "name" in fields else int(fields["month"])
    year = int(fields["year"])
    if len(fields["year"]) == 2:
        year = style.last_year - (style.last_year - year) % 100
    hour, minute, second = (int(fields[part] or 0) for part in ("hour", "minute", "second"))
    if fields["half"]:
        hour = hour % 12 + 12 * (fields["half"].lower() == "pm")
    try:
        moment = dt.datetime(year, month, day, hour, minute, second, int(fields["fraction"][:6].ljust(6, "0")))
        if not (fields["zone"] or fields["utc"]):
            return moment
        moment -= utc_offset(fields["zone"])
    except (ValueError, OverflowError):
        return None
    if style.zone and _ZONED_YEARS[0] <= moment.year < _ZONED_YEARS[1]:
        return moment.replace(tzinfo=dt.UTC).astimezone(style.tzinfo).replace(tzinfo=None)
    return moment


def as_moments(dates: pd.Series, style: DateStyle = POSIX) -> np.ndarray:
    """A series of any datetime type as datetime64[us] (rows,), moved to the style's zone if it has one of its own."""
    if isinstance(dates.dtype, np.dtype):
        return dates.to_numpy().astype(DATE_TYPE)
    moments = pd.to_datetime(dates, utc=True).dt.tz_localize(None).to_numpy().astype(DATE_TYPE)
    return from_utc(moments, style) if zone_of(dates) else moments


def from_utc(moments: np.ndarray, style: DateStyle) -> np.ndarray:
    """(rows,) datetime64[us] in UTC, as the clock in the style's zone shows them."""
    if not style.zone:
        return moments
    first, last = (np.datetime64(str(year)) for year in _ZONED_YEARS)
    moved, local = (moments >= first) & (moments < last), moments.copy()
    local[moved] = pd.DatetimeIndex(moments[moved], tz="UTC").tz_convert(style.tzinfo).tz_localize(None).to_numpy()
    return local


def zone_of(dates: pd.Series) -> dt.tzinfo | None:
    """The zone of a series' type, in pandas' own types or Arrow's."""
    holder = getattr(dates.dtype, "pyarrow_dtype", dates.dtype)
    return dates.dt.tz if getattr(holder, "tz", None) else None
