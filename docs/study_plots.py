"""The plots of the studies. Each is saved beside its data."""

from collections.abc import Callable, Mapping, Sequence

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from study_data import LOAD, OVERLOAD, STUDIES, SUBSCRIBERS, means, read

from pubsublab.analysis.report.plots.strokes import fully_marked, strokes


def draw_means(axes: Axes, trials: pd.DataFrame, metric: str, across: str, protocols: Sequence[str]) -> None:
    """A curve for each protocol, with 95% intervals. The labels of the axis `across` are spaced evenly."""
    cells, labels = means(trials, metric, ["protocol", across]), trials[across].unique()
    for protocol, stroke in strokes(protocols).items():
        points = [cells[protocol, label] for label in labels]
        axes.plot([point.value for point in points], label=protocol, **fully_marked(stroke))
        lows, highs = zip(*(point.interval for point in points), strict=True)
        axes.vlines(range(len(labels)), lows, highs, color=stroke["color"], linewidth=1)
    axes.set_xticks(range(len(labels)), labels)
    axes.set_ylim(bottom=0)
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def mqtt_vs_dds() -> Figure:
    trials, figure = read("mqtt-vs-dds"), Figure(figsize=(10, 3.4), layout="constrained")
    panels = [
        ("Quiet LAN: to the interface", "lan-100pps", "wire_p50_ms", "Median wire delay, ms"),
        ("Quiet LAN: to the subscriber's code", "lan-100pps", "delay_p50_ms", "Median delay, ms"),
        ("Overloaded LAN", OVERLOAD, "on_time_rate", "Delivered within 100 ms, %"),
    ]
    wire, code, overloaded = all_axes = figure.subplots(1, 3)
    for axes, (title, network, metric, quantity) in zip(all_axes, panels, strict=True):
        own = trials[trials["network"] == network]
        draw_means(axes, own, metric, SUBSCRIBERS, trials["protocol"].unique())
        axes.set(title=title, xlabel="Subscribers", ylabel=quantity)
    wire.set_ylim(code.get_ylim())
    overloaded.set_ylim(0, 100)
    wire.legend(frameon=False)
    return figure


def causes() -> Figure:
    trials, figure = read("causes"), Figure(figsize=(10, 3.6), layout="constrained")
    panels = {
        "Broker and transport (Zenoh)": ["tcp", "tcp-broker", "tcp-far-broker", "udp", "udp-broker"],
        "Repairs (DDS)": ["best-effort", "reliable", "reliable-fast"],
        "Multicast (DDS)": ["best-effort", "reliable", "best-effort-multicast", "reliable-multicast"],
    }
    all_axes = figure.subplots(1, len(panels), sharey=True)
    for axes, (title, protocols) in zip(all_axes, panels.items(), strict=True):
        draw_means(axes, trials, "on_time_rate", LOAD, protocols)
        axes.set(title=title, xlabel="Background load", ylim=(0, 104))
        axes.legend(frameon=False, loc="lower left")
    all_axes[0].set_ylabel("Delivered within 100 ms, %")
    return figure


def save(figure: Figure, study: str) -> None:
    """The same data gives the same file."""
    with mpl.rc_context({"svg.hashsalt": study, "svg.fonttype": "none"}):
        figure.savefig(STUDIES / study / "plot.svg", metadata={"Date": None, "Creator": None})


PLOTS: Mapping[str, Callable[[], Figure]] = {"mqtt-vs-dds": mqtt_vs_dds, "causes": causes}
