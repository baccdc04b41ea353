"""Large samples, beside Open Robotics' 2020 ROS Middleware Evaluation Report.

The figures are means of ten runs of 15 s, from galactic/MininetResults.csv in github.com/osrf/TSC-RMW-Reports (MIT
licence). They are those of rmw_cyclonedds_cpp with PointCloud512k, without loss.
"""

from collections.abc import Iterator

import pandas as pd

from pubsublab.analysis import Run
from pubsublab.common.config.units import BIT_RATE

from .comparison import Comparison, settings_of

MEAN_DELAY_MS = {54: 99.21, 300: 15.75, 1000: 5.68}
"""By the links' rate in Mbit/s."""
SLOWEST_MBIT, LOST_PERCENT = 54, 0
SAMPLES_PER_S = 6_153_195 / 524_288
"""At the slowest rate, from the bytes received. The file's counts of samples are rounded down in each second."""


def written_per_s(deliveries: pd.DataFrame) -> float:
    written_s = deliveries["scheduled_s"] + deliveries["lag_ms"] / 1e3
    return (written_s.count() - 1) / (written_s.max() - written_s.min())


def compare(run: Run) -> Iterator[Comparison]:
    for setup, trials in settings_of(run, "topology.access.rate"):
        mbit = round(BIT_RATE.parse(setup["topology"]["access"]["rate"]) / 1e6)
        repeats, where = [run.deliveries(trial) for trial in trials["trial"]], f"at {mbit:,} Mbit/s"
        if mbit == SLOWEST_MBIT:
            written, delivered = list(map(written_per_s, repeats)), list(100 * (1 - trials["drop_rate"]))
            yield Comparison(f"Samples written, {where}", "a second", written, [SAMPLES_PER_S])
            yield Comparison(f"Samples delivered, {where}", "%", delivered, [100 - LOST_PERCENT])
        # OSRF's delay starts at the call to write, and ours when the sample was due.
        delays_ms = [(one["delay_ms"] - one["lag_ms"]).mean() for one in repeats]
        yield Comparison(f"Mean delay from the write, {where}", "ms", delays_ms, [MEAN_DELAY_MS[mbit]])
