"""What verification found."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from symbols.core.errors import Error


@dataclass(frozen=True)
class Comparison:
    """One tensor that both sides have. An error is the largest difference, over the value's size plus a typical one."""

    node: str
    operator: str
    tensor: str
    own_error: float
    """With the engine given the inputs that onnxruntime gave the node: what this node adds."""
    total_error: float
    """With each side left to itself from the model's inputs on."""


@dataclass
class Report:
    """True if the file is right."""

    problem: str | None = None
    """What is wrong, in words."""
    first_divergence: str | None = None
    """The name of the first node that differs, where one does."""
    max_error: float = 0.0
    """Of the outputs; NaN if the graph samples."""
    max_node_error: float = 0.0
    """Of any one node, on the same inputs."""
    tensors_compared: int = 0
    input_shapes: list[dict[str, tuple[int, ...]]] = field(default_factory=list)
    """Of each run."""
    notes: list[str] = field(default_factory=list)
    """What could not be compared, and differences that are no fault."""
    trace: list[Comparison] = field(default_factory=list)
    """After a failure, each tensor from the first that differs on."""

    @property
    def ok(self) -> bool:
        return self.problem is None

    def __bool__(self) -> bool:
        return self.ok

    @property
    def verdict(self) -> str:
        if not self.ok:
            return f"verification failed: {self.problem}"
        outputs = "" if math.isnan(self.max_error) else f", {self.max_error:.1e} at the outputs"
        compared = f"{self.tensors_compared:,} tensors compared" + "; see the notes" * bool(self.notes)
        return f"verified: largest error {self.max_node_error:.1e} at any one node{outputs} ({compared})"

    def __str__(self) -> str:
        return "\n".join([self.verdict, *self.notes])

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


class VerificationError(Error):
    """An export did not compute what its source does, and was not kept."""

    def __init__(self, report: Report) -> None:
        super().__init__(str(report))
        self.report = report
