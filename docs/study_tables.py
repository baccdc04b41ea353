"""The tables of the studies, in Markdown."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
from study_data import BROKER, LOAD, OVERLOAD, QOS, SUBSCRIBERS, is_share, means, read, saved_experiment

from pubsublab.analysis.report.table_format import Number
from pubsublab.analysis.stats.intervals import Estimate
from pubsublab.analysis.stats.subjects import ON_TIME

HEADINGS = {
    "network": "Network",
    SUBSCRIBERS: "Subscribers",
    "protocol": "Protocol",
    BROKER: "Broker",
    QOS: "QoS",
    "on_time_rate": "On time",
    "drop_rate": "Dropped",
    "delay_p50_ms": "Median delay, ms",
    "broker_cpu": "Broker's CPU, cores",
    "broker_memory_mb": "Broker's memory, MB",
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


def claim(study: str, name: str) -> str:
    """The two labels of a hypothesis, with the one that it claims to be better first."""
    (stated,) = (one for one in saved_experiment(study).hypotheses if one.name == name)
    better, worse = (stated.than, stated.lower) if stated.column == ON_TIME else (stated.lower, stated.than)
    return f"`{better}` against `{worse}`"


def finding(verdict: Mapping[str, Any]) -> str:
    """A row of verdicts.csv: the verdict, and the advantage in percentage points or in milliseconds."""
    word = "**supported**" if verdict["verdict"] == "supported" else verdict["verdict"]
    value, margin = verdict["difference"], verdict["difference_high"] - verdict["difference"]
    # The margin is rounded up, as in the other tables.
    if is_share(verdict["metric"]):
        return f"{word}: {round(100 * value, 1) or 0:.1f} ± {math.ceil(1000 * margin) / 10:.1f}"
    return f"{word}: {value:.2f} ± {math.ceil(100 * margin) / 100:.2f} ms"


def causes_verdicts() -> str:
    verdicts = read("causes", "verdicts")
    by_name = verdicts.groupby("hypothesis", sort=False)
    body = ([name, claim("causes", name), *map(finding, own.to_dict("records"))] for name, own in by_name)
    return markdown(["", "Compares", *verdicts[LOAD].unique()], body)


def causes_follow_up() -> str:
    """Each verdict of the follow-up, beside the one that it repeats."""
    first = read("causes", "verdicts").set_index(["hypothesis", LOAD])

    def cells(verdict: Mapping[str, Any]) -> list[str]:
        name, load = verdict["hypothesis"].split(" at ")
        return [name, claim("causes", name), load, finding(first.loc[(name, load)]), finding(verdict)]

    second = read("causes-follow-up", "verdicts").to_dict("records")
    return markdown(
        ["", "Compares", "Load", "First run, 5 repeats", "Follow-up, 15 repeats"], map(cells, second)
    )


def brokers() -> str:
    return by_metric(read("brokers"), ["delay_p50_ms", "broker_cpu", "broker_memory_mb"], [BROKER, QOS])


def capacity() -> str:
    body = (
        [found.qos, f"{found.highest_passed:g}", f"{found.lowest_failed:g}", f"`{found.limited_by}`"]
        for found in read("capacity", "search").itertuples()
    )
    return markdown(["Setting", "Most devices that passed", "Fewest that failed", "What gave way"], body)


def validation(experiment: str) -> str:
    def measured(row: Mapping[str, Any], side: str) -> Number:
        margin = row[f"{side}_margin"]
        return Number.of(Estimate(row[side], None if math.isnan(margin) else margin))

    def cells(row: Mapping[str, Any]) -> list[object]:
        verdict = "**differs**" if row["verdict"] == "differs" else row["verdict"]
        return [row["quantity"], row["unit"], measured(row, "ours"), measured(row, "reference"), verdict]

    results = read("validation", "validation")
    own = results[results["experiment"] == experiment].to_dict("records")
    return markdown(["", "Unit", "pubsublab", "Reference", "Verdict"], map(cells, own))


TABLES: Mapping[str, Callable[[], str]] = {
    "mqtt-vs-dds-verdicts": mqtt_vs_dds_verdicts,
    "mqtt-vs-dds-delay": lambda: delays_without_overload("delay_p50_ms"),
    "mqtt-vs-dds-wire-delay": lambda: delays_without_overload("wire_p50_ms"),
    "mqtt-vs-dds-overload": overload,
    "causes-on-time": lambda: by_label(read("causes"), "on_time_rate", ["protocol"], LOAD),
    "causes-verdicts": causes_verdicts,
    "causes-follow-up": causes_follow_up,
    "brokers": brokers,
    "capacity": capacity,
    **{
        f"validation-{experiment}": partial(validation, experiment)
        for experiment in read("validation", "validation")["experiment"]
    },
}
