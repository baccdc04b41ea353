"""Plans the trials of a search. All that it knows comes from the run folder, so a search can be resumed."""

from collections import deque
from dataclasses import replace
from pathlib import Path
from random import Random

from ...analysis.analyse import analyse_trial
from ...analysis.search.boundaries import Boundary, find_boundaries
from ...analysis.storage.run_folder import RunFolder
from ...analysis.trial.result import TrialResult
from ...common.clock import AUTO, AUTO_FACTORS
from ..config.load import Experiment, Trial
from .planner import Planner
from .retry import NO_RETRY, Retry
from .watcher import Watcher


class SearchPlanner(Planner):
    """Each setting of the sweep waits for its own last result, so the settings take turns, or share a cluster."""

    def __init__(self, experiment: Experiment, folder: Path | None, retry: Retry = NO_RETRY) -> None:
        assert experiment.search
        self._experiment, self._search, self._folder = experiment, experiment.search.record, folder
        self._results: dict[str, TrialResult] = {}
        self._handed_out: dict[str, Trial] = {}
        """The trials that are waiting or running."""
        self.waiting = deque()
        if folder:
            opened = RunFolder(folder)
            self._results = {trial: analyse_trial(opened, trial) for trial in opened.trials}
        for result in list(self._results.values()):
            if retry.includes(result):
                self._add(result.labels, result.repeat, result.slowdown or 1)
        boundaries = self._boundaries()
        for boundary in Random(experiment.seed).sample(boundaries, len(boundaries)):
            self._plan(boundary)

    def expected(self) -> list[Trial]:
        """The trials to come are not known yet, so a waiting trial stands in for the rest of its setting."""
        trials = list(self.waiting)
        for boundary in self._boundaries():
            if own := self._handed_out_in(boundary):
                trials += own[-1:] * max(0, boundary.bisection.trials_left() - len(own))
        return trials

    def on_end(self, trial: Trial, watcher: Watcher) -> None:
        assert self._folder
        result = self._results[trial.id] = analyse_trial(RunFolder(self._folder), trial.id)
        del self._handed_out[trial.id]
        (boundary,) = (one for one in self._boundaries() if one.setting == self._setting(trial))
        self._plan(boundary)
        if trial.id in self._handed_out:
            factor = self._handed_out[trial.id].slowdown
            what = f"was flagged {', '.join(result.flags_slowing_may_clear)}; trying slowdown {factor}"
        elif boundary.has_passed(result):
            what = "kept the limits"
        elif result.breaches:
            what = f"broke a limit: {next(iter(result.breaches.values()))}"
        else:
            what = "did not get its whole background load" if result.status == "ok" else "failed"
        watcher.on_plan(self.expected(), f"  It {what}.")

    def _plan(self, boundary: Boundary) -> None:
        for own in boundary.trials.values():
            for result in own:
                if result.trial not in self._handed_out and (factor := _next_factor(result, boundary)):
                    self._add(result.labels, result.repeat, factor)
        if self._handed_out_in(boundary):
            return
        setting = dict(zip(self._experiment.axes[:-1], boundary.setting, strict=True))
        for place, count in boundary.bisection.to_try().items():
            labels = setting | {self._search.axis: boundary.labels[place]}
            # A damaged trial has ended too. Only --retry-failed runs it again.
            ended = {result.repeat for result in self._results.values() if result.labels == labels}
            for repeat in sorted(set(range(1, count + 1)) - ended):
                self._add(labels, repeat, self._factor_so_far(boundary, place))

    def _add(self, labels: dict[str, str], repeat: int, auto_factor: int) -> None:
        trial = self._experiment.searched_trial(labels, repeat)
        if trial.setup.slowdown == AUTO:
            trial = replace(trial, slowdown=auto_factor)
        self._results.pop(trial.id, None)
        self._handed_out[trial.id] = trial
        self.waiting.append(trial)

    def _factor_so_far(self, boundary: Boundary, place: int) -> int:
        """The highest slowdown that this value or a lower one has needed."""
        lower = (result for label in boundary.labels[: place + 1] for result in boundary.at(label))
        return max((result.slowdown or 1 for result in lower), default=1)

    def _boundaries(self) -> list[Boundary]:
        return find_boundaries(self._search, self._experiment.axes, list(self._results.values()))

    def _handed_out_in(self, boundary: Boundary) -> list[Trial]:
        return [trial for trial in self._handed_out.values() if self._setting(trial) == boundary.setting]

    def _setting(self, trial: Trial) -> tuple[str, ...]:
        return tuple(trial.labels[axis] for axis in self._experiment.axes[:-1])


def _next_factor(result: TrialResult, boundary: Boundary) -> int | None:
    """The slowdown at which `auto` runs a trial again. A trial that overloads the system itself needs none."""
    if result.setup.get("slowdown") != AUTO or not result.flags_slowing_may_clear:
        return None
    if result.breaches and boundary.bottleneck_of([result]).is_of_the_system:
        return None
    return next((factor for factor in AUTO_FACTORS if factor > (result.slowdown or 1)), None)
