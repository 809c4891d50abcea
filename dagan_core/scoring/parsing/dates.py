"""Dates in ISO and local spellings. Times with a zone become UTC; all are kept without one, to the microsecond."""

import datetime as dt
import re
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

DateOrder = Literal["dmy", "mdy"]
DATE_TYPE = np.dtype("datetime64[us]")
ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}:?[0-9]{2})?)?"

_TIME = (
    r"(?:(?:,? +|T)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT)?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?"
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


def _fields(text: str) -> dict[str, str] | None:
    match = next((found for spelling in _SPELLINGS if (found := spelling.fullmatch(text))), None)
    return match.groupdict("") if match else None


def _month(name: str) -> int:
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


def parse_date(text: str, order: DateOrder | None) -> dt.datetime | None:
    """The moment that `text` spells, or None. Without an `order`, 01/02/2024 spells none."""
    fields = _fields(text)
    if fields is None:
        return None
    if "first" in fields:
        day, month = int(fields["first"]), int(fields["next"])
        if order is None and day != month:
            return None
        if order == "mdy":
            day, month = month, day
    else:
        day, month = int(fields.get("day", 1)), _month(fields["name"]) if "name" in fields else int(fields["month"])
    year = int(fields["year"])
    if len(fields["year"]) == 2:
        year += 2000 if year < 69 else 1900  # As POSIX does: the answer must not depend on today's date.
    hour, minute, second = (int(fields[part] or 0) for part in ("hour", "minute", "second"))
    if fields["half"]:
        hour = hour % 12 + 12 * (fields["half"].lower() == "pm")
    zone = fields["zone"].replace(":", "").ljust(5, "0")
    offset = dt.timedelta(hours=int(zone[1:3]), minutes=int(zone[3:])) * (-1 if zone[0] == "-" else 1)
    try:
        return dt.datetime(year, month, day, hour, minute, second, int(fields["fraction"][:6].ljust(6, "0"))) - offset
    except (ValueError, OverflowError):
        return None


def as_moments(dates: pd.Series) -> np.ndarray:
    """A series of any datetime type as datetime64[us] (rows,), in UTC if it has a zone."""
    if isinstance(dates.dtype, np.dtype):
        return dates.to_numpy().astype(DATE_TYPE)
    return pd.to_datetime(dates, utc=True).dt.tz_localize(None).to_numpy().astype(DATE_TYPE)
