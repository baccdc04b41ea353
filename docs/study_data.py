"""Reads the files that a study's run has left in studies/NAME/."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from pubsublab.analysis.report.table_format import Number
from pubsublab.analysis.stats.intervals import mean_of
from pubsublab.common.metrics import METRICS
from pubsublab.common.metrics.definition import Unit
from pubsublab.experiments.config.load import Experiment, load_experiment

STUDIES = Path(__file__).with_name("studies")
SUBSCRIBERS, OVERLOAD = "workload.subscribers", "lan-1Mpps"
LOAD, BROKER, QOS = "background.rate", "workload.protocol.broker.kind", "workload.protocol.qos"


def read(study: str, name: str = "summary") -> pd.DataFrame:
    return pd.read_csv(STUDIES / study / f"{name}.csv")


@cache
def saved_experiment(study: str) -> Experiment:
    return load_experiment(str(STUDIES / study / "experiment.yaml"), {})


def is_share(metric: str) -> bool:
    return METRICS[metric].unit is Unit.SHARE


def means(trials: pd.DataFrame, metric: str, axes: Sequence[str]) -> dict[tuple[Any, ...], Number]:
    """The metric's mean and 95% interval for each combination of labels, in the order of the sweep."""
    return {
        labels: Number.of(mean_of(list(repeats[metric])), percent=is_share(metric))
        for labels, repeats in trials.groupby(list(axes), sort=False)
    }
