"""What validation found in a batch."""

import re

from pydantic import BaseModel

_CAUSES_SHOWN = 3
_QUOTED = re.compile(r"""b?["'].*["']""", re.DOTALL)


class Finding(BaseModel):
    """One fault or oddity, in `count` rows. `summary` is the `message` without any of the batch's values."""

    column: str | None = None
    count: int = 0
    message: str
    summary: str = ""
    examples: list[str] = []

    def without_examples(self) -> "Finding":
        """The finding without any of the batch's values."""
        return self.model_copy(update={"message": self.summary or self.message, "examples": []})


class Verdict(BaseModel):
    """Whether a batch may be used. `cause` says why not, without naming the file."""

    accepted: bool
    rows: int
    cause: str = ""
    failures: list[Finding] = []
    warnings: list[Finding] = []

    @classmethod
    def of(cls, rows: int, failures: list[Finding], warnings: list[Finding]) -> "Verdict":
        """The verdict that follows from the findings."""
        cause = " ".join(failure.message for failure in failures[:_CAUSES_SHOWN])
        if len(failures) > _CAUSES_SHOWN:
            cause += f" {len(failures) - _CAUSES_SHOWN:,} more checks failed."
        return cls(accepted=not failures, rows=rows, cause=cause, failures=failures, warnings=warnings)

    def without_examples(self) -> "Verdict":
        """The verdict without any of the batch's values, fit to leave the machine."""
        warnings = [finding.without_examples() for finding in self.warnings]
        if self.failures:
            return self.of(self.rows, [finding.without_examples() for finding in self.failures], warnings)
        # The reader's refusals put whatever they take from the file in quotes.
        return self.model_copy(update={"cause": _QUOTED.sub("...", self.cause), "warnings": warnings})
