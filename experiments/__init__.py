"""Runs experiments, from the command line or from Python (`run_experiment`).

- `cli/`: the `pubsublab` command.
- `config/`: reads and checks an experiment file, and expands its sweep into trials.
- `presets/`: ready-made experiment files.
- `runner/`: checks the machine, starts a sandbox for each trial (here or on a Dask cluster), and fills the run folder.
- `trial/`: runs inside the sandbox. It builds the network, and runs the workload and its events.
- `run.py`: a script that installs what is missing, and then runs an experiment.
"""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING

from ..common.errors import InputError

if TYPE_CHECKING:
    from ..analysis import Run

__all__ = ["InputError", "run_experiment"]


def run_experiment(
    source: str | PathLike[str] = "quickstart",
    *,
    out: str | PathLike[str] | None = None,
    overrides: Mapping[str, object] | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    retry_failed: bool = False,
    retry_flagged: bool = False,
) -> "Run":
    """Runs an experiment file or a preset, as `pubsublab run` does, and returns the finished run.

    `overrides` maps paths to values, as `--set` does. Raises InputError if the experiment or the machine cannot
    be used. A failed trial or an exceeded limit is not an error: see the summary's `status` and `over_limits`.
    `retry_failed` resumes the run, and also repeats its failed and damaged trials. `retry_flagged` does the same
    for the trials that were flagged because of this machine.
    """
    # Imported late, so that the command line starts at once.
    from pathlib import Path

    from ..analysis import Run
    from ..analysis.rebuild import rebuild
    from .config.load import load_experiment
    from .runner import opened_run, plan
    from .runner.resume import named_folder
    from .runner.retry import Retry
    from .runner.watcher import Watcher

    resume = resume or retry_failed or retry_flagged
    experiment = load_experiment(str(source), overrides or {})
    named = named_folder(str(source), None if out is None else Path(out), resume=resume)
    with opened_run(experiment, named, resume=resume, scheduler=scheduler) as (runner, folder):
        runner.run(plan(experiment, folder, Retry(retry_failed, retry_flagged)), folder, Watcher())
    return Run(rebuild(folder))
