"""Each method's log-loss on each case, as a multiple of the oracle's."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from benchmarks.cases import FRESH, INJECTED, REAL
from benchmarks.report.view import View

GROUPS = {"Injected": ("shift", INJECTED), "Real": ("shift", REAL), "Fresh": ("fresh", FRESH)}
# By method: its name in the legend, its marker and its colour.
STYLES = {
    "unadapted": ("unadapted", "x", "#555555"),
    "copied_masks": ("copied masks", "s", "#e69f00"),
    "forest_impute": ("forest imputation", "^", "#009e73"),
    "miceforest": ("miceforest", "v", "#56b4e9"),
    "gain": ("GAIN", "P", "#b0a030"),
    "dagan": ("DAGAN", "o", "#003f88"),
}
TICKS = (0.7, 1, 1.5, 2, 3, 5, 8)


def draw(view: View, path: Path) -> None:
    figure = Figure(figsize=(8.5, 8), layout="constrained")
    panels = figure.subplots(len(GROUPS), sharex=True, height_ratios=[len(cases) for _, cases in GROUPS.values()])
    for axes, (title, (suite, cases)) in zip(panels, GROUPS.items(), strict=True):
        oracles = {case: view.baseline(suite, case, "oracle", "log_loss") for case in cases}
        for method, (name, marker, colour) in STYLES.items():
            ratios = [(view.get(suite, case, method, "log_loss") / oracles[case]).mean() for case in cases]
            size, opacity = (60, 1) if method == "dagan" else (28, 0.8)
            axes.scatter(ratios, range(len(cases)), size, colour, marker=marker, label=name, alpha=opacity, zorder=2)
        axes.axvline(1, color="black", linewidth=0.8, zorder=1)
        axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
        axes.set_yticks(range(len(cases)), cases)
        axes.set_ylim(len(cases) - 0.5, -0.5)
        axes.grid(axis="y", color="#e6e6e6")
        axes.spines[["top", "right"]].set_visible(False)
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("Log-loss, as a multiple of LightGBM's with the target's labels (lower is better)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False, reverse=True)
    figure.savefig(path, dpi=110, metadata={"Software": None})
