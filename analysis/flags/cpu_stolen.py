"""The flag `cpu_stolen`."""

import pandas as pd

from ...common.records.trial_record import FinishedTrial
from ..trial.cpu_use import phases, uncertainty
from .definition import Flag

_STOLEN = 0.05
_MOST_NAMED = 5


def check(record: FinishedTrial, _: pd.DataFrame) -> str:
    evidence = [
        f"the host of this virtual machine withheld its CPUs for {cpu.stolen:.0%} of the time{when}"
        for when, cpu in phases(record.observed)
        if cpu.stolen - uncertainty(cpu) > _STOLEN
    ][:1]
    if stopped := sorted({name for _, cpu in phases(record.observed) for name in cpu.stopped}):
        more = f" and {len(stopped) - _MOST_NAMED} more" if len(stopped) > _MOST_NAMED else ""
        evidence.append(f"a signal stopped {', '.join(stopped[:_MOST_NAMED])}{more} for a time")
    return "; ".join(evidence)


FLAG = Flag(
    "cpu_stolen",
    meaning=(
        "The host of a virtual machine withheld its CPUs for over 5% of the time (not every hypervisor "
        "reports this). Or a signal such as SIGSTOP stopped one of the trial's processes."
    ),
    affects="Delays, especially the high percentiles, and drops at full buffers.",
    remedy="Run such trials again with `--retry-flagged`. Or use a quieter host, or set `slowdown: auto`.",
    check=check,
    slowing_helps=lambda record, _: not any(cpu.stopped for _, cpu in phases(record.observed)),
    summary="Something outside the trial paused its programs.",
)
