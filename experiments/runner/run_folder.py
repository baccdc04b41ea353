"""Creates a run folder, and adds each trial to it atomically."""

import fcntl
import hashlib
import json
import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from ...common.errors import DISK_FULL, InputError
from ...common.records.checksums import raw_files, write_checksums
from ...common.records.output_dir import give_to_sudo_user, new_folder
from ...common.records.run_folder import (
    EARLIER_ATTEMPTS,
    EXPERIMENT,
    FORMAT_VERSION,
    INPUTS,
    MANIFEST,
    TRIAL,
    TRIALS,
)
from ..config.load import Experiment
from .manifest import make_manifest

_UNFINISHED = ".unfinished"


def create_run(experiment: Experiment, out: Path | None) -> Path:
    folder = new_folder(out, experiment.name)
    try:
        # If two runs start at the same time in one folder, this succeeds for only one of them.
        (folder / TRIALS).mkdir()
        try:
            _describe(experiment, folder)
        except BaseException:
            for entry in folder.iterdir():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            raise
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}; choose another --out") from None
    give_to_sudo_user(folder)
    return folder


def _describe(experiment: Experiment, folder: Path) -> None:
    inputs = {
        name: _copy_input(path, folder) | {"read": [way.as_json() for way in experiment.inputs_read[name]]}
        for name, path in experiment.inputs.items()
    }
    content = {key: value for key, value in experiment.content.items() if key != "inputs"}
    if inputs:
        content["inputs"] = {name: copy["path"] for name, copy in inputs.items()}
    (folder / EXPERIMENT).write_bytes(
        text := yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode()
    )
    written = {"experiment_sha256": hashlib.sha256(text).hexdigest()}
    _write_json(folder / MANIFEST, make_manifest(experiment, inputs) | written)
    write_checksums(folder, [MANIFEST])
    _flush(folder)


def _copy_input(path: Path, folder: Path) -> dict[str, Any]:
    content = path.read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    copy = folder / INPUTS / path.name
    if copy.exists() and copy.read_bytes() != content:
        copy = copy.with_name(f"{digest[:8]}-{path.name}")
    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(content)
    return {"path": f"{INPUTS}/{copy.name}", "sha256": digest}


def copied_inputs(folder: Path) -> dict[str, Path]:
    """The run folder's copies of the input files. Trials read the copies, so the saved files are the ones used."""
    copies = json.loads((folder / MANIFEST).read_text("utf-8"))["inputs"]
    return {name: (folder / copy["path"]).absolute() for name, copy in copies.items()}


def has_ended(folder: Path, trial: str) -> bool:
    return (folder / TRIALS / trial).is_dir()


def resume_command(folder: Path, *options: str) -> str:
    return shlex.join(["pubsublab", "run", str(folder), *(options or ["--resume"])])


@contextmanager
def filling(folder: Path) -> Iterator[None]:
    """Locks the run folder against other runners, and turns an OSError into a message that says how to resume."""
    try:
        with (folder / MANIFEST).open("r+b") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another pubsublab is still running into {folder}; wait for it") from None
            yield
    except OSError as error:
        cause = "its disk is full" if error.errno in DISK_FULL else error
        raise InputError(
            f"cannot continue the run in {folder}: {cause}. The trials that had finished are kept. After you fix this, "
            f"run: {resume_command(folder)}"
        ) from None


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yields an empty temporary folder for one trial to write to."""
    path = folder / _UNFINISHED
    shutil.rmtree(path, ignore_errors=True)
    try:
        path.mkdir()
        give_to_sudo_user(path)
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def keep(staged: Path, record: dict[str, Any]) -> None:
    """Moves a trial into the run. An earlier attempt is moved aside, but only after the new one is fully saved."""
    target = staged.parent / TRIALS / record["trial"]
    earlier = staged.parent / EARLIER_ATTEMPTS / record["trial"]
    numbers = [int(path.name) for path in earlier.glob("*") if path.name.isdecimal()]
    last = max(numbers, default=0) + int(target.exists())
    _write_json(
        staged / TRIAL, {"format": FORMAT_VERSION, "attempt": _attempt(earlier, target, record)} | record
    )
    write_checksums(staged, raw_files(staged))
    give_to_sudo_user(staged)
    _flush(staged)
    if target.exists():
        earlier.mkdir(parents=True, exist_ok=True)
        give_to_sudo_user(earlier.parent)
        # A runner that is killed after this leaves the trial as not run, and --resume then runs it.
        target.rename(earlier / str(last))
    staged.rename(target)


def _attempt(earlier: Path, target: Path, record: dict[str, Any]) -> int:
    """Counts the trial's attempts, apart from those that finished and were replaced by a slower one."""
    folders = [path for path in (*earlier.glob("*"), target) if path.is_dir()]
    return 1 + sum(not _finished_at_a_lower_slowdown(folder, record) for folder in folders)


def _finished_at_a_lower_slowdown(folder: Path, record: dict[str, Any]) -> bool:
    try:
        old = json.loads((folder / TRIAL).read_bytes())
        return bool(old["status"] == "ok" and old["slowdown"] < record["slowdown"])
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _flush(folder: Path) -> None:
    """Syncs the files to disk, so that a power cut cannot leave an incomplete trial that looks complete."""
    for path in folder.rglob("*"):
        if path.is_file() and not path.is_symlink() and os.access(path, os.R_OK):
            with path.open("rb") as file:
                os.fsync(file)


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n")
