"""Which measurements make up each suite, and which code each of them depends on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

from benchmarks import adaptation, cases, command_line, drift, gate, serving, site_speed, sizes
from benchmarks.cases import FRESH, GRIDS, INJECTED, RATES, REAL, UNSHIFTED, Case
from benchmarks.imputation import cases as imputed
from benchmarks.imputation import coverage
from benchmarks.imputation import measure as imputation
from benchmarks.imputation.peers import PEERS as IMPUTERS
from benchmarks.records import ROOT, Key
from benchmarks.scores import Values
from dagan.tasks.cache.code_version import code_digest

PEERS = ("unadapted", "copied_masks", "forest_impute", "miceforest", "gain")
ALL_PEERS, LIGHTGBM_PEERS = (*PEERS, "bagged"), ("unadapted", "copied_masks", "bagged")
OBJECTIVES = ("erm", "gdro", "excess")
ABLATIONS = ("no_selection", "no_adversarial", "no_coupling")
ABLATED = (
    *("adult-mnar-50", "eye-mcar-50", "eye-mar-50", "eye-mnar-50", "eye-mnar-50-overlap", "magic-mnar-50"),
    *("heart", "weather", "sepsis"),
)
CRITICISED = ("heart", "support-diseases", "adult-mnar-50")
SEARCHED = ("adult-mnar-50", "eye-mar-50", "letter-mar-50", "heart")
PUBLISHED_REAL = ("ipums", "okcupid")
PAPER_RATES = (20, 50, 80)
TIMED_COMMAND, TIMED_SITES = "adult-mnar-50", "icu"


@dataclass(frozen=True)
class Block:
    """Every method on every case. One seed is for what is slow, where no goal is a mean over seeds."""

    cases: Sequence[str]
    methods: Sequence[str] = ("dagan",)
    seeds: int = 3


@dataclass(frozen=True)
class Suite:
    """`measure` takes a case, a method and a seed."""

    about: str
    measure: Callable[[str, str, int], Values]
    blocks: Sequence[Block]
    code: Sequence[str]  # the modules that a measurement depends on, with all that they import
    peer_code: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the same for a peer, by its name
    timed: bool = False  # run one measurement at a time, on all cores
    redrawn: bool = False  # its cases differ from seed to seed
    borrows: Sequence[str] = ()  # a measurement that one of these suites makes too is taken from there
    set_aside: bool = False  # run only when asked for by name


def _adapting(about: str, load: Callable[[str, int], Case], blocks: Sequence[Block], **options: Any) -> Suite:
    peer_code = dict.fromkeys([*ALL_PEERS, "oracle", "pooled"], ("benchmarks.peers",)) | {"gain": ("benchmarks.gain",)}
    return Suite(about, partial(adaptation.measure, load), blocks, [adaptation.__name__], peer_code, **options)


def _imputing(about: str, measure: Callable[[str, str, int], Values], *blocks: Block, **options: Any) -> Suite:
    peer_code = dict.fromkeys([*IMPUTERS, "linear_svc"], ("benchmarks.imputation.peers",))
    return Suite(about, measure, blocks, [imputation.__name__], peer_code, **options)


def _commanding(about: str, measure: Callable[[str, str, int], Values], *blocks: Block) -> Suite:
    """A suite that times the `dagan` command, which may run any of the product's code."""
    files = (file for package in ("cli", "deployments", "flows", "tasks") for file in (ROOT / package).rglob("*.py"))
    modules = (".".join(["dagan", *file.relative_to(ROOT).with_suffix("").parts]) for file in files)
    code = [measure.__module__, *(module.removesuffix(".__init__") for module in modules)]
    return Suite(about, measure, blocks, code, timed=True)


def single_targets(rates: Sequence[int]) -> list[str]:
    return [f"{grid}-{rate}" for grid in GRIDS for rate in rates]


def paper_grid(grid: str) -> str:
    """The case that has only the rates on which the publication's method is run."""
    return "-".join([grid, *map(str, PAPER_RATES)])


_SEVERAL = [Block(single_targets(RATES), ("separate",)), Block(GRIDS, OBJECTIVES)]
_ON_VARIETY = ("dagan", *ALL_PEERS)


def _on_sites(names: Sequence[str]) -> list[Block]:
    return [
        Block(names, ("dagan", *LIGHTGBM_PEERS, "pooled")),
        Block(names, ("forest_impute", "miceforest", "gain"), 1),
    ]


SUITES = {
    "shift": _adapting(
        "ten injected and five real shifts, beside the peers and the oracle",
        cases.stored_case,
        [
            Block(INJECTED + REAL, ("dagan", "fast", "oracle", "unadapted", "copied_masks")),
            Block(INJECTED + REAL, ("dagan_oracle", "forest_impute", "miceforest", "gain"), 1),
            Block(PUBLISHED_REAL, ("paper",), 1),
        ],
    ),
    "fresh": _adapting(
        "shifts that nothing was tuned on",
        cases.fresh_case,
        [Block(FRESH, ("dagan", "fast", "oracle", *PEERS)), Block(FRESH, ("dagan_oracle",), 1)],
        redrawn=True,
    ),
    "variety": _adapting(
        "shifts injected into tables of other kinds",
        cases.fresh_case,
        [Block(cases.VARIETY, (*_ON_VARIETY, "oracle")), Block([cases.STORED_FLIGHTS], _ON_VARIETY)],
        redrawn=True,
    ),
    "sites": _adapting("real sites, and the site gap", cases.stored_case, _on_sites(cases.SITES), borrows=("shift",)),
    "confirm-variety": _adapting(
        "the tables that are set aside",
        cases.fresh_case,
        [Block(cases.SET_ASIDE_VARIETY, (*_ON_VARIETY, "oracle"))],
        redrawn=True,
        set_aside=True,
    ),
    "confirm-sites": _adapting(
        "the real sites that are set aside",
        cases.stored_case,
        _on_sites(cases.SET_ASIDE_SITES),
        set_aside=True,
    ),
    "no-shift": _adapting(
        "targets with the source's own gaps",
        cases.unshifted_case,
        [Block(UNSHIFTED, ("dagan", "unadapted"))],
        redrawn=True,
    ),
    "speed": _adapting(
        "default and fast effort beside miceforest",
        cases.stored_case,
        [Block(INJECTED, ("dagan", "fast")), Block(INJECTED, ("miceforest",), 1)],
        timed=True,
    ),
    "site-speed": Suite(
        "`fit` and scoring on real sites",
        site_speed.measure,
        [Block([TIMED_SITES], seeds=1)],
        [site_speed.__name__],
        timed=True,
    ),
    "best": _adapting(
        "effort `best`, with a short search", cases.stored_case, [Block(SEARCHED, ("dagan", "best"), 1)], timed=True
    ),
    "parts": _adapting(
        "the default method without each of its parts",
        cases.stored_case,
        [Block(ABLATED, ("dagan", *ABLATIONS))],
    ),
    "critics": _adapting(
        "the default method without the critic of populations, and without the adversarial phase",
        cases.stored_case,
        [Block(CRITICISED, ("dagan", "no_population_critic", "no_adversarial"), 1)],
        borrows=("shift", "sites"),
    ),
    "several": _adapting("one model for seven targets, against seven models", cases.grid_case, _SEVERAL),
    "published": _adapting(
        "tables 2, 3, 4 and 6 of the paper",
        cases.grid_case,
        [
            Block(PUBLISHED_REAL),
            Block(PUBLISHED_REAL, ("paper",), 1),
            *_SEVERAL,
            Block(single_targets(PAPER_RATES), ("paper_lstm", "paper_mlp"), 1),
            Block([paper_grid(grid) for grid in GRIDS], ("paper_erm", "paper_gdro"), 1),
        ],
        borrows=("shift", "several"),
    ),
    "gate": Suite("what the gate promotes", gate.measure, [Block(gate.CASES, seeds=1)], [gate.__name__]),
    "confirm-gate": Suite(
        "the same, on the cases that are set aside",
        gate.measure,
        [Block(gate.SET_ASIDE, seeds=1)],
        [gate.__name__],
        set_aside=True,
    ),
    "drift": Suite("when the drift rule fires", drift.measure, [Block([*drift.SCENARIOS], seeds=1)], [drift.__name__]),
    "cli": _commanding(
        "the cases of `shift` through `dagan run` and `dagan predict`",
        command_line.measure,
        Block(INJECTED + REAL, ("cli",), 1),
        Block([TIMED_COMMAND], ("cli_times",), 1),
    ),
    "serving": _commanding("the speed of a registered model", serving.measure, Block([TIMED_COMMAND], seeds=1)),
    "sizes": _commanding("commands on small and large tables", sizes.measure, Block([*sizes.SIZES], seeds=1)),
    "imputation_text": _imputing(
        "categories filled from text", imputation.from_text, Block([*imputed.TEXT_CASES], ("dagan", "linear_svc"), 1)
    ),
    "imputation_tables": _imputing(
        "seven tables filled", imputation.from_tables, Block(imputed.TABLE_CASES, ("dagan", *IMPUTERS), 1)
    ),
    "imputation_small": _imputing(
        "the small sets of DataWig's figure 3",
        imputation.from_tables,
        Block([*chain(*imputed.SMALL_CASES.values())], ("dagan", *IMPUTERS), imputed.SMALL_MASKS),
    ),
    "imputation_variety": _imputing(
        "tables that shaped nothing, filled",
        imputation.from_variety,
        Block(imputed.VARIETY_CASES, ("dagan", *IMPUTERS), 1),
        set_aside=True,
    ),
    "imputation_draws": Suite(
        "intervals from several draws, on simulated tables",
        coverage.measure,
        [Block(coverage.CASES, seeds=coverage.TRIALS)],
        [coverage.__name__],
    ),
    "imputation_timed": _imputing(
        "the imputer's speed beside its peers",
        imputation.timed,
        Block(imputed.PRODUCTS, ("dagan", "linear_svc"), 1),
        Block(imputed.TABLES, ("dagan", "miceforest"), 1),
        Block([imputed.MILLION], seeds=1),
        timed=True,
    ),
}


def keeper(suite: str, case: str, method: str) -> str:
    """The suite whose records hold a measurement."""
    for other in SUITES[suite].borrows:
        if any(case in block.cases and method in block.methods for block in SUITES[other].blocks):
            return other
    return suite


def plan(suites: Sequence[str], seeds: Sequence[int] | None = None) -> list[Key]:
    """Every measurement of `suites`, one seed after another. A block of one seed has only seed 0."""
    keys = (
        Key(keeper(name, case, method), case, method, seed)
        for name in suites
        for block in SUITES[name].blocks
        for seed in seeds or range(block.seeds)
        for case in block.cases
        for method in block.methods
        if seed == 0 or block.seeds > 1
    )
    return sorted(dict.fromkeys(keys), key=lambda key: key.seed)


def code_of(key: Key) -> str:
    """A digest of the code that a measurement depends on."""
    suite = SUITES[key.suite]
    # A peer's time is only comparable with the product's from the same run, so the two go stale together.
    return code_digest(*(suite.code if suite.timed else suite.peer_code.get(key.method, suite.code)))


def is_current(key: Key, values: Values) -> bool:
    return values.get("code") == code_of(key)
