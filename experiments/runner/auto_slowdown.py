"""Plans the trials of `slowdown: auto`. All that it knows comes from the run folder, so a run can be resumed."""

from dataclasses import replace
from pathlib import Path

from ...analysis.analyse import analyse_trial
from ...analysis.report.layout import lay_out
from ...analysis.storage.run_folder import RunFolder
from ...analysis.trial.result import TrialResult
from ...common.clock import AUTO, AUTO_FACTORS
from ..config.load import Experiment, Trial
from .planner import Planner, shuffled
from .retry import NO_RETRY, Retry
from .watcher import Watcher


class AutoSlowdown(Planner):
    """Gives one factor to each group of trials that the report compares.

    If the machine limits a trial, its group gets the next factor. That trial runs again at once, and the group's
    other finished trials run again later.
    """

    def __init__(self, experiment: Experiment, folder: Path | None, retry: Retry = NO_RETRY) -> None:
        super().__init__(experiment, folder, retry)
        self._folder = folder
        judged = [str(hypothesis.axis) for hypothesis in experiment.hypotheses]
        compared = {*judged, *lay_out(experiment.axes, judged, experiment.trials).compared}
        self._trials = {trial.id: trial for trial in shuffled(experiment) if trial.setup.slowdown == AUTO}
        self._group = {
            trial.id: tuple(label for axis, label in trial.labels.items() if axis not in compared)
            for trial in self._trials.values()
        }
        self._factor = dict.fromkeys(self._group.values(), AUTO_FACTORS[0])
        self._results: dict[str, TrialResult] = {}
        """The result of each trial that has ended, and is not waiting to run again."""
        if folder:
            waiting, opened = {trial.id for trial in self.waiting}, RunFolder(folder)
            for trial in self._trials.keys() - waiting:
                self._learn_from(opened, trial)
        self._plan_again()

    def on_end(self, trial: Trial, watcher: Watcher) -> None:
        if trial.id not in self._trials:
            return
        assert self._folder
        flags = self._learn_from(RunFolder(self._folder), trial.id)
        # On a cluster, the group's factor may have risen while this trial ran.
        if (factor := self._factor[self._group[trial.id]]) > trial.slowdown:
            self._plan_again()
            why = f"was flagged {', '.join(flags)}" if flags else "is compared with a trial that was flagged"
            watcher.on_plan(self.waiting, f"At slowdown {trial.slowdown}, {trial.id} {why}; trying {factor}.")
        elif flags:
            watcher.on_plan(
                self.waiting, f"{trial.id} is still flagged at slowdown {factor}, the most that auto tries."
            )

    def _learn_from(self, folder: RunFolder, trial: str) -> list[str]:
        """Raises the group's factor as far as this trial needs. Returns the trial's flags that slowing may clear."""
        result, group = analyse_trial(folder, trial), self._group[trial]
        if result.slowdown is None:
            # The trial is damaged, and only --retry-failed runs those again.
            return []
        self._results[trial], needed = result, result.slowdown
        if result.flags_slowing_may_clear:
            needed = next((factor for factor in AUTO_FACTORS if factor > needed), needed)
        self._factor[group] = max(self._factor[group], needed)
        return result.flags_slowing_may_clear

    def _plan_again(self) -> None:
        for trial in self._trials.values():
            result = self._results.get(trial.id)
            if result and result.slowdown and result.slowdown < self._factor[self._group[trial.id]]:
                del self._results[trial.id]
                if result.flags_slowing_may_clear:
                    self.waiting.appendleft(trial)
                else:
                    self.waiting.append(trial)
        # The runner holds this queue, so the trials get their new factors in place.
        for _ in range(len(self.waiting)):
            next_trial = self.waiting.popleft()
            if next_trial.id in self._trials:
                next_trial = replace(next_trial, slowdown=self._factor[self._group[next_trial.id]])
            self.waiting.append(next_trial)
