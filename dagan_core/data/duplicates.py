"""Telling copies of a row, as in a file that was appended twice, from rows that are equal by chance."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from dagan_core.splits import NO_KEY

# Chosen so that no table of the benchmarks, nor any few of its columns, loses over a few rows in a thousand.
_CHANCE = 0.01  # a repeat that independent columns would give this often proves nothing
_FEWEST_KINDS, _MOST_COPIES = 12, 10  # of a table that is the same rows several times over
_RUN = 24  # rows


def find_copies(tables: Sequence[pd.DataFrame], labels: np.ndarray, ids: np.ndarray | None = None) -> np.ndarray:
    """(rows,) for the rows of `tables` one under the other: the earlier row that each copies, or else its own number.

    A row that repeats another, label and all, is a copy if it repeats its id too, if every row repeats as often, if
    a whole run of rows repeats, or if chance cannot explain it.
    """
    hashes = pd.util.hash_array(labels)
    for cells in _cell_hashes(tables):
        hashes += cells
    kinds, own = pd.factorize(hashes)[0], np.arange(len(hashes))
    counts = np.bincount(kinds)
    if counts.max(initial=0) < 2:
        return own
    # Rows of one kind and one turn are copies of each other.
    turns, times = pd.Series(kinds).groupby(kinds).cumcount().to_numpy(), int(np.gcd.reduce(counts))
    if len(counts) >= _FEWEST_KINDS and times <= _MOST_COPIES:
        turns = turns % (counts // times)[kinds]
    turns = np.where(_beyond_chance(tables, labels, hashes, counts[kinds]), 0, turns)
    links = [_first_alike(kinds, turns), _in_repeated_runs(hashes, counts[kinds])]
    if ids is not None:
        links.append(np.where(ids == NO_KEY, own, _first_alike(kinds, ids)))
    originals = np.min(links, axis=0)
    while (originals[originals] != originals).any():
        originals = originals[originals]
    return originals


def _in_repeated_runs(hashes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(rows,) the earlier row that each copies as part of a run that came before in the same order, or its own."""
    originals = np.arange(len(hashes))
    if len(hashes) < 2 * _RUN:
        return originals
    starts = np.flatnonzero(sliding_window_view(counts > 1, _RUN).all(1))
    runs = pd.util.hash_pandas_object(pd.DataFrame(sliding_window_view(hashes, _RUN)[starts]), index=False).to_numpy()
    # A sorted table has long runs of one row, so only a change of row is a surprise.
    surprise = np.log(len(hashes) / counts) * np.r_[True, hashes[1:] != hashes[:-1]]
    rare = sliding_window_view(surprise, _RUN)[starts].sum(1) > np.log(len(hashes) ** 2 / _CHANCE)
    found = rare & (_occurrences(runs, runs) <= _MOST_COPIES)
    earlier = starts[_first_alike(runs)]
    for step in range(_RUN):
        np.minimum.at(originals, starts[found] + step, earlier[found] + step)
    return originals


def _first_alike(*keys: np.ndarray) -> np.ndarray:
    return pd.Series(np.arange(len(keys[0]))).groupby(list(keys)).transform("first").to_numpy()


def _cell_hashes(tables: Sequence[pd.DataFrame]) -> Iterator[np.ndarray]:
    """(rows,) for each column. They add up to a row's hash, so a column can be taken out again."""
    for number, name in enumerate(tables[0].columns, 1):
        hashes = np.concatenate([pd.util.hash_pandas_object(table[name], index=False) for table in tables])
        yield pd.util.hash_array(hashes + np.uint64(number))


def _beyond_chance(
    tables: Sequence[pd.DataFrame], labels: np.ndarray, hashes: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """(rows,) the repeated rows that are copies.

    Where rows are equal by chance, many more are equal but for one cell or the label. A copy has no such neighbour.
    """
    repeated = np.flatnonzero(counts > 1)
    log_chance, lonely = np.full(len(repeated), np.log(len(hashes))), np.ones(len(repeated), bool)

    def neighbours(cells: np.ndarray) -> np.ndarray:
        rest = hashes - cells
        return _occurrences(rest[repeated], rest) - counts[repeated]

    for cells in _cell_hashes(tables):
        log_chance += np.log(_occurrences(cells[repeated], cells) / len(hashes))
        lonely &= neighbours(cells) == 0
    rare = log_chance < np.log(_CHANCE)
    lonely &= rare & (neighbours(label_cells := pd.util.hash_array(labels)) == 0)
    # Where one class is common, equal rows seldom differ in their label even by chance. So the few that do count more.
    agreeing = np.sum(np.square(np.unique(labels, return_counts=True)[1] / len(labels)))
    differing = (_occurrences(hashes - label_cells, hashes - label_cells) > counts).sum()
    by_chance = differing * agreeing / max(1 - agreeing, 1e-9)
    found = np.zeros(len(hashes), bool)
    found[repeated] = lonely & (lonely.sum() > max(len(repeated) / 2, by_chance))
    return found


def _occurrences(wanted: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """How often each of `wanted` is among `hashes`."""
    return pd.Series(hashes[pd.Index(hashes).isin(wanted)]).value_counts().reindex(wanted, fill_value=0).to_numpy()
