"""Metrics of the load on the network: background traffic, and the use of a Wi-Fi channel."""

from functools import partial

from .definition import Metric, Source, Unit

_background = partial(Metric, source=Source.BACKGROUND)
_air = partial(Metric, source=Source.AIR)

METRICS = [
    _background(
        "background_pps",
        Unit.PER_SECOND,
        "Packets that all background streams together sent, as a mean until the end of the drain. "
        "`background.csv` has each stream's rate while it was sending.",
        more_is_better=True,
    ),
    _background(
        "background_mbit",
        Unit.MBIT,
        "The bit rate that all background streams together sent, as a mean until the end of the drain.",
        more_is_better=True,
    ),
    _background(
        "background_drop_rate", Unit.SHARE, "The share of the background packets that did not arrive."
    ),
    _air(
        "air_busy_share",
        Unit.SHARE,
        "The share of the time in which the Wi-Fi channel was busy. Of several channels, it is the busiest.",
    ),
    _air("air_others_share", Unit.SHARE, "The share of the time that the channel's other users took."),
    _air(
        "air_multicast_share", Unit.SHARE, "The share of the time that multicast and broadcast frames took."
    ),
    Metric(
        "handovers",
        Unit.COUNT,
        "How often Wi-Fi stations changed their access point. It is empty with one access point.",
        Source.HANDOVERS,
    ),
]
