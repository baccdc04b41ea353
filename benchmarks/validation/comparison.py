"""One quantity, as pubsublab measured it and as the reference has it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from harness import MeasurementError

from pubsublab.analysis import Run
from pubsublab.analysis.report.table_format import Number
from pubsublab.analysis.stats.intervals import difference, mean_of

AGREES, DIFFERS, UNDECIDED = "agrees", "differs", "undecided"
TOLERANCE = 0.1
"""The largest gap that counts as agreement, as a share of the reference."""


@dataclass(frozen=True)
class Comparison:
    quantity: str
    unit: str
    ours: Sequence[float]
    """A value for each repeat."""
    reference: Sequence[float]
    """A value for each repeat; or one value, if it is computed or published."""

    def __post_init__(self) -> None:
        if len(self.ours) < 2 or pd.isna([*self.ours, *self.reference]).any():
            raise MeasurementError(f"{self.quantity}: a repeat has no value, or there is only one repeat")

    @property
    def verdict(self) -> str:
        """Says whether the whole 95% interval of the gap is inside the tolerance, or outside it."""
        ours, reference = mean_of(self.ours), mean_of(self.reference)
        gap, allowed = abs(ours.value - reference.value), TOLERANCE * reference.value
        margin = difference(self.ours, self.reference).margin if len(self.reference) > 1 else ours.margin
        if gap + margin <= allowed:
            return AGREES
        return DIFFERS if gap - margin > allowed else UNDECIDED

    def as_row(self) -> dict[str, Any]:
        row: dict[str, Any] = {"quantity": self.quantity, "unit": self.unit, "repeats": len(self.ours)}
        for side, values in {"ours": self.ours, "reference": self.reference}.items():
            mean, each = mean_of(values), " ".join(f"{value:.6g}" for value in values)
            row |= {side: mean.value, f"{side}_margin": mean.margin, f"{side}_each_repeat": each}
        return row | {"verdict": self.verdict}

    def __str__(self) -> str:
        ours, reference = (Number.of(mean_of(values)) for values in (self.ours, self.reference))
        return f"{self.verdict:11}{self.quantity}: {ours} against {reference} {self.unit}"


def settings_of(run: Run, axis: str) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yields the setup of each label of an axis, and the summary's rows of its repeats."""
    for _, trials in run.summary.groupby(axis, sort=False):
        yield run.trial(trials["trial"].iloc[0])["setup"], trials


def mean_frame_bytes(run: Run, trials: pd.DataFrame, link: str) -> float:
    """The mean size of the frames on the links whose names match a pattern, with their Ethernet headers."""
    links = run.links[run.links["trial"].isin(trials["trial"]) & run.links["link"].str.fullmatch(link)]
    return links["bytes"].sum() / links["packets"].sum()
