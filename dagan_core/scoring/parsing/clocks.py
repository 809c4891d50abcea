"""Durations and times of day, as seconds: `14:30`, `2:30 PM`, `3 days 04:00:00`, `1h 30min`, `PT90M`."""

import re
from typing import Literal

# How a column writes them: 14:30, 14:30:00, 02:30 PM, 0 days 14:30:00, 14h 30min or P0DT14H30M0S.
Clock = Literal["minutes", "seconds", "am/pm", "days", "units", "iso"]

_AMOUNT = r"[0-9]{1,20}(?:\.[0-9]{1,20})?"
_COLONS = re.compile(
    r"(?:(?P<days>-?[0-9]{1,9}) days?,? )?(?P<sign>[+-]?)(?P<hours>[0-9]{1,6}):(?P<minutes>[0-5][0-9])"
    r"(?::(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))?(?: ?(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
_UNITS = re.compile(
    rf"(?P<sign>-?)(?:(?P<weeks>{_AMOUNT}) ?(?:weeks?|wks?),? ?)?(?:(?P<days>{_AMOUNT}) ?(?:days?|d),? ?)?"
    rf"(?:(?P<hours>{_AMOUNT}) ?(?:hours?|hrs?|h),? ?)?(?:(?P<minutes>{_AMOUNT}) ?(?:minutes?|mins?|m),? ?)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?(?:seconds?|secs?|s))?"
)
_ISO = re.compile(
    rf"(?P<sign>-?)P(?:(?P<weeks>{_AMOUNT})W)?(?:(?P<days>{_AMOUNT})D)?"
    rf"(?:T(?:(?P<hours>{_AMOUNT})H)?(?:(?P<minutes>{_AMOUNT})M)?(?:(?P<seconds>{_AMOUNT})S)?)?"
)
_SECONDS_IN = {"weeks": 604_800, "days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}


def parse_clock(text: str) -> tuple[float, Clock] | None:
    """The seconds that `text` spells and its way of spelling them, or None."""
    if match := _COLONS.fullmatch(text):
        hours = int(match["hours"])
        if match["half"]:
            hours = hours % 12 + 12 * (match["half"].lower() == "p")
        seconds = 3_600 * hours + 60 * int(match["minutes"]) + float(match["seconds"] or 0)
        seconds = 86_400 * int(match["days"] or 0) + (-seconds if match["sign"] == "-" else seconds)
        clock: Clock = "seconds" if match["seconds"] else "minutes"
        return round(seconds, 6), "days" if match["days"] else "am/pm" if match["half"] else clock
    match = _ISO.fullmatch(text) or _UNITS.fullmatch(text)
    if not match or not any(match[unit] for unit in _SECONDS_IN):
        return None
    seconds = round(sum(float(match[unit] or 0) * size for unit, size in _SECONDS_IN.items()), 6)
    return -seconds if match["sign"] else seconds, "iso" if match.re is _ISO else "units"


def spell_clock(seconds: float, clock: Clock) -> str:
    """The inverse of `parse_clock`."""
    sign = "-" if seconds < 0 and clock != "days" else ""
    minutes, rest = divmod(round((-seconds if sign else seconds) * 1e6), 60_000_000)
    second = f"{rest / 1e6:09.6f}".rstrip("0").removesuffix(".")
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if clock == "days":
        return f"{days} days {'+' * (days < 0)}{hour:02}:{minute:02}:{second}"
    if clock == "iso":
        return f"{sign}P{days}DT{hour}H{minute}M{rest / 1e6:.8g}S"
    if clock == "units":
        parts = zip((days, hour, minute, rest / 1e6), ("d", "h", "min", "s"), strict=True)
        return sign + (" ".join(f"{amount:.8g}{unit}" for amount, unit in parts if amount) or "0s")
    tail = f":{second}" if rest or clock == "seconds" else ""
    if clock == "am/pm":
        return f"{(hour - 1) % 12 + 1:02}:{minute:02}{tail} {'PM' if hour >= 12 else 'AM'}"
    return f"{sign}{hours:02}:{minute:02}{tail}"
