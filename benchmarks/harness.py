"""Runs each contender in a sandbox of its own, checks that it did its work, and judges the results.

A benchmark exits 0 if it met its targets, 1 if it missed one, and 2 if it could not make a valid measurement.
"""

import json
import os
import select
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from pubsublab.topologies.emulator.sandbox import sandbox

MET, MISSED, INVALID = 0, 1, 2
SUBSCRIBER_TIMEOUT_S = 300


class MeasurementError(Exception):
    """A contender failed, or did other work than it was given, so its figures must not be used."""


def check_work(who: str, what: str, found: float, expected: float, *, tolerance: float = 0) -> None:
    """Stops the benchmark unless `found` is within `tolerance` of `expected`. A value of NaN stops it too."""
    if not abs(found - expected) <= tolerance:
        margin = f" ± {tolerance:,.3g}" if tolerance else ""
        raise MeasurementError(
            f"{who} did not do the work it was given. {what}: {round(found, 3):,}, "
            f"expected {round(expected, 3):,}{margin}."
        )


def check_trial(who: str, row: Mapping[str, Any], deliveries: int) -> None:
    """Checks, by its row of the summary, that a trial finished and delivered everything."""
    if row["status"] != "ok":
        raise MeasurementError(f"{who} failed: {row['cause']}")
    check_work(who, "Messages delivered", row["delivered"], deliveries)


def check_first_messages(who: str, programs: Sequence["subprocess.Popen[str]"], text: str) -> None:
    """Waits until each plain subscriber has printed its first message, and checks that the message is `text`."""
    deadline, received = time.monotonic() + SUBSCRIBER_TIMEOUT_S, 0
    for program in programs:
        output = select.poll()
        output.register(program.stdout, select.POLLIN)
        if output.poll(max(0, deadline - time.monotonic()) * 1e3):
            received += program.stdout.readline() == f"{text}\n"
    check_work(who, "Subscribers that received the message", received, len(programs))
    running = sum(program.poll() is None for program in programs)
    check_work(who, "Subscribers still running", running, len(programs))


def measure(function: Callable[..., Any], *arguments: Any, slowdown: int = 1) -> Any:
    """Calls a function of the running script in a fresh sandbox, with a scratch folder first."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, sys.argv[0], json.dumps([function.__name__, folder, *arguments])]
        with sandbox(command, slowdown=slowdown, stdout=subprocess.PIPE, start_new_session=True) as box:
            said = box.communicate(timeout=900)[0]
    if box.returncode:
        raise MeasurementError(f"{function.__name__}{arguments} failed. The reason is printed above.")
    return json.loads(said.splitlines()[-1])


def held_mb() -> float:
    """The proportional set size of every process under this one."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        try:
            total += process.memory_full_info().pss
        except psutil.Error:
            continue
    return total / 1e6


@contextmanager
def watching_peak(read: Callable[[], float]) -> Iterator[list[float]]:
    """Fills the list with a reading every second."""
    done, readings = threading.Event(), [0.0]

    def watch() -> None:
        while not done.wait(1):
            readings.append(read())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield readings
    finally:
        done.set()


def start(main: Callable[[], bool]) -> None:
    """Runs `main`, which returns whether every target was met. In a sandbox, runs what `measure` asked for."""
    try:
        if os.getpid() != 1:
            sys.exit(MET if main() else MISSED)
        name, folder, *arguments = json.loads(sys.argv[1])
        print(json.dumps(getattr(sys.modules["__main__"], name)(Path(folder), *arguments)), flush=True)
        os._exit(0)
    except MeasurementError as error:
        print(f"No valid measurement: {error}", file=sys.stderr)
    except Exception:
        # Python's own exit code would look like a missed target.
        traceback.print_exc()
    sys.exit(INVALID)


def judge_against_fall(what: str, value: float, *, usual: float) -> bool:
    """Judges a ratio of speeds, which may be up to a quarter below the `usual` one."""
    return judge(what, value, at_least=round(0.75 * usual, 3))


def judge(what: str, value: float, *, at_least: float = 0, at_most: float = float("inf")) -> bool:
    met = at_least <= value <= at_most
    target = f"at least {at_least:g}" if at_least else f"at most {at_most:g}"
    print(f"  {'met' if met else 'MISSED':7}{what}: {value:.3g} ({target})", flush=True)
    return met
