"""Chooses the trials of a run that have ended, but should run again."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .resume import opened, unsuccessful_trials

if TYPE_CHECKING:
    from ...analysis.trial.result import TrialResult


@dataclass(frozen=True)
class Retry:
    """Which kinds of trial to run again, with the same seeds."""

    failed: bool = False
    """Those that have failed or are damaged."""
    flagged: bool = False
    """Those that were flagged because this machine was too slow or was disturbed."""

    @property
    def options(self) -> list[str]:
        """The options of `pubsublab run` that ask for this."""
        chosen = {"--retry-failed": self.failed, "--retry-flagged": self.flagged}
        return [option for option, is_chosen in chosen.items() if is_chosen]

    def includes(self, result: "TrialResult") -> bool:
        if result.status != "ok":
            return self.failed
        return self.flagged and bool(result.machine_flags)

    def trials_in(self, folder: Path) -> set[str]:
        if not self.flagged:
            # A trial's status is known without its analysis, which can take minutes.
            return unsuccessful_trials(folder) if self.failed else set()
        from ...analysis.analyse import analyse_trial

        run = opened(folder)
        return {trial for trial in run.trials if self.includes(analyse_trial(run, trial))}


NO_RETRY = Retry()
