"""The samples that saturated 802.11a stations deliver, beside Bianchi's model. Times are in microseconds."""

import math
from collections.abc import Iterator

from bianchi import SIFS, SLOT, successes_per_s

from pubsublab.analysis import Run
from pubsublab.common.config.units import BIT_RATE, DURATION

from .comparison import Comparison, mean_frame_bytes, settings_of

DIFS, PREAMBLE, SYMBOL = SIFS + 2 * SLOT, 20, 4
SERVICE_AND_TAIL_BITS, ACK_BYTES = 22, 14
EXTRA_BYTES = 24 + 8 + 4 - 14
"""A frame on the air has a MAC header, LLC and a checksum, but no Ethernet header."""
FILLING_S = 2
"""The time that the stations' queues get to fill."""


def time_on_air(frame_bytes: float, rate_mbit: float) -> float:
    return PREAMBLE + SYMBOL * math.ceil((SERVICE_AND_TAIL_BITS + 8 * frame_bytes) / (SYMBOL * rate_mbit))


def frames_per_s(stations: int, ethernet_bytes: float, rate_mbit: float) -> float:
    """Basic access, with the times of the paper's equation 14. Acknowledgements use at most 24 Mbit/s."""
    collision = time_on_air(ethernet_bytes + EXTRA_BYTES, rate_mbit) + DIFS
    return successes_per_s(stations, collision + SIFS + time_on_air(ACK_BYTES, min(rate_mbit, 24)), collision)


def arrivals_per_s(run: Run, trial: str, duration_s: float) -> float:
    deliveries = run.deliveries(trial)
    arrived_s = deliveries["scheduled_s"] + deliveries["delay_ms"] / 1e3
    return arrived_s.between(FILLING_S, duration_s).sum() / (duration_s - FILLING_S)


def compare(run: Run) -> Iterator[Comparison]:
    for setup, trials in settings_of(run, "stations"):
        workload, rate_mbit = setup["workload"], BIT_RATE.parse(setup["topology"]["station"]["rate"]) / 1e6
        stations = workload["groups"]["writer"]["count"]
        ours = [arrivals_per_s(run, trial, DURATION.parse(workload["duration"])) for trial in trials["trial"]]
        expected = frames_per_s(stations, mean_frame_bytes(run, trials, r"writer\d+>ap"), rate_mbit)
        quantity = f"Samples delivered, from {stations} stations at {rate_mbit:g} Mbit/s"
        yield Comparison(quantity, "a second", ours, [expected])
