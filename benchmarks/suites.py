"""Which measurements make up each suite."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from benchmarks import cases
from benchmarks.cases import ADULT_AND_EYE, FRESH, GRIDS, INJECTED, RATES, REAL, UNSHIFTED, Case
from benchmarks.records import Key

PEERS = ("unadapted", "copied_masks", "forest_impute", "miceforest", "gain")
OBJECTIVES = ("erm", "gdro", "excess")
ABLATIONS = ("no_selection", "no_adversarial", "no_coupling")
ABLATED = (
    *("adult-mnar-50", "eye-mcar-50", "eye-mar-50", "eye-mnar-50", "eye-mnar-50-overlap", "magic-mnar-50"),
    *("heart", "weather", "sepsis"),
)
SEARCHED = ("adult-mnar-50", "eye-mar-50", "letter-mar-50", "heart")
PUBLISHED_REAL = ("ipums", "okcupid")
PAPER_RATES = (20, 50, 80)
TIMED_COMMAND = "adult-mnar-50"


@dataclass(frozen=True)
class Block:
    """Every method on every case.

    A block that is run `once` gets seed 0 alone: it is slow, and no goal is a mean over its seeds.
    """

    cases: Sequence[str]
    methods: Sequence[str]
    once: bool = False


@dataclass(frozen=True)
class Suite:
    """A `timed` suite runs one measurement at a time, on all cores. `redrawn` cases differ from seed to seed.

    A measurement that one of the suites in `borrows` makes too is taken from there.
    """

    about: str
    load: Callable[[str, int], Case]
    blocks: Sequence[Block]
    timed: bool = False
    redrawn: bool = False
    borrows: Sequence[str] = ()


def single_targets(rates: Sequence[int]) -> list[str]:
    return [f"{grid}-{rate}" for grid in GRIDS for rate in rates]


def paper_grid(grid: str) -> str:
    """The case that has only the rates on which the publication's method is run."""
    return "-".join([grid, *map(str, PAPER_RATES)])


_SEVERAL = [Block(single_targets(RATES), ("separate",)), Block(GRIDS, OBJECTIVES)]
SUITES = {
    "shift": Suite(
        "ten injected and five real shifts, beside the peers and the oracle",
        cases.stored_case,
        [
            Block(INJECTED + REAL, ("dagan", "fast", "oracle", "unadapted", "copied_masks")),
            Block(INJECTED + REAL, ("dagan_oracle", "forest_impute", "miceforest", "gain"), once=True),
            Block(PUBLISHED_REAL, ("paper",), once=True),
        ],
        borrows=("speed",),
    ),
    "fresh": Suite(
        "shifts that nothing was tuned on",
        cases.fresh_case,
        [Block(FRESH, ("dagan", "fast", "oracle", *PEERS)), Block(FRESH, ("dagan_oracle",), once=True)],
        redrawn=True,
    ),
    "no-shift": Suite(
        "targets with the source's own gaps",
        cases.unshifted_case,
        [Block(UNSHIFTED, ("dagan", "unadapted"))],
        redrawn=True,
    ),
    "cli": Suite(
        "the same 15 cases through `dagan run` and `dagan predict`",
        cases.stored_case,
        [Block(INJECTED + REAL, ("cli",), once=True), Block((TIMED_COMMAND,), ("cli_times",), once=True)],
        timed=True,
    ),
    "speed": Suite(
        "default and fast effort beside miceforest",
        cases.stored_case,
        [Block(ADULT_AND_EYE, ("dagan",)), Block(INJECTED, ("fast",)), Block(INJECTED, ("miceforest",), once=True)],
        timed=True,
    ),
    "best": Suite(
        "effort `best`, with a short search",
        cases.stored_case,
        [Block(SEARCHED, ("best",), once=True)],
        timed=True,
    ),
    "parts": Suite(
        "the default method without each of its parts",
        cases.stored_case,
        [Block(ABLATED, ("dagan", *ABLATIONS))],
        borrows=("speed", "shift"),
    ),
    "several": Suite(
        "one model for seven targets, against seven models",
        cases.grid_case,
        _SEVERAL,
    ),
    "published": Suite(
        "tables 2, 3, 4 and 6 of the publication",
        cases.grid_case,
        [
            Block(PUBLISHED_REAL, ("dagan",)),
            Block(PUBLISHED_REAL, ("paper",), once=True),
            *_SEVERAL,
            Block(single_targets(PAPER_RATES), ("paper_lstm",), once=True),
            Block([paper_grid(grid) for grid in GRIDS], ("paper_erm", "paper_gdro"), once=True),
            Block(single_targets(PAPER_RATES), ("paper_mlp",), once=True),
        ],
        borrows=("shift", "several"),
    ),
}


def keeper(suite: str, case: str, method: str) -> str:
    """The suite whose records hold a measurement."""
    for other in SUITES[suite].borrows:
        if any(case in block.cases and method in block.methods for block in SUITES[other].blocks):
            return other
    return suite


def plan(suites: Sequence[str], seeds: Sequence[int]) -> Iterator[Key]:
    """Every measurement of `suites`, one seed after another."""
    for seed, name in product(seeds, suites):
        for block in SUITES[name].blocks:
            for case, method in product(block.cases, block.methods):
                if seed == 0 or not block.once:
                    yield Key(keeper(name, case, method), case, method, seed)
