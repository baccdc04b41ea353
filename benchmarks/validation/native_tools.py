"""The delay that pubsublab reports, beside the one that programs in C measure themselves on the same links.

The link's own delay is taken off both, because a long link would hide any difference.
"""

from collections.abc import Iterator

from pubsublab.analysis import Run
from pubsublab.common.config.units import DURATION

from .comparison import Comparison, settings_of
from .program_output import ddsperf_round_trip_ms, logs_of, mosquitto_median_ms

PAIRS = [
    ("Median DDS round trip", 2, "our-dds", "ddsperf", ddsperf_round_trip_ms),
    ("Median MQTT delay", 1, "our-mqtt", "mosquitto", mosquitto_median_ms),
]
"""Each has how often it crosses the link, the labels of our clients and the native ones, and how to read their logs."""


def compare(run: Run) -> Iterator[Comparison]:
    for quantity, crossings, our_label, native_label, read in PAIRS:
        for setup, trials in settings_of(run, "topology.trunk.delay"):
            link_ms = crossings * 1e3 * DURATION.parse(setup["topology"]["trunk"]["delay"])
            ours = trials.loc[trials["clients"] == our_label, "delay_p50_ms"] - link_ms
            native = trials.loc[trials["clients"] == native_label, "trial"]
            theirs = [read(logs_of(run, trial)) - link_ms for trial in native]
            where = f"beyond the link's {link_ms:g} ms" if link_ms else "on a LAN"
            yield Comparison(f"{quantity}, {where}", "ms", list(ours), theirs)
