"""The same programs on pubsublab's link engine, and on plain Mininet with netem on the distribution's own kernel."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from stock_kernel import run_in_guest

from pubsublab.analysis import Run
from pubsublab.common.config.units import BIT_RATE, DURATION, SHARE
from pubsublab.common.records.run_folder import INPUTS

from . import program_output as output
from .comparison import Comparison

HERE = Path(__file__).parent
GUEST_LIMIT_S = 3600
FULL_FRAME_BITS = 8 * 1514
AS_USUAL, LONGER_QUEUE, NO_OFFLOAD = "as-usual", "longer-queue", "no-offload"


class Quantity(NamedTuple):
    name: str
    unit: str
    label: str
    """The label of the trials that measure it."""
    read: Callable[[Path], float]
    mininet: str = AS_USUAL
    """The one thing that is changed in Mininet, to test whether it explains a difference."""


QUANTITIES = [
    Quantity("Median round trip of ping", "ms", "ping", output.ping_median_ms),
    Quantity("Pings lost, at 10% loss each way", "%", "ping", output.ping_loss_percent),
    Quantity("UDP received, of 10 Mbit/s", "Mbit/s", "udp", output.iperf3_mbit),
    Quantity("Median MQTT delay, at 2% loss", "ms", "mqtt", output.mosquitto_median_ms),
    Quantity("Mean MQTT delay, at 2% loss", "ms", "mqtt", output.mosquitto_mean_ms),
    Quantity("Median round trip while the queue is full", "ms", "udp", output.ping_median_ms),
    Quantity("The same, with a longer queue in Mininet", "ms", "udp", output.ping_median_ms, LONGER_QUEUE),
    Quantity("TCP received, at 1% loss", "Mbit/s", "tcp", output.iperf3_mbit),
    Quantity("The same, with offload off in Mininet", "Mbit/s", "tcp", output.iperf3_mbit, NO_OFFLOAD),
]


def guest_job(setup: dict[str, Any], mininet: str) -> dict[str, Any]:
    """A trial in the terms of plain_mininet.py. The link has TCLink's own arguments."""
    trunk, workload = setup["topology"]["trunk"], setup["workload"]
    bits_per_s = BIT_RATE.parse(trunk["rate"])
    in_flight = round(bits_per_s * DURATION.parse(trunk["delay"]) / FULL_FRAME_BITS)
    link = {
        "bw": bits_per_s / 1e6,
        "delay": trunk["delay"],
        "loss": 100 * SHARE.parse(trunk["loss"]),
        "max_queue_size": trunk["queue"] + (in_flight if mininet == LONGER_QUEUE else 0),
    }
    programs = [program | {"wait_s": DURATION.parse(program["wait"])} for program in workload["programs"]]
    drain_s = DURATION.parse(workload["drain"])
    return {"link": link, "offload": mininet != NO_OFFLOAD, "programs": programs, "drain_s": drain_s}


def job_names(run: Run, quantity: Quantity) -> dict[str, str]:
    """For each trial that measures the quantity, the name of its job in the virtual machine."""
    trials = run.summary.loc[run.summary["programs"] == quantity.label, "trial"]
    return {trial: f"{trial}-{quantity.mininet}" for trial in trials}


def run_on_plain_mininet(run: Run) -> Path:
    """Runs the run's trials once more, in a virtual machine. Returns the folder that has their logs."""
    folder = run.path.absolute().with_name(f"{run.path.name}-guest")
    folder.mkdir(exist_ok=True)
    jobs = {
        name: guest_job(run.trial(trial)["setup"], quantity.mininet)
        for quantity in QUANTITIES
        for trial, name in job_names(run, quantity).items()
        if not (folder / name).exists()
    }
    if jobs:
        shutil.copytree(run.path / INPUTS, folder, dirs_exist_ok=True)
        (folder / "jobs.json").write_text(json.dumps(jobs, indent=1))
        run_in_guest([sys.executable, HERE / "plain_mininet.py", "jobs.json"], folder, GUEST_LIMIT_S)
    return folder


def compare(run: Run) -> Iterator[Comparison]:
    guest = run_on_plain_mininet(run)
    for quantity in QUANTITIES:
        names = job_names(run, quantity)
        ours = [quantity.read(output.logs_of(run, trial)) for trial in names]
        theirs = [quantity.read(guest / name) for name in names.values()]
        yield Comparison(quantity.name, quantity.unit, ours, theirs)
