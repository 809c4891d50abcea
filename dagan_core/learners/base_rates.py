"""How common each class is at a site, as far as the user knows."""

from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.scoring.parsing.headers import list_names
from dagan_core.scoring.schema import Label

BaseRates = Mapping[str, Mapping[Any, float]]
ROUNDING = 0.005  # what writing a share with two decimals may add to it, or take away


def read_base_rates(base_rates: BaseRates | None, label: Label, sites: Collection[str]) -> dict[str, np.ndarray]:
    """Each named site's (classes,) shares, with NaN for a class that is left open."""
    if base_rates is None:
        return {}
    if not isinstance(base_rates, Mapping):
        raise InputError('base_rates must map each site to its shares, as in {"north": {"yes": 0.08}}.')
    read = {}
    for name, shares in base_rates.items():
        try:
            if str(name) not in sites:
                raise InputError(
                    f"there is no such target. The targets are {list_names(list(sites)) if sites else 'none'}."
                )
            read[str(name)] = _read_shares(shares.to_dict() if isinstance(shares, pd.Series) else shares, label)
        except InputError as error:
            raise InputError(f"The base rate of {quote(str(name))}: {error}") from None
    return read


def complete_shares(shares: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """(classes,) `shares`, with the classes left open dividing the rest as they do in `expected`."""
    left_open = np.isnan(shares)
    whole = shares.copy()
    whole[left_open] = max(0, 1 - np.nansum(shares)) * expected[left_open] / expected[left_open].sum()
    return whole / whole.sum()


def _read_shares(given: Any, label: Label) -> np.ndarray:
    names = [str(name) for name in label.classes]
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"give the share of at least one class, as in {{{quote(names[-1])}: 0.08}}.")
    shares = np.full(len(names), np.nan)
    for (name, share), code in zip(given.items(), label.encode(pd.Series(list(given), dtype=object)), strict=True):
        if code < 0:
            raise InputError(f"{quote(label.name)} has no class {quote(str(name))}. It has {list_names(names)}.")
        if not np.isnan(shares[code]):
            raise InputError(f"the class {quote(names[code])} is given twice.")
        if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= float(share) <= 1:
            raise InputError(f"a share is a number from 0 to 1, such as 0.08 for 8%. {quote(str(name))} has {share!r}.")
        shares[code] = share
    total, slack = np.nansum(shares), ROUNDING * len(given) + 1e-9
    if total > 1 + slack or (total < 1 - slack and len(given) == len(names)):
        raise InputError(f"the shares of all classes must add up to 1, and these add up to {total:.3g}.")
    return shares
