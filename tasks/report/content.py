"""Everything that a run's report shows."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from dagan.expectations.verdict import Verdict
from dagan_core.evaluation.results import Decision, Evaluation
from dagan_core.profile.results import MissingnessMap, ShiftProfile


class BatchReport(BaseModel):
    """One file of a target, accepted or not."""

    target: str
    file: str
    verdict: Verdict


class TargetReport(BaseModel):
    """One target. `augmented` maps its augmented rows; `curves` hold (step, value) pairs of generator training."""

    profile: ShiftProfile
    augmented: MissingnessMap
    curves: dict[str, list[tuple[int, float]]] = {}
    kept_step: int | None = None


class RunReport(BaseModel):
    """One run. `champion` is the version that was compared with; `details` are shown as they are, at the foot.

    `standing` is set where an earlier run or a person has settled the version's place.
    """

    name: str
    label: str
    created: datetime
    version: int | None = None
    champion: int | None = None
    decision: Decision
    evaluation: Evaluation
    targets: dict[str, TargetReport]
    batches: list[BatchReport] = []
    ignored: dict[str, str] = {}
    source_rows: int
    unlabelled_rows: int = 0
    repeated_rows: int = 0
    unadapted_share: float = 0.0
    details: dict[str, str] = {}
    notes: list[str] = []
    standing: Literal["champion", "withdrawn"] | None = None

    @property
    def rejected(self) -> list[BatchReport]:
        return [batch for batch in self.batches if not batch.verdict.accepted]

    @property
    def warned(self) -> list[BatchReport]:
        return [batch for batch in self.batches if batch.verdict.accepted and batch.verdict.warnings]

    def without_examples(self) -> "RunReport":
        """The same report with none of the user's cells in it, for a server that others can read."""
        batches = [batch.model_copy(update={"verdict": batch.verdict.without_examples()}) for batch in self.batches]
        return self.model_copy(update={"batches": batches})
