"""Matching a table's column names to the source's, across order, letter case and spacing."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache

from ..errors import InputError
from .cells import quote

_SPACING = re.compile("[\\s_\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}]+")


@lru_cache(maxsize=65_536)
def header_key(name: str) -> str:
    """Equal for `Blood Pressure`, `blood_pressure` and ` BloodPressure`."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=65_536)
def words(name: str) -> str:
    """The name's words in lower case, with one space between them: `patient nbr` for `PatientNbr`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def refuse_duplicates(header: Sequence[str]) -> None:
    """Refuse a header that has a name twice."""
    if len(set(header)) < len(header):
        name = next(name for name, count in Counter(header).items() if count > 1)
        places = " and ".join(str(place) for place, other in enumerate(header, 1) if other == name)
        raise InputError(f"the header has {quote(name)} more than once, as columns {places}. Rename or remove one.")


def match_headers(found: Iterable[Hashable], wanted: Sequence[str]) -> dict[str, int]:
    """The position among `found` of each wanted name that is there. Two that fit one name are refused."""
    header = [str(name) for name in found]
    refuse_duplicates(header)
    exact = set(wanted)
    positions = {name: position for position, name in enumerate(header) if name in exact}
    if len(positions) == len(header):
        return positions
    alike: dict[str, list[str]] = {}
    for name in wanted:
        alike.setdefault(header_key(name), []).append(name)
    for position, name in enumerate(header):
        if name in exact or not (fits := alike.get(header_key(name))):
            continue
        if len(fits) > 1:
            raise InputError(f"column {quote(name)} could be {list_names(fits)}. Spell it as the source does.")
        if fits[0] in positions:
            raise InputError(
                f"columns {quote(header[positions[fits[0]]])} and {quote(name)} both match {quote(fits[0])}. "
                "Rename or remove one."
            )
        positions[fits[0]] = position
    return positions


def find_column(name: Hashable, header: Iterable[Hashable], role: str = "column") -> str:
    """The header's own spelling of a name that a user gave, or a refusal that offers the nearest."""
    wanted, names = str(name), [str(other) for other in header]
    if wanted in names:
        return wanted
    if positions := match_headers(names, [wanted]):
        return names[positions[wanted]]
    keys = {header_key(other): other for other in names}
    nearest = difflib.get_close_matches(header_key(wanted), keys, n=1)
    hint = f"Did you mean {quote(keys[nearest[0]])}?" if nearest else f"The table has {list_names(names)}."
    raise InputError(f"there is no {role} {quote(wanted)}. {hint}")


def list_names(names: Sequence[str], most: int = 8) -> str:
    """Some names for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quote, names[:most])) + more if names else "no columns"
