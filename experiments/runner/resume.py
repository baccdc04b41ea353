"""Finds the run to resume, and checks that its experiment has not changed."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...common.config.key_paths import leaves
from ...common.errors import InputError
from ...common.records.output_dir import RESULTS, is_free, name_stem
from ...common.records.run_folder import EXPERIMENT, MANIFEST
from ..config.load import Experiment, load_experiment
from .run_folder import resume_command

if TYPE_CHECKING:
    from ...analysis.storage.run_folder import RunFolder


def named_folder(source: str, out: Path | None, *, resume: bool) -> Path | None:
    """The run folder that the command names: `out`, or DIR in `run DIR --resume`."""
    return Path(source) if resume and not out and Path(source, MANIFEST).is_file() else out


def earlier_run(experiment: Experiment, out: Path | None) -> Path | None:
    """The run folder to resume. None if `out` is new or empty, so that one command can start or finish a run."""
    folder = out or _newest(experiment.name)
    try:
        if is_free(folder):
            return None
        change = next(_changes(experiment, folder, opened(folder).manifest), None)
    except OSError as error:
        raise InputError(f"{folder} is not a whole run folder, and cannot be resumed: {error}") from None
    if change:
        raise InputError(
            f"{folder} is a run of another experiment: {change}. Choose another --out, or finish that one with: "
            f"{resume_command(folder)}"
        )
    return folder


def unsuccessful_trials(folder: Path) -> set[str]:
    """The trials of a run that have failed or are damaged."""
    from ...analysis.analyse import open_trial
    from ...analysis.storage.damage import DamageError

    run, found = opened(folder), set()
    for trial in run.trials:
        try:
            if open_trial(run, trial)[0].status != "ok":
                found.add(trial)
        except DamageError:
            found.add(trial)
    return found


def opened(folder: Path) -> "RunFolder":
    # Imported late, so that a new run starts without waiting for pandas.
    from ...analysis.storage.run_folder import RunFolder

    return RunFolder(folder)


def _newest(name: str) -> Path:
    pattern = re.compile(rf"{name_stem(name)}-\d{{8}}-\d{{6}}(-\d+)?")
    runs = [file.parent for file in RESULTS.glob(f"*/{MANIFEST}") if pattern.fullmatch(file.parent.name)]
    if not runs:
        raise InputError(f"{RESULTS}/ has no run of {name} to resume; name its folder with --out")
    return max(runs, key=lambda run: run.name)


def _changes(now: Experiment, folder: Path, manifest: dict[str, Any]) -> Iterator[str]:
    """Yields each difference from the saved experiment. Comments, spellings and the order of keys do not count."""
    for name, copy in manifest["inputs"].items():
        for path in filter(None, [folder / copy["path"], now.inputs.get(name)]):
            if hashlib.sha256(path.read_bytes()).hexdigest() != copy["sha256"]:
                yield f"the content of {path} has changed"
    if hashlib.sha256((folder / EXPERIMENT).read_bytes()).hexdigest() != manifest.get("experiment_sha256"):
        yield f"its {EXPERIMENT} has been edited"
    then = load_experiment(str(folder / EXPERIMENT), {})
    if then.seed != now.seed:
        yield f"seed was {then.seed}, and is now {now.seed}"
    if manifest.get("search") != (now.search.record.model_dump() if now.search else None):
        yield "its search differs, or the sweep or repeats of its search"
    if set(manifest["trials"]) != set(ids := now.trial_ids):
        yield f"its sweep or repeats differ ({len(manifest['trials']):,} trials then, {len(ids):,} now)"
    if [one.model_dump(mode="json") for one in now.hypotheses] != manifest["hypotheses"]:
        yield "its hypotheses differ"
    setups = {trial.id: trial.setup for trial in then.trials}
    for trial in (trial for trial in now.trials if trial.repeat == 1):
        old, new = (dict(leaves(setup.model_dump(mode="json"))) for setup in (setups[trial.id], trial.setup))
        for keys in new | old:
            if old.get(keys) != new.get(keys):
                yield f"{'.'.join(keys)} was {old.get(keys, 'not set')}, and is now {new.get(keys, 'not set')}"
