"""Which of a model's sites each row belongs to."""

import difflib
import warnings
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from .errors import InputError
from .parsing.cells import cell_text, quote
from .parsing.headers import header_key, list_names, match_headers

SITE_COLUMN = "dagan_target"
NEARLY_THE_SAME = 0.75  # difflib's ratio, which one wrong letter in four reaches
MOST_NAMED = 5  # in one message


class UnknownSiteWarning(UserWarning):
    """Some rows name a site that the model does not know, and got the general model."""


def split_by_site(
    rows: pd.DataFrame, target: str | None, known: Collection[str]
) -> tuple[dict[str | None, np.ndarray], Counter[str]]:
    """The positions of each known site's rows, with all others under None; and the rows of each unknown name.

    A row's own `dagan_target` comes before `target`.
    """
    if target is not None and _find(target := str(target), known) is None and (meant := _nearest(target, known)):
        raise InputError(
            f"The model has no site {quote(target)}. Did you mean {quote(meant)}? For the general model, name no site."
        )
    codes, names = np.full(len(rows), -1), []
    if (column := match_headers(rows.columns.tolist(), [SITE_COLUMN]).get(SITE_COLUMN)) is not None:
        codes, cells = pd.factorize(rows.iloc[:, column])
        names = [(cell_text(cell) or "").strip() or target for cell in cells]
    names.append(target)  # at -1, the code of a gap
    sites = [None if name is None else _find(name, known) for name in names]
    unknown: Counter[str] = Counter()
    for name, site, count in zip(names, sites, np.bincount(codes % len(names), minlength=len(names)), strict=True):
        if name is not None and site is None:
            unknown[name] += int(count)
    places = {
        site: np.flatnonzero(np.array([site == other for other in sites])[codes]) for site in dict.fromkeys(sites)
    }
    return {site: found for site, found in places.items() if len(found)}, +unknown


def describe_unknown(unknown: Counter[str], known: Collection[str]) -> str:
    """A message for a count of rows by unknown name."""
    named = [
        quote(name) + (f" (did you mean {quote(meant)}?)" if (meant := _nearest(name, known)) else "")
        for name, _ in unknown.most_common(MOST_NAMED)
    ]
    more = f" and {len(unknown) - MOST_NAMED:,} more" if len(unknown) > MOST_NAMED else ""
    rows = "1 row names" if unknown.total() == 1 else f"{unknown.total():,} rows name"
    return (
        f"{rows} a site that the model does not know, and got the general model: {', '.join(named)}{more}. "
        f"It knows {list_names(list(known)) if known else 'no sites'}."
    )


def warn_of_unknown(unknown: Counter[str], known: Collection[str]) -> None:
    if unknown:
        warnings.warn(describe_unknown(unknown, known), UnknownSiteWarning, stacklevel=4)


def _find(name: str, known: Collection[str]) -> str | None:
    """The site of that name, or the only one that differs from it in letter case and spacing alone."""
    alike = [name] if name in known else [site for site in known if header_key(site) == header_key(name)]
    return alike[0] if len(alike) == 1 else None


def _nearest(name: str, known: Collection[str]) -> str | None:
    keys = {header_key(site): site for site in known}
    return next((keys[key] for key in difflib.get_close_matches(header_key(name), keys, 1, NEARLY_THE_SAME)), None)
