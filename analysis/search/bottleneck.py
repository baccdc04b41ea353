"""Says what gave way in the trials that broke a search's limits. docs/search.md lists the rules in order."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...common.metrics import METRICS_BY_KEY
from ...common.metrics.definition import Metric, Unit
from ..trial.loads import BROKER, CHANNEL, WINDOW, Load
from ..trial.result import TrialResult
from ..wording import listed
from .links import GROWN, changed_link, longest_link, lossy_link, overflowing_link

MACHINE, FAILED_TRIAL, UNKNOWN = "this machine", "failed trial", "unknown"
LOAD_NOT_SENT = "background_short"

_FULL, _SURELY_FULL = 0.9, 0.95
"""Beside a flag about this machine, only the second is proof that the system had reached its own limit."""
_CROWDED = 0.4
"""A part can be full at this share: Wi-Fi pauses between small frames, and Nagle's algorithm doubles a round trip."""
_CPU_MS = 1
"""A shorter time inside a program is as likely to be this machine's work, such as passing frames on."""
_LATE_MS = 5
"""A publisher that is later than this has the flag `publisher_behind`, unless it waited for its own link."""
_BUSY_BROKER_CORES = 0.8
_COSTS = (Unit.BYTES, Unit.MB, Unit.CORES, Unit.US)
_NO_CAPTURES = ("capture_dropped", "clock_stepped")
_PARTS_OF_DELAY = {
    "waiting to be published": ("lag",),
    "in the publisher": ("publisher",),
    "in the broker": ("broker",),
    "on the network": ("to_broker", "bridge", "network", "ordering"),
    "in the subscriber": ("subscriber",),
}
_LAG, _PUBLISHER, _IN_BROKER, _NETWORK, _SUBSCRIBER = _PARTS_OF_DELAY


@dataclass(frozen=True)
class Bottleneck:
    """What gave way, and how that is known."""

    name: str
    evidence: str
    slowing_helps: bool = True
    """For a limit of this machine: whether more CPU time would move it."""

    @property
    def is_of_the_system(self) -> bool:
        """False if the value at which it gave way says nothing about the system under test."""
        return self.name not in (MACHINE, FAILED_TRIAL)


def bottleneck(failed: Sequence[TrialResult], lightest: TrialResult | None) -> Bottleneck:
    """`failed` are repeats of one value. `lightest` is the trial with the lowest value that passed."""
    if not (finished := [trial for trial in failed if trial.status == "ok"]):
        return Bottleneck(FAILED_TRIAL, f"the trial could not be run: {failed[0].cause}")
    if not (broken := [trial for trial in finished if trial.breaches]):
        return _flagged(finished[0], [LOAD_NOT_SENT])
    # One trial without a flag shows that the limits break without this machine's help.
    trial = min(broken, key=lambda one: len(one.machine_flags))
    lost_captures = [name for name in _NO_CAPTURES if name in trial.flags]
    if lost_captures and all(_is_missing(trial, metric.name) for metric in _broken(trial)):
        return _flagged(trial, lost_captures)
    flags = trial.machine_flags
    least = _SURELY_FULL if flags else _FULL
    if full := _fullest([load for load in trial.loads if load.is_exact and load.share >= least], lightest):
        return Bottleneck(full.name, full.evidence)
    if flags:
        return _flagged(trial, flags)
    return next(_other_causes(trial, lightest), Bottleneck(UNKNOWN, "nothing that is measured was full"))


def _flagged(trial: TrialResult, flags: Sequence[str]) -> Bottleneck:
    evidence = f"{trial.flags[flags[0]]} (flag {listed(flags)})"
    return Bottleneck(MACHINE, evidence, slowing_helps=flags[0] in trial.flags_slowing_may_clear)


def _fullest(loads: Sequence[Load], lightest: TrialResult | None) -> Load | None:
    """A part that is as full at every value, as under a competing TCP flow, explains no boundary."""
    # The windows of both directions have one name, so the fuller one goes last.
    before = {load.name: load.share for load in sorted(lightest.loads)} if lightest else {}
    grown = (load for load in loads if load.share >= 1.02 * before.get(load.name, 0))
    return max(grown, key=lambda load: load.share, default=None)


def _other_causes(trial: TrialResult, lightest: TrialResult | None) -> Iterator[Bottleneck]:
    """Yields possible causes, the most certain first."""
    broken = _broken(trial)
    if all(metric.unit in _COSTS for metric in broken):
        is_broker = all(metric.name.startswith("broker_") for metric in broken)
        yield Bottleneck(BROKER if is_broker else UNKNOWN, "the limit is on a cost, and nothing was full")
    if lightest and (link := changed_link(trial, lightest)):
        yield Bottleneck(link, "the search changes this link")
    link, frames = overflowing_link(trial, lightest)
    if link:
        yield Bottleneck(link, f"its queue overflowed, and dropped {frames:,} frames")
    if dropped := _metric(trial, "dropped_in_broker"):
        yield Bottleneck(BROKER, f"{dropped:,.0f} messages reached it and never left it")
    if "host_dropped" in trial.flags:
        yield _flagged(trial, ["host_dropped"])
    if _metric(trial, "drop_rate") and (link := lossy_link(trial)):
        yield Bottleneck(link, "it lost frames, and messages were dropped")
    yield from _where_delay_grew(trial, lightest)


def _where_delay_grew(trial: TrialResult, lightest: TrialResult | None) -> Iterator[Bottleneck]:
    def mean_ms(one: TrialResult | None, place: str) -> float:
        return sum(_metric(one, f"{part}_mean_ms") for part in _PARTS_OF_DELAY[place]) if one else 0

    place = max(_PARTS_OF_DELAY, key=lambda place: mean_ms(trial, place) - mean_ms(lightest, place))
    now_ms, before_ms = mean_ms(trial, place), mean_ms(lightest, place)
    if now_ms <= GROWN * before_ms:
        return
    evidence = f"a message spent {now_ms:,.1f} ms {place} on average"
    if lightest:
        evidence += f", against {before_ms:,.1f} ms at the lowest value tried"
    if place == _SUBSCRIBER or (place == _LAG and _metric(trial, "lag_p99_ms") <= _LATE_MS):
        yield Bottleneck(MACHINE, evidence)
    if place == _IN_BROKER and _metric(trial, "broker_cpu") >= _BUSY_BROKER_CORES:
        yield Bottleneck(
            BROKER, f"it used {_metric(trial, 'broker_cpu'):.1f} cores of this machine, and {evidence}"
        )
    # A slow link or a full window also holds messages back in the programs that send them.
    if link := lossy_link(trial):
        yield Bottleneck(link, f"it lost frames, and {evidence}")
    crowded = [load for load in trial.loads if load.share >= _CROWDED or not load.is_exact]
    if load := _fullest([load for load in crowded if load.is_link or place != _NETWORK], lightest):
        yield Bottleneck(load.name, f"{load.evidence}; {evidence}")
    if place != _NETWORK and now_ms - before_ms < _CPU_MS:
        yield Bottleneck(MACHINE, evidence)
    yield from _owner_of_delay(trial, place, evidence, is_by_load=lightest is not None)


def _owner_of_delay(
    trial: TrialResult, place: str, evidence: str, *, is_by_load: bool
) -> Iterator[Bottleneck]:
    """No part was near its capacity on average. If no value passed, the load may play no part at all."""
    busiest_link = next((load.name for load in trial.loads if load.is_link), "")
    if place == _IN_BROKER:
        yield Bottleneck(BROKER, evidence)
    elif place == _NETWORK or (place == _LAG and "publisher_behind" not in trial.flags):
        if link := busiest_link if is_by_load else longest_link(trial) or busiest_link:
            yield Bottleneck(link, evidence)
    elif longest_link(trial) or busiest_link == CHANNEL:
        yield Bottleneck(WINDOW, f"{evidence}, although no link was full")
    else:
        # With no delay on the links, a window waits only for this machine's CPUs.
        yield Bottleneck(MACHINE, f"{evidence}, although no link was full or has a delay")


def _broken(trial: TrialResult) -> list[Metric]:
    return [METRICS_BY_KEY[name.rpartition(":")[2]] for name in trial.breaches]


def _is_missing(trial: TrialResult, name: str) -> bool:
    value = trial.metrics.get(name)
    return value is None or math.isnan(value)


def _metric(trial: TrialResult, name: str) -> float:
    return 0 if _is_missing(trial, name) else float(trial.metrics[name])
