"""The mean time in an M/D/1 queue, by the Pollaczek-Khinchine formula."""

from collections.abc import Iterator

from pubsublab.analysis import Run
from pubsublab.common.config.units import BIT_RATE, FREQUENCY

from .comparison import Comparison, mean_frame_bytes, settings_of


def mean_time(service: float, load: float) -> float:
    """The wait and the service together, in the unit of `service`."""
    return service + service * load / (2 * (1 - load))


def compare(run: Run) -> Iterator[Comparison]:
    for setup, trials in settings_of(run, "load"):
        (stream,) = setup["workload"]["groups"]["source"]["publish"]
        bits_per_s = BIT_RATE.parse(setup["topology"]["trunk"]["rate"])
        service_s = 8 * mean_frame_bytes(run, trials, "s1>s2") / bits_per_s
        load = FREQUENCY.parse(stream["rate"]) * service_s
        quantity = f"Mean time on the network, at {load:.0%} load"
        yield Comparison(quantity, "ms", list(trials["network_mean_ms"]), [1e3 * mean_time(service_s, load)])
