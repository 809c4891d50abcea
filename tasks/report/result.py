"""What a run tells whoever started it. `dagan run --json` prints it."""

from pydantic import BaseModel, Field

from dagan.tasks.cache.store import Entry
from dagan.tasks.validate.batch_log import Rejected
from dagan.tasks.validate.join import Joined
from dagan_core.evaluation.results import Outcome, TargetEvaluation


class TargetResult(BaseModel):
    """The version on one target. `basis` is `labels` where the target's own labels replace the estimate."""

    estimated_auc: float
    estimated_auc_interval: tuple[float, float]
    unadapted_auc: float
    log_loss: float
    unadapted_log_loss: float
    basis: str
    trusted: bool
    doubts: list[str]
    two_sample_auc: float
    labelled_rows: int
    unmatched_labels: int

    @classmethod
    def of(cls, target: TargetEvaluation, joined: Joined) -> "TargetResult":
        judged = target.judged
        return cls(
            estimated_auc=target.estimated_auc,
            estimated_auc_interval=target.estimated_auc_interval,
            unadapted_auc=judged.unadapted.auc.value,
            log_loss=judged.candidate.log_loss.value,
            unadapted_log_loss=judged.unadapted.log_loss.value,
            basis=target.basis,
            trusted=target.trusted,
            doubts=target.doubts,
            two_sample_auc=target.two_sample_auc,
            **joined.model_dump(),
        )


class RunResult(BaseModel):
    """`promoted` says that `version` is champion, and `repeated` that an earlier run had registered it."""

    name: str
    version: int
    promoted: bool
    outcome: Outcome
    reason: str
    repeated: bool
    report: str
    trained: list[str]
    rejected: list[Rejected]
    notes: list[str]
    targets: dict[str, TargetResult]
    mlflow_run: str
    unadapted: Entry = Field(exclude=True)

    @property
    def headline(self) -> str:
        if self.repeated:
            standing = "champion" if self.promoted else "not champion"
            return f"Version {self.version} of {self.name} was trained on these inputs before, and is {standing}."
        standing = "and held for a person to decide" if self.outcome == "held" else "but not promoted"
        standing = "and promoted to champion" if self.promoted else standing
        return f"Version {self.version} of {self.name} is registered {standing}."
