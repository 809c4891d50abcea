"""Numbers as people write them: `1234.5`, `1,234.50`, `1 234,5`, `$12`, `(12)`, `12%`, `<1.2`."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .cells import MARKERS
from .clocks import Clock, parse_clock, spell_clock

PLAIN = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
# Spellings that only one decimal mark explains, and the one that both do.
COMMA_DECIMAL = r"[0-9]*,([0-9]{1,2}|[0-9]{4,})|(0|[0-9]{4,}),[0-9]+|[1-9][0-9]{0,2}([. '][0-9]{3})+,[0-9]+"
POINT_DECIMAL = r"[0-9]*\.([0-9]{1,2}|[0-9]{4,})|(0|[0-9]{4,})\.[0-9]+|[1-9][0-9]{0,2}([, '][0-9]{3})+\.[0-9]+"
EITHER_MARK = r"[1-9][0-9]{0,2}[.,][0-9]{3}"

_CURRENCY = "[$€£¥₹₩₽₺₪]"
_PLAIN = re.compile(PLAIN)
_EITHER_MARK = re.compile(EITHER_MARK)
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_DRESSED = re.compile(
    rf"(?P<sign>[+-]?)(?P<prefix>{_CURRENCY} ?)?(?P<inner_sign>-?)(?P<digits>[0-9.,][0-9.,' ]*?)"
    rf"(?P<exponent>[eE][+-]?[0-9]+)?(?P<suffix> ?(%|{_CURRENCY}))?"
)
_GROUPED = re.compile(
    r"(?P<whole>[0-9]*|[1-9][0-9]{0,2}(?P<group>[.,' ])([0-9]{3}(?P=group))*[0-9]{3}|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3})"
    r"((?P<mark>[.,])(?P<fraction>[0-9]+))?"
)
_LIMIT = re.compile("(?P<side><=?|>=?|≤|≥) ?(?P<number>[^<>=]+)")
_FULL_WIDTH = ord("\N{FULLWIDTH DIGIT ZERO}") - ord("0")
_TYPOGRAPHY = str.maketrans(
    {
        "\N{MINUS SIGN}": "-",
        "\N{NO-BREAK SPACE}": " ",
        "\N{NARROW NO-BREAK SPACE}": " ",
        "\N{THIN SPACE}": " ",
        "\N{RIGHT SINGLE QUOTATION MARK}": "'",
        **{chr(ord(plain) + _FULL_WIDTH): plain for plain in "0123456789.,+-%"},
    }
)
_LONGEST = 100
_EXACT_PLACES = 15


@dataclass(frozen=True)
class Numeral:
    """One number taken apart. `plain` is how Python would write it; the rest is how it was dressed."""

    plain: str
    decimal: str = ""
    thousands: str = ""
    prefix: str = ""
    suffix: str = ""

    @property
    def value(self) -> float:
        """The number; a percentage is a fraction of 1, as in a spreadsheet."""
        if not self.suffix.endswith("%"):
            return float(self.plain)
        digits, _, exponent = self.plain.lower().partition("e")
        return float(f"{digits}e{int(exponent or 0) - 2}")


def split_numeral(text: str, thousands: str) -> Numeral | None:
    """Take a number apart, or return None. In `1,234` and `1.234` the mark groups digits if it is in `thousands`."""
    if len(text) > _LONGEST:
        return None
    text = text.translate(_TYPOGRAPHY)
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    elif text.endswith("-"):
        text = f"-{text[:-1]}"
    dressed = _DRESSED.fullmatch(text)
    parts = dressed and _GROUPED.fullmatch(dressed["digits"])
    if not dressed or not parts or (dressed["sign"] and dressed["inner_sign"]):
        return None
    whole, group, mark, fraction = (parts[name] or "" for name in ("whole", "group", "mark", "fraction"))
    if mark and mark == group:
        return None
    if _EITHER_MARK.fullmatch(dressed["digits"]) and mark in thousands:
        whole, group, mark, fraction = whole + fraction, mark, "", ""
    sign = "-" if "-" in (dressed["sign"], dressed["inner_sign"]) else ""
    plain = sign + re.sub(r"\D", "", whole) + (f".{fraction}" if mark else "") + (dressed["exponent"] or "")
    return Numeral(plain, mark, group, dressed["prefix"] or "", dressed["suffix"] or "")


@dataclass(frozen=True)
class NumberStyle:
    """How a column of the source writes its numbers.

    Attributes:
        places: The most decimals seen, or None if not known.
        clock: How it writes durations or times of day, if its numbers are those, in seconds.
        reads_limits: Whether `<1.2` is a number: the next one below 1.2 that the column could write.
        limits: The limits that the source has, such as `<1.2`. A number beyond one is written as that limit.
    """

    decimal: str = "."
    thousands: str = ""
    prefix: str = ""
    suffix: str = ""
    places: int | None = None
    clock: Clock | None = None
    reads_limits: bool = False
    limits: tuple[str, ...] = ()

    @property
    def _could_be_either(self) -> bool:
        """Whether `1,234` may have three decimals as well as a thousands mark, for all that the source shows."""
        return self.decimal == "." and not self.thousands and (self.places or 0) >= 3

    def parse(self, text: str) -> float | None:
        """The number that `text` spells, NaN for infinity, or None if it is no number."""
        if self.thousands != "." and _PLAIN.fullmatch(text):
            return float(text)
        if self.clock:
            found = parse_clock(text)
            return found[0] if found else None
        if self.reads_limits and (limit := _LIMIT.fullmatch(text)):
            return self._beyond(limit["side"], limit["number"])
        numeral = split_numeral(text, self.thousands if self.decimal == "," else ",")
        if numeral and not (self._could_be_either and "," in text and _EITHER_MARK.fullmatch(text.strip("+-()"))):
            return numeral.value
        return math.nan if _INFINITY.fullmatch(text) else None

    def _beyond(self, side: str, text: str) -> float | None:
        number = self.parse(text)
        if number is None or side not in ("<", ">") or not math.isfinite(number):
            return number
        places = (self.places or 0) + 2 * self.suffix.endswith("%")
        places = max(places, len(np.format_float_positional(number, trim="-").partition(".")[2]))
        # A smaller step would be lost in single precision.
        step = max(10.0**-places, abs(number) * 1e-6)
        return float(f"{number + (step if side == '>' else -step):.15g}")

    def round(self, values: pd.Series) -> pd.Series:
        """Numbers with no more decimals than the column's, where those are fewer than a float has."""
        if self.places is None or self.places > _EXACT_PLACES:
            return values
        return values.round(self.places + 2 * self.suffix.endswith("%"))

    def spell(self, value: float) -> str:
        """Write a number as the column would."""
        if self.clock:
            return spell_clock(value, self.clock)
        for text in self.limits:
            if (limit := self.parse(text)) is not None and (value <= limit if text[0] in "<≤" else value >= limit):
                return text
        shown = abs(value) * 100 if self.suffix.endswith("%") else abs(value)
        digits = np.format_float_positional(float(f"{shown:.15g}"), precision=self.places, trim="-")
        whole, _, fraction = digits.partition(".")
        if self.prefix or self.suffix:
            fraction = fraction.ljust(self.places or 0, "0")
        whole = f"{int(whole):,}".replace(",", self.thousands)
        sign = "-" if value < 0 and float(digits) else ""
        return f"{sign}{self.prefix}{whole}{self.decimal if fraction else ''}{fraction}{self.suffix}"


def is_limit(text: str) -> bool:
    """Whether the text begins as `<1.2` does."""
    return bool(_LIMIT.fullmatch(text))


def cast_plain(texts: pd.Series) -> np.ndarray | None:
    """Floats (rows,) of plain numbers and gaps: the fast path for clean columns. None if it does not apply."""
    in_arrow = getattr(texts.dtype, "storage", "") == "pyarrow"
    # Arrow's cast checks the texts itself, but takes long to fail on many, so some are tried first.
    tried = texts.iloc[:: len(texts) // 200 + 1].tolist() if in_arrow else texts.tolist()
    words = {text for text in tried if isinstance(text, str) and not _PLAIN.fullmatch(text)}
    if any(word.strip().lower() not in MARKERS for word in words if word.strip()):
        return None
    if words:
        texts = texts.mask(texts.isin(words))
    try:
        return texts.astype("float64[pyarrow]" if in_arrow else "float64").to_numpy("float64", na_value=np.nan)
    except ValueError:
        return None
