"""What a profile of two tables finds."""

from typing import Literal

from pydantic import BaseModel

# What gaps depend on: "nothing" is MCAR, "other columns" is MAR, and "own value" is MNAR.
Mechanism = Literal["no gaps", "all missing", "nothing", "other columns", "own value"]
# Why a column's missing rate changed: the target has another pattern of "gaps", or another mix of "people".
RateCause = Literal["unchanged", "gaps", "people"]
ValueCause = Literal["unchanged", "not compared", "other columns", "own value", "shifted"]


class Driver(BaseModel):
    """A column whose values predict another's gaps, with a strength from 0 (not at all) to 1 (wholly)."""

    column: str
    strength: float


class Missingness(BaseModel):
    """One column's gaps in one table. `depends_on` is where the evidence points, never a proof."""

    rate: float
    depends_on: Mechanism
    drivers: list[Driver] = []

    @property
    def wording(self) -> str:
        return {
            "no gaps": "",
            "all missing": "empty",
            "nothing": "random (MCAR)",
            "other columns": f"follows {', '.join(driver.column for driver in self.drivers)} (MAR)",
            "own value": "follows its own value (MNAR)",
        }[self.depends_on]


class ValueShift(BaseModel):
    """How a column's observed values differ between the two tables, and what accounts for it.

    `distance` is the share of one table's values that would have to move to match the other's. `cause` is
    "other columns" or "own value" where gaps can account for the difference, and "shifted" where they cannot.
    """

    distance: float
    p_value: float
    cause: ValueCause

    @property
    def differ(self) -> bool:
        return self.cause not in ("unchanged", "not compared")


class ColumnShift(BaseModel):
    """One column in the source and the target. `p_value` tests the change in rate, adjusted for all columns."""

    name: str
    source: Missingness
    target: Missingness
    change_interval: tuple[float, float]
    p_value: float
    significant: bool
    values: ValueShift
    cause: RateCause = "unchanged"

    @property
    def change(self) -> float:
        return self.target.rate - self.source.rate

    @property
    def notable(self) -> bool:
        """Whether there is anything to say: gaps in either table, or values that differ."""
        return bool(self.source.rate or self.target.rate or self.values.differ)

    @property
    def evidence(self) -> str:
        """What the gaps seem to depend on, and whether values shifted too, in words."""
        target, source = self.target.wording, self.source.wording
        sides = {"both": target} if target == source else {"target": target, "source": source}
        parts = [f"{table}: {words}" for table, words in sides.items() if words]
        if self.values.cause == "shifted":
            parts.append(f"{self.values.distance:.0%} of values shifted, not through gaps")
        if self.cause == "people":
            parts.append("another mix of people accounts for the change in rate, so it is left as it is")
        return "; ".join(parts) or "no gaps"


class Block(BaseModel):
    """Columns that go missing together: their gaps' mean correlation, and the share of rows that lack them all."""

    columns: list[str]
    correlation: float
    rate: float


class MissingnessMap(BaseModel):
    """A picture of a table's gaps that holds none of its values.

    `runs[column]` gives the lengths of alternating stretches of missing and observed cells, missing first, along
    `rows` sampled rows that are sorted by their gaps. `rates` are over the whole table.
    """

    rows: int
    rates: dict[str, float]
    runs: dict[str, list[int]]


class ShiftProfile(BaseModel):
    """How a target's gaps and values differ from the source's."""

    source_rows: int
    target_rows: int
    columns: list[ColumnShift]
    source_blocks: list[Block]
    target_blocks: list[Block]
    source_map: MissingnessMap
    target_map: MissingnessMap
    other_people: bool = False

    @property
    def finding(self) -> str:
        """Which kind of shift was found, in a sentence or two."""
        gaps, people = (sum(column.cause == cause for column in self.columns) for cause in ("gaps", "people"))
        mended = f"Another pattern of gaps in {gaps} of {len(self.columns)} columns, which adapting mends."
        if not self.other_people:
            return mended if gaps else "No sign of another mix of people, and no column's missing rate has changed."
        mix = "Another mix of people, which only a base rate or labels can correct for."
        left = f" It accounts for the changed missing rate of {people} of {len(self.columns)} columns." * bool(people)
        return mix + left + f" {mended}" * bool(gaps)

    @property
    def changed(self) -> list[ColumnShift]:
        """The columns whose missing rate changed significantly, the largest change first."""
        return [column for column in self.ranked if column.significant]

    @property
    def ranked(self) -> list[ColumnShift]:
        """All columns: significant changes of rate by size, then differences in values, then the rest."""

        def interest(column: ColumnShift) -> tuple[float, float, float]:
            values = column.values
            return abs(column.change) * column.significant, values.distance * values.differ, column.target.rate

        return sorted(self.columns, key=interest, reverse=True)
