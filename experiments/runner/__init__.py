"""Runs the trials that are missing from a run folder, on this machine or on a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from ...common.clock import AUTO
from ...common.errors import InputError
from ..config.load import Experiment
from .capacity import require_memory_for_analysis
from .doctor import prepare_machine
from .launcher import run_here
from .planner import Planner
from .resume import earlier_run
from .retry import NO_RETRY, Retry
from .run_folder import copied_inputs, create_run, filling, keep, staging
from .watcher import Watcher


class TrialRunner(Protocol):
    """Runs trials, and saves each one in the run folder."""

    def run(self, planner: Planner, folder: Path, watcher: Watcher) -> None: ...


class _ThisMachine:
    def run(self, planner: Planner, folder: Path, watcher: Watcher) -> None:
        inputs = copied_inputs(folder)
        while planner.waiting:
            trial = planner.waiting.popleft()
            with staging(folder) as staged:
                record = run_here(trial, staged, inputs, partial(watcher.on_step, trial))
                keep(staged, record)
            watcher.on_end(trial, record)
            planner.on_end(trial, watcher)


@contextmanager
def _ready_runner(experiment: Experiment, scheduler: str | None) -> Iterator[TrialRunner]:
    if scheduler is None:
        prepare_machine(experiment.setups)
        yield _ThisMachine()
        return
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask; install pubsublab's extra `cluster`")
    from .dask_client import connected

    with connected(scheduler, experiment) as cluster:
        yield cluster


@contextmanager
def opened_run(
    experiment: Experiment, out: Path | None, *, resume: bool = False, scheduler: str | None = None
) -> Iterator[tuple[TrialRunner, Path]]:
    """Yields a trial runner and the locked run folder. Invalid input raises InputError before anything is written."""
    earlier = earlier_run(experiment, out) if resume else None
    require_memory_for_analysis(experiment.setups)
    with _ready_runner(experiment, scheduler) as runner:
        folder = earlier or create_run(experiment, out)
        with filling(folder):
            yield runner, folder


def plan(experiment: Experiment, folder: Path | None, retry: Retry = NO_RETRY) -> Planner:
    """The planner for what is left of an experiment. `folder` is None if the run has not been started."""
    # These two are imported late, so that other runs start without waiting for pandas.
    if experiment.search:
        from .search import SearchPlanner

        return SearchPlanner(experiment, folder, retry)
    if any(setup.slowdown == AUTO for setup in experiment.setups):
        from .auto_slowdown import AutoSlowdown

        return AutoSlowdown(experiment, folder, retry)
    return Planner(experiment, folder, retry)
