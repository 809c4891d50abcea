"""The missingness profile of a target against the source."""

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from dagan_core.profile.dependence import find_blocks
from dagan_core.profile.missingness_map import map_missingness
from dagan_core.profile.population import compare_populations
from dagan_core.profile.results import ColumnShift, Driver, Mechanism, Missingness, ShiftProfile
from dagan_core.profile.sampling import mid_ranks, sample_values
from dagan_core.profile.selection import MOST_BINS, BinnedTable, explain_values
from dagan_core.profile.significance import ALPHA, change_interval, rates_differ
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.schema import Schema


def profile_shift(source_rows: pd.DataFrame, target_rows: pd.DataFrame, schema: Schema) -> ShiftProfile:
    """Profile two coerced tables. Rates are exact; everything else is judged on a bounded sample of rows."""
    if not len(source_rows) or not len(target_rows):
        raise InputError(f"A profile needs rows; the source has {len(source_rows)} and the target {len(target_rows)}.")
    names = schema.names
    source_rows, target_rows = source_rows[names], target_rows[names]
    source_map, target_map = map_missingness(source_rows), map_missingness(target_rows)
    before, after = (np.array(list(gap_map.rates.values())) for gap_map in (source_map, target_map))
    p_values = false_discovery_control(rates_differ(before, len(source_rows), after, len(target_rows)))
    intervals = change_interval(before, len(source_rows), after, len(target_rows))

    source, target = _bin_together(source_rows, target_rows)
    population = compare_populations(source_rows, target_rows, schema)
    mended = population.beyond_mix | (not population.differs)
    columns = []
    for position, name in enumerate(names):
        values, selective = explain_values(source, target, position)
        source_gaps, target_gaps = (
            _gaps(rates[position], table.drivers[position], names, own_value=table in selective)
            for table, rates in ((source, before), (target, after))
        )
        columns.append(
            ColumnShift(
                name=name,
                source=source_gaps,
                target=target_gaps,
                change_interval=tuple(intervals[position]),
                p_value=p_values[position],
                significant=bool(p_values[position] < ALPHA),
                values=values,
                cause="unchanged" if p_values[position] >= ALPHA else "gaps" if mended[position] else "people",
            )
        )
    return ShiftProfile(
        source_rows=len(source_rows),
        target_rows=len(target_rows),
        columns=columns,
        source_blocks=find_blocks(source.bins < 0, names),
        target_blocks=find_blocks(target.bins < 0, names),
        source_map=source_map,
        target_map=target_map,
        other_people=population.differs,
    )


def _bin_together(source_rows: pd.DataFrame, target_rows: pd.DataFrame) -> tuple[BinnedTable, BinnedTable]:
    """Cut both tables at their pooled quantiles, into as many bins as the smaller can fill."""
    source, target = sample_values(source_rows), sample_values(target_rows)
    count = int(np.clip(np.sqrt(min(len(source), len(target))) / 3, 3, MOST_BINS))
    bins = np.nan_to_num(mid_ranks(np.vstack([source, target])) * count, nan=-1).astype(np.int16)
    return BinnedTable(bins[: len(source)]), BinnedTable(bins[len(source) :])


def _gaps(rate: float, drivers: dict[int, float], names: list[str], own_value: bool) -> Missingness:
    depends_on: Mechanism
    if rate in (0, 1):
        depends_on = "all missing" if rate else "no gaps"
    elif own_value:
        depends_on = "own value"
    else:
        depends_on = "other columns" if drivers else "nothing"
    found = [Driver(column=names[other], strength=strength) for other, strength in drivers.items()]
    return Missingness(rate=rate, depends_on=depends_on, drivers=found)
