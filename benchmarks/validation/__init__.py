"""Each member has an experiment file, and a function that compares a run of it with an outside reference."""

from collections.abc import Callable, Iterator
from pathlib import Path

from pubsublab.analysis import Run

from . import fragments, md1_queue, native_tools, osrf, saturated_wifi, stock_mininet, tcp_timeout
from .comparison import Comparison

COMPARISONS: dict[str, Callable[[Run], Iterator[Comparison]]] = {
    "fragments": fragments.compare,
    "md1-queue": md1_queue.compare,
    "tcp-timeout": tcp_timeout.compare,
    "saturated-wifi": saturated_wifi.compare,
    "stock-mininet": stock_mininet.compare,
    "osrf": osrf.compare,
    "native-tools": native_tools.compare,
}


def experiment_file(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.yaml")
