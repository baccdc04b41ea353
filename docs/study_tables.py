"""The tables of the studies, in Markdown."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import pandas as pd
from study_data import means, read

SUBSCRIBERS, OVERLOAD = "workload.subscribers", "lan-1Mpps"
HEADINGS = {
    "network": "Network",
    SUBSCRIBERS: "Subscribers",
    "protocol": "Protocol",
    "on_time_rate": "On time",
    "drop_rate": "Dropped",
    "delay_p50_ms": "Median delay, ms",
}


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def by_label(trials: pd.DataFrame, metric: str, rows: Sequence[str], columns: str) -> str:
    """One metric, with a column for each label of an axis."""
    cells, labels = means(trials, metric, [*rows, columns]), trials[columns].unique()
    settings = dict.fromkeys(key[:-1] for key in cells)
    body = ([*setting, *(cells[(*setting, label)] for label in labels)] for setting in settings)
    return markdown([*(HEADINGS[axis] for axis in rows), *labels], body)


def by_metric(trials: pd.DataFrame, metrics: Sequence[str], rows: Sequence[str]) -> str:
    """A column for each metric."""
    columns = [means(trials, metric, rows) for metric in metrics]
    body = ([*setting, *(column[setting] for column in columns)] for setting in columns[0])
    return markdown([HEADINGS[name] for name in (*rows, *metrics)], body)


def delays_without_overload(metric: str) -> str:
    trials = read("mqtt-vs-dds")
    return by_label(trials[trials["network"] != OVERLOAD], metric, ["network", SUBSCRIBERS], "protocol")


def overload() -> str:
    trials, metrics = read("mqtt-vs-dds"), ["on_time_rate", "drop_rate", "delay_p50_ms"]
    return by_metric(trials[trials["network"] == OVERLOAD], metrics, [SUBSCRIBERS, "protocol"])


def mqtt_vs_dds_verdicts() -> str:
    verdicts = read("mqtt-vs-dds", "verdicts")
    settings = verdicts.groupby(["network", SUBSCRIBERS], sort=False)
    header = [HEADINGS["network"], HEADINGS[SUBSCRIBERS], *verdicts["hypothesis"].unique()]
    return markdown(header, ([*setting, *own["verdict"]] for setting, own in settings))


TABLES: Mapping[str, Callable[[], str]] = {
    "mqtt-vs-dds-verdicts": mqtt_vs_dds_verdicts,
    "mqtt-vs-dds-delay": lambda: delays_without_overload("delay_p50_ms"),
    "mqtt-vs-dds-wire-delay": lambda: delays_without_overload("wire_p50_ms"),
    "mqtt-vs-dds-overload": overload,
}
