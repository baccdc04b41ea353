"""Reads what other programs have measured themselves. Each function takes the folder of a trial's logs."""

import json
import re
from pathlib import Path
from statistics import fmean, median

from harness import MeasurementError

from pubsublab.analysis import Run
from pubsublab.common.records.run_folder import LOGS, TRIALS


def logs_of(run: Run, trial: str) -> Path:
    return run.path / TRIALS / trial / LOGS


def _matches(log: Path, pattern: str) -> list[list[float]]:
    if found := [list(map(float, match.groups())) for match in re.finditer(pattern, log.read_text())]:
        return found
    raise MeasurementError(f"{log} has no results")


def ping_median_ms(logs: Path) -> float:
    return median(time_ms for (time_ms,) in _matches(logs / "ping.log", r"time=([\d.]+) ms"))


def ping_loss_percent(logs: Path) -> float:
    ((sent, received),) = _matches(logs / "ping.log", r"(\d+) packets transmitted, (\d+) received")
    return 100 * (1 - received / sent)


def iperf3_mbit(logs: Path) -> float:
    """The rate that the server received, without the first and the last second."""
    seconds = json.loads((logs / "iperf3.log").read_text())["intervals"][1:-1]
    return fmean(second["sum"]["bits_per_second"] for second in seconds) / 1e6


def ddsperf_round_trip_ms(logs: Path) -> float:
    """Each second, ddsperf prints the median of half the round trip, in microseconds."""
    return 2 * median(half_us for (half_us,) in _matches(logs / "ddsperf.log", r" 50% +([\d.]+)us")) / 1e3


def _mosquitto_delays_ms(logs: Path) -> list[float]:
    """Each line has the time at which a message arrived, and the time at which publish-times.sh wrote it."""
    times = _matches(logs / "mosquitto_sub.log", r"(?m)^([\d.]+) ([\d.]+)$")
    return [1e3 * (arrived_s - written_s) for arrived_s, written_s in times]


def mosquitto_median_ms(logs: Path) -> float:
    return median(_mosquitto_delays_ms(logs))


def mosquitto_mean_ms(logs: Path) -> float:
    return fmean(_mosquitto_delays_ms(logs))
