"""What an evaluation finds, and what the gate makes of it."""

from typing import Literal

from pydantic import BaseModel

Outcome = Literal["first", "better", "worse", "inconclusive", "held"]


class Estimate(BaseModel):
    """A figure with the bounds of its interval."""

    value: float
    low: float
    high: float


class Scores(BaseModel):
    """One model on one set of rows, with 95% intervals. What the rows cannot measure spans its whole range."""

    log_loss: Estimate
    auc: Estimate
    f1: Estimate
    calibration_error: Estimate


class Gain(BaseModel):
    """How much lower the candidate's log-loss is than a rival's, as a share of the rival's.

    `low` and `high` are one-sided 90% bounds from a paired bootstrap. `allowance`, in the same unit, is the part of
    the gain that the candidate's own generators may have produced, and `unconfirmed` the part that rests on
    untrusted estimates. Neither has been taken off.
    """

    value: float
    low: float
    high: float
    allowance: float = 0.0
    unconfirmed: float = 0.0


class Judgement(BaseModel):
    """Every model on one set of rows. `rows` counts people, however many rows each has; `classes` those present."""

    rows: int
    classes: int
    candidate: Scores
    unadapted: Scores
    champion: Scores | None = None
    over_unadapted: Gain
    over_champion: Gain | None = None

    @property
    def models(self) -> dict[str, Scores]:
        """The scores by role, without the champion where there is none."""
        scores = {"candidate": self.candidate, "unadapted": self.unadapted}
        return scores | ({"champion": self.champion} if self.champion else {})


class TargetEvaluation(BaseModel):
    """One target: `estimate` on held-out source rows re-masked like it, `measured` on its own labelled rows.

    What counts is the two `combined` with what the target's own rows imply; `basis` says which weighs more. `doubts`
    are the reasons not to trust it. `label_faults` say why labels were set aside.
    """

    estimate: Judgement
    measured: Judgement | None = None
    combined: Judgement | None = None
    basis: Literal["estimate", "labels"]
    two_sample_auc: float
    invented_share: float
    doubts: list[str] = []
    label_faults: list[str] = []

    @property
    def judged(self) -> Judgement:
        return self.combined or (self.measured if self.measured and self.basis == "labels" else self.estimate)

    @property
    def estimated_auc(self) -> float:
        return self.judged.candidate.auc.value

    @property
    def estimated_auc_interval(self) -> tuple[float, float]:
        return self.judged.candidate.auc.low, self.judged.candidate.auc.high

    @property
    def trusted(self) -> bool:
        return not self.doubts


class Evaluation(BaseModel):
    """The candidate, the unadapted model and the champion, on each target and on the source's held-out rows.

    Its own two gains weigh the targets equally. `champion_fault` says why a champion could not be judged.
    `suspicions` are signs of broken input. `reservations` are weaker: they matter only if the candidate would win.
    `reseeded` says that the champion was trained on the very same rows, with another seed.
    """

    targets: dict[str, TargetEvaluation]
    source: Judgement
    over_unadapted: Gain
    over_champion: Gain | None = None
    champion_fault: str | None = None
    suspicions: list[str] = []
    reservations: list[str] = []
    reseeded: bool = False

    @property
    def estimated(self) -> bool:
        """Whether any target is judged without its labels."""
        return any(target.basis == "estimate" for target in self.targets.values())


class Decision(BaseModel):
    """Whether the candidate should become champion, and why."""

    promoted: bool
    outcome: Outcome
    reason: str
