"""The missingness plot as a PNG, for pages that cannot hold the HTML report."""

import io

import numpy as np

from dagan.tasks.report.content import TargetReport
from dagan.tasks.report.wording import percent

_MOST_COLUMNS = 20
_LONGEST_NAME = 30
_COLOURS = ("#64748b", "#d9622b", "#2563eb")


def plot_gaps(name: str, target: TargetReport) -> bytes:
    """The most changed columns' gaps along sampled rows, in the source, the target and the augmented source."""
    # Matplotlib takes half a second to import, which only a run with artifacts should pay.
    from matplotlib.colors import ListedColormap
    from matplotlib.figure import Figure

    profile = target.profile
    names = [column.name for column in profile.ranked[:_MOST_COLUMNS]]
    height = 1.0 + 0.24 * len(names)
    figure = Figure(figsize=(10, height), dpi=100)
    maps = {"Source": profile.source_map, "Target": profile.target_map, "Augmented source": target.augmented}
    margins = {"left": 0.24, "right": 0.94, "top": 1 - 0.8 / height, "bottom": 0.2 / height, "wspace": 0.3}
    panels = figure.subplots(1, 3, gridspec_kw=margins)
    for axes, (title, gap_map), colour in zip(panels, maps.items(), _COLOURS, strict=True):
        missing = [np.repeat(np.arange(1, len(runs) + 1) % 2, runs) for runs in map(gap_map.runs.__getitem__, names)]
        palette = ListedColormap(["#eef1f5", colour])
        axes.imshow(missing, cmap=palette, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        axes.hlines(np.arange(len(names) + 1) - 0.5, -0.5, gap_map.rows - 0.5, color="white", linewidth=3)
        axes.set_title(title, loc="left", fontsize=10, color=colour, fontweight="bold")
        axes.set_axis_off()
        beside = {"transform": axes.get_yaxis_transform(), "va": "center", "fontsize": 9, "parse_math": False}
        for line, column in enumerate(names):
            axes.text(1.03, line, percent(gap_map.rates[column]), **beside)
            if axes is panels[0]:
                axes.text(-0.03, line, _label(column), ha="right", **beside)
    shown = (
        f" (the {len(names)} most changed of {len(profile.columns)} columns)" if profile.columns[len(names) :] else ""
    )
    heading = f"{_label(name)}: missing cells along sampled rows{shown}"
    figure.suptitle(heading, x=0.02, y=1 - 0.15 / height, ha="left", fontsize=11, parse_math=False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def _label(name: str) -> str:
    """Cut to fit, with a mark for each character that the font lacks, where Matplotlib would warn."""
    from matplotlib.font_manager import FontProperties, findfont, get_font

    font = get_font(findfont(FontProperties()))
    line = " ".join(name.split())
    line = line if len(line) <= _LONGEST_NAME else line[: _LONGEST_NAME - 1] + "\N{HORIZONTAL ELLIPSIS}"
    return "".join(letter if font.get_char_index(ord(letter)) else "?" for letter in line)
