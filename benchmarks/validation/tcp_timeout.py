"""When Linux sends a lone TCP segment again, by the rules of its TCP.

On a steady path, Linux's timeout is the round trip plus 200 ms. One timeout after the segment comes a tail loss probe
(RFC 8985), which starts the timer anew. From then on each timeout doubles (RFC 6298). So the tries come after 1, 2, 4,
8... first timeouts.
"""

from collections.abc import Iterator

from pubsublab.analysis import Run
from pubsublab.common.config.units import DURATION

from .comparison import Comparison, settings_of

LEAST_TIMEOUT_S = 0.2


def delay_s(one_way_s: float, outage_left_s: float) -> float:
    """The delay of a segment that is sent this long before an outage ends."""
    next_try_s = 2 * one_way_s + LEAST_TIMEOUT_S
    while next_try_s < outage_left_s:
        next_try_s *= 2
    return next_try_s + one_way_s


def compare(run: Run) -> Iterator[Comparison]:
    for setup, trials in settings_of(run, "events.duration"):
        (outage,) = setup["events"]
        second = [run.deliveries(trial).iloc[1] for trial in trials["trial"]]
        left_s = DURATION.parse(outage["at"]) + DURATION.parse(outage["duration"]) - second[0]["scheduled_s"]
        expected_s = delay_s(DURATION.parse(setup["topology"]["trunk"]["delay"]), left_s)
        quantity = f"Delay of a message sent {left_s:.1f} s before an outage ends"
        yield Comparison(quantity, "ms", [message["delay_ms"] for message in second], [1e3 * expected_s])
