"""Learning how a column spells its dates, and spelling others so. `strftime` lacks zones, languages and `1/5/24`."""

import re
from collections import Counter
from collections.abc import Callable

import pandas as pd

from dagan_core.scoring.parsing.dates import DateOrder, DateStyle, month_number

_ENGLISH = [pd.Timestamp(2000, month, 1).month_name() for month in range(1, 13)]


def learn_template(matches: list[re.Match[str]], order: DateOrder | None) -> tuple[str, tuple[str, ...]]:
    """The commonest spelling of dates that `match_date` took apart, as a template; and its names of the months."""
    if not matches:
        return "", ()
    unpadded = {part for match in matches for part, text in match.groupdict("").items() if len(text) == 1}
    template = Counter(_template(match, order, unpadded) for match in matches).most_common(1)[0][0]
    names = sorted({name for match in matches if (name := match.groupdict().get("name"))})
    if not names:
        return template, ()
    case: Callable[[str], str] = str.upper if names[0].isupper() else str.lower if names[0].islower() else str
    length = 3 if all(len(name) <= 4 for name in names) else None
    seen = {month_number(name): name for name in names}
    return template, tuple(seen.get(month, case(name[:length])) for month, name in enumerate(_ENGLISH, 1))


def spell_date(style: DateStyle, moment: pd.Timestamp) -> str:
    """A moment on the source's clock, by the style's template."""
    return style.template.format(
        year=moment.year,
        short_year=moment.year % 100,
        month=moment.month,
        name=style.months[moment.month - 1] if style.months else "",
        day=moment.day,
        ordinal="th" if 10 < moment.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(moment.day % 10, "th"),
        weekday=moment.day_name(),
        hour=moment.hour,
        short_hour=(moment.hour - 1) % 12 + 1,
        minute=moment.minute,
        second=moment.second,
        fraction=f"{moment.microsecond:06}000",
        half="pm" if moment.hour >= 12 else "am",
        HALF="PM" if moment.hour >= 12 else "AM",
        zone=_offset(style, moment),
    )


def _offset(style: DateStyle, moment: pd.Timestamp) -> str:
    if not style.zone[:1].isalpha():
        return style.zone
    offset = f"{moment.to_pydatetime(warn=False).replace(tzinfo=style.tzinfo):%z}"
    return f"{offset[:3]}:{offset[3:5]}"


def _template(match: re.Match[str], order: DateOrder | None, unpadded: set[str]) -> str:
    parts = match.groupdict("")
    numbers = {part: part for part in ("month", "day", "minute", "second")}
    numbers |= {"first": "month", "next": "day"} if order == "mdy" else {"first": "day", "next": "month"}
    numbers["hour"] = "short_hour" if parts["half"] else "hour"
    fields = {part: name + ("" if part in unpadded else ":02") for part, name in numbers.items()} | {
        "year": "year:04" if len(parts["year"]) == 4 else "short_year:02",
        "name": "name",
        "ordinal": "ordinal",
        "weekday": "weekday:.3" if len(parts.get("weekday", "")) == 3 else "weekday",
        "fraction": f"fraction:.{len(parts['fraction'])}",
        "half": "HALF" if parts["half"].isupper() else "half",
        "zone": "zone",
    }
    template = match.string
    for part in sorted((part for part in fields if parts.get(part)), key=match.start, reverse=True):
        template = f"{template[: match.start(part)]}{{{fields[part]}}}{template[match.end(part) :]}"
    return template
