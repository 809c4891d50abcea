"""What an imputation run reports."""

from pydantic import BaseModel


class ColumnQuality(BaseModel):
    """A row of `Imputer.quality_`. A column with too few held-out cells has no figures."""

    type: str
    cells: int
    metric: str
    verdict: str
    models: str
    error: float | None = None
    baseline_error: float | None = None
    gain: float | None = None
    precision: float | None = None
    coverage: float | None = None


class Quality(BaseModel):
    columns: dict[str, ColumnQuality]


class FilledColumn(BaseModel):
    """A column with gaps. One that has no model has no `quality`."""

    gaps: int
    filled: int
    label_shift: bool
    quality: ColumnQuality | None


class Imputed(BaseModel):
    """What was written. `version` is None where nothing was registered; `promoted` says whether it is champion."""

    out: str
    rows: int
    columns: dict[str, FilledColumn]
    notes: list[str]
    draws: int = 0
    name: str | None = None
    version: int | None = None
    promoted: bool | None = None
    reason: str | None = None

    @property
    def headline(self) -> str:
        gaps, filled = (sum(getattr(each, count) for each in self.columns.values()) for count in ("gaps", "filled"))
        times = f" in each of {self.draws:,} draws" if self.draws else ""
        return f"Filled {filled:,} of {gaps:,} gaps in {self.rows:,} rows{times}, and wrote them to {self.out}"

    @property
    def standing(self) -> str:
        """What became of a registered imputer."""
        alias = "is champion" if self.promoted else "is not champion"
        return f"The imputer is registered as models:/{self.name}/{self.version}, and {alias}. {self.reason}"

    def as_table(self) -> tuple[list[str], list[list[str]]]:
        """Headers and rows, for people."""
        rows = []
        for name, column in self.columns.items():
            quality, errors = column.quality, ["", ""]
            if quality and quality.error is not None:
                form = "{:.1%} wrong" if quality.metric == "share wrong" else quality.metric + " {:,.4g}"
                errors = [form.format(quality.error), form.format(quality.baseline_error)]
            verdict = (quality.verdict if quality else "not filled") + "; its classes have shifted" * column.label_shift
            if quality and quality.precision is not None and column.filled < column.gaps:
                verdict += f"; {quality.precision:.1%} right where it fills"
            rows.append([name, f"{column.gaps:,}", f"{column.filled:,}", *errors, verdict])
        return ["Column", "Gaps", "Filled", "Held-out error", "By the mean or mode", "Verdict"], rows
