"""The result of one trial, as tables, plots and verdicts use it."""

from dataclasses import dataclass, field
from typing import Any

from ...common.config.limits import Limits
from ...common.records.trial_record import CalibrationResult, Machine, NetworkSettings
from ...common.text import labelled_title
from .columns import Row
from .curves import Curves
from .loads import Load

DAMAGED = "damaged"
NOT_SWEPT = "not swept"
"""In a comparison of runs, a trial's label on an axis that only other runs have."""


@dataclass(frozen=True)
class TrialResult:
    """One trial's result. The deliveries are left out, so that only one trial's are in memory at a time."""

    trial: str
    labels: dict[str, str]
    repeat: int
    status: str
    """`ok`, `failed` or `damaged`."""
    cause: str | None
    log: str | None
    calibration: list[CalibrationResult]
    setup: dict[str, Any] = field(default_factory=dict)
    machine: Machine | None = None
    attempt: int = 1
    """Above 1 if the trial was run again because it had failed, was damaged or was flagged."""
    slowdown: int | None = None
    """How many times slower than real time its clock ran; None if the trial is damaged."""

    # Only a trial whose status is `ok` has the rest.
    analysis: str = ""
    """The name of the workload's analysis."""
    network: NetworkSettings | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    flags: dict[str, str] = field(default_factory=dict)
    """The evidence for each flag that was raised."""
    flags_slowing_may_clear: list[str] = field(default_factory=list)
    """Those of the flags that a higher slowdown may clear."""
    tables: dict[str, list[Row]] = field(default_factory=dict)
    curves: Curves | None = None
    messages: int = 0
    """How many messages were expected, each counted once. It is 0 if only packets were measured."""
    if_delivered: dict[str, float] = field(default_factory=dict)
    """The metrics that would change if the unfinished messages had arrived just as the drain ran out."""
    drops_by_part: list[float] = field(default_factory=list)
    """The drop rate, split among equal parts of the schedule."""
    notes: list[str] = field(default_factory=list)
    """What a reader should know about the protocol's settings, such as how DDS vendors differ."""
    has_slowed_tcp: bool = False
    """Whether the workload used TCP on a slow clock, so that acknowledgements may have come too early."""
    loads: list[Load] = field(default_factory=list)
    """How near the busiest links, the broker and the protocol's windows came to their capacity."""

    def rows(self, table: str) -> list[Row]:
        """The trial's rows of a table such as `links`, `events` or `background`."""
        return self.tables.get(table, [])

    @property
    def machine_flags(self) -> list[str]:
        """The flags that say that this machine was too slow or was disturbed."""
        # A signal that stops a process also raises `cpu_stolen`, and slowing does not help with that.
        return [name for name in self.flags if name in (*self.flags_slowing_may_clear, "cpu_stolen")]

    @property
    def breaches(self) -> dict[str, str]:
        """The limits that a finished trial exceeded, each with an explanation."""
        limits = Limits.model_validate(self.setup.get("limits") or {})
        return dict(limits.breaches(self.metrics, self.rows("topics"))) if self.status == "ok" else {}

    @property
    def title(self) -> str:
        return labelled_title(
            {axis: label for axis, label in self.labels.items() if label != NOT_SWEPT}, self.repeat
        )
