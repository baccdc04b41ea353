"""Decides which trial runs next."""

from collections import deque
from pathlib import Path
from random import Random

from ..config.load import Experiment, Trial
from .retry import NO_RETRY, Retry
from .run_folder import has_ended
from .watcher import Watcher


def shuffled(experiment: Experiment) -> list[Trial]:
    """The trials in random order, so that a machine that slows down during a run does not bias one protocol."""
    return Random(experiment.seed).sample(experiment.trials, len(experiment.trials))


class Planner:
    """Plans the trials of a sweep that are missing from a run folder. A subclass can add more as trials end."""

    def __init__(self, experiment: Experiment, folder: Path | None, retry: Retry = NO_RETRY) -> None:
        again = retry.trials_in(folder) if folder else set()
        self.waiting = deque(
            trial
            for trial in shuffled(experiment)
            if not folder or trial.id in again or not has_ended(folder, trial.id)
        )
        """The trials that are known to be needed, in order. A runner takes them from the left."""

    def expected(self) -> list[Trial]:
        """The trials that have yet to start, for an estimate of the time."""
        return list(self.waiting)

    def on_end(self, trial: Trial, watcher: Watcher) -> None:
        """Called when a trial has been saved in the run folder."""
