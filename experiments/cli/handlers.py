"""Implements the commands `run`, `doctor`, `calibrate` and `shell`. Each handler returns its exit status."""

import json
import os
import platform
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from rich.console import Console

from ...common.clock import AUTO
from ...common.errors import InputError
from ...common.system.requirements import COMPILER_FIX, JAVA_FIX, JVM_FIX, ZENOH_FIX
from ..config.load import Experiment, Trial, load_experiment
from ..config.overrides import parse_overrides
from ..runner import opened_run, plan
from ..runner.doctor import examine, require_machine
from ..runner.launcher import launch, open_shell
from ..runner.resume import earlier_run, unsuccessful_trials
from ..runner.retry import Retry
from ..runner.run_folder import has_ended, resume_command
from .json_output import dry_run_json, stdout_kept_clear
from .progress import RunProgress, clock_text, trial_title

_INTERRUPTED = 130


def load(source: str, assignments: list[str] | None) -> Experiment:
    return load_experiment(source, parse_overrides(assignments or []))


def dry_run(
    source: str,
    assignments: list[str] | None,
    out: Path | None,
    *,
    resume: bool,
    retry: Retry,
    as_json: bool,
) -> None:
    with stdout_kept_clear():
        experiment = load(source, assignments)
        folder = earlier_run(experiment, out) if resume else None
        planner = plan(experiment, folder, retry)
        expected = planner.expected()
    if as_json:
        print(dry_run_json(experiment, planner.waiting))
    else:
        for trial in planner.waiting:
            print(f"{trial.id}  {trial_title(trial)}")
        _say_what_was_read(experiment, sys.stdout)
        if experiment.search and planner.waiting:
            print(
                "The search chooses each further value from the results so far. Without noise, it needs up to:"
            )
        print(_size(expected))
    if folder and not retry.failed:
        _mention_unsuccessful(folder)


def _say_what_was_read(experiment: Experiment, file: TextIO) -> None:
    for name, summaries in experiment.inputs_read.items():
        for summary in summaries:
            print(summary.line(name), file=file)


def _mention_unsuccessful(folder: Path) -> None:
    if count := len(unsuccessful_trials(folder)):
        trials = "1 failed or damaged trial" if count == 1 else f"{count} failed or damaged trials"
        command = resume_command(folder, "--retry-failed")
        print(f"--resume leaves {trials}. To run such trials again: {command}", file=sys.stderr)


def _size(trials: Sequence[Trial]) -> str:
    count, seconds = len(trials), sum(trial.estimate_s for trial in trials)
    noun = "trial" if count == 1 else "trials"
    more = " or more, as slowdown is auto" if any(trial.setup.slowdown == AUTO for trial in trials) else ""
    return f"{count} {noun}, about {clock_text(seconds)}{more}"


def _install_more_and_restart(experiment: Experiment, scheduler: str | None) -> None:
    """Installs the extras that the run needs, and restarts. It acts only when started by experiments/run.py."""
    if not (script := os.environ.pop("PUBSUBLAB_PROVISION", None)):
        return
    if scheduler:
        parts = [] if find_spec("distributed") else ["--cluster"]
    else:
        problems = "\n".join(problem for setup in experiment.setups for problem in setup.missing())
        fixes = {"--java": JAVA_FIX, "--jvm": JVM_FIX, "--zenoh": ZENOH_FIX, "--compiler": COMPILER_FIX}
        parts = [part for part, fix in fixes.items() if fix in problems]
    environment = os.environ | {"PYTHON": sys.executable}
    for part in parts:
        if subprocess.call(["bash", script, part], env=environment, stdout=subprocess.DEVNULL):
            raise InputError("could not install what this run needs; see the message above")
    if parts:
        os.execv(sys.executable, sys.orig_argv)


def run(
    experiment: Experiment,
    out: Path | None,
    *,
    strict: bool,
    resume: bool,
    retry: Retry,
    scheduler: str | None,
) -> int:
    _install_more_and_restart(experiment, scheduler)
    interrupted = False
    with opened_run(experiment, out, resume=resume, scheduler=scheduler) as (runner, folder):
        planner = plan(experiment, folder, retry)
        trials, waiting = planner.expected(), {trial.id for trial in planner.waiting}
        kept = sum(has_ended(folder, trial) for trial in experiment.trial_ids if trial not in waiting)
        already = f", which has {kept} already" if kept else ""
        print(f"{experiment.name}: {_size(trials)}, into {folder}{already}", file=sys.stderr)
        _say_what_was_read(experiment, sys.stderr)
        if resume and not retry.failed:
            _mention_unsuccessful(folder)
        try:
            with RunProgress(trials, Console(stderr=True)) as progress:
                runner.run(planner, folder, progress)
        except KeyboardInterrupt:
            interrupted = True
            command = resume_command(folder, *retry.options)
            print(f"Interrupted. The finished trials are kept. To continue: {command}", file=sys.stderr)

    from ...analysis.rebuild import rebuild
    from ...analysis.report.terminal import print_results, show_analysing

    results = rebuild(folder, show_analysing)
    print_results(results)
    if interrupted:
        return _INTERRUPTED
    return int(not results.is_success(strict=strict))


def doctor() -> int:
    print(
        f"{platform.system()} {platform.release()}, {os.cpu_count()} CPUs, Python {platform.python_version()}"
    )
    findings = list(examine())
    for finding in findings:
        verdict = "ok" if not finding.problem else "MISSING" if finding.essential else "limited"
        print(f"{verdict:9}{finding.subject}{': ' if finding.problem else ''}{finding.problem}")
    return int(any(finding.problem and finding.essential for finding in findings))


def calibrate(experiment: Experiment, *, as_json: bool) -> int:
    from ...analysis.report.terminal import print_calibration

    require_machine([trial.setup.topology for trial in experiment.trials])
    networks: list[dict[str, Any]] = []
    for trial in {
        (trial.setup.topology.model_dump_json(), trial.slowdown): trial
        for trial in reversed(experiment.trials)
    }.values():
        with TemporaryDirectory() as folder:
            record = launch("calibrate", trial, Path(folder), experiment.inputs)
        links = record.get("calibration", [])
        topology = trial.setup.topology.model_dump(mode="json")
        ok = record["status"] == "ok" and all(row["ok"] for row in links)
        networks.insert(
            0,
            {
                "ok": ok,
                "cause": record.get("cause"),
                "topology": topology,
                "slowdown": trial.slowdown,
                "links": links,
            },
        )
    all_ok = all(network["ok"] for network in networks)
    if as_json:
        print(json.dumps({"ok": all_ok, "networks": networks}, indent=1))
    else:
        for number, network in enumerate(networks, start=1):
            slowed = f", at slowdown {network['slowdown']}" if network["slowdown"] > 1 else ""
            print(f"Network {number} ({network['topology']['kind']}{slowed}) {network['cause'] or ''}")
            print_calibration(network["links"])
    return int(not all_ok)


def shell(experiment: Experiment) -> int:
    trial = experiment.trials[0]
    require_machine([trial.setup.topology])
    print(f"The network of {trial_title(trial)}. Try: net; pingall; exit", flush=True)
    with TemporaryDirectory() as folder:
        return int(open_shell(trial, Path(folder), experiment.inputs) != 0)
