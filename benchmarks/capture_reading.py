"""Times `pubsublab pcap --json` against `tshark -T fields` on the same generated capture.

Each reader runs as a process of its own, so both times include starting up. The targets are set for a
million packets; in a much smaller run, start-up is most of what is measured.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import NamedTuple

from capture_traffic import TRAFFIC, write_pcap
from harness import check_work, judge, start

from pubsublab.analysis.pcap.mqtt.syntax import Type
from pubsublab.analysis.pcap.rtps.kinds import Kind

CONTAINERS = ["pcap", "pcapng"]
LEAST_SPEED_UP = {"mqtt": 6, "rtps": 9}
MOST_MEGABYTES = 500
MOST_GROWTH = 12

KINDS = {"mqtt": Type, "rtps": Kind}
FIELDS = {
    "mqtt": ["mqtt.msgtype", "mqtt.qos", "mqtt.msgid", "mqtt.topic", "tcp.srcport", "tcp.dstport"],
    "rtps": ["rtps.sm.id", "rtps.sm.wrEntityId", "rtps.sm.seqNumber", "udp.srcport", "udp.dstport"],
}
READER = """
import json, sys, time
from pubsublab.analysis.pcap import read_capture
start = time.perf_counter()
capture = read_capture(sys.argv[1])
seconds = time.perf_counter() - start
print(json.dumps({"seconds": seconds, "rows": len(getattr(capture, sys.argv[2]))}))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Capture(NamedTuple):
    path: Path
    protocol: str
    messages: Counter[str]


def run(command: list[str], output: Path) -> Cost:
    with output.open("wb") as file:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=file)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def check_messages(who: str, found: Counter[str], capture: Capture) -> None:
    for kind in sorted({*found, *capture.messages}):
        check_work(who, f"{kind} decoded", found[kind], capture.messages[kind])


def run_our_command(capture: Capture) -> Cost:
    """The median of three."""
    costs, output = [], capture.path.with_suffix(".json")
    for _ in range(3):
        costs.append(
            run([sys.executable, "-m", "pubsublab.experiments", "pcap", str(capture.path), "--json"], output)
        )
        check_messages("pubsublab", Counter(json.loads(output.read_text())[capture.protocol]), capture)
    return sorted(costs)[1]


def seconds_without_start_up(capture: Capture) -> float:
    """The median of three."""
    seconds, output = [], capture.path.with_suffix(".json")
    for _ in range(3):
        run([sys.executable, "-c", READER, str(capture.path), capture.protocol], output)
        result = json.loads(output.read_text())
        check_work("read_capture", "Messages decoded", result["rows"], capture.messages.total())
        seconds.append(float(result["seconds"]))
    return median(seconds)


def run_tshark(capture: Capture) -> Cost:
    names = (*FIELDS[capture.protocol], "frame.time_epoch", "ip.src", "ip.dst")
    output = capture.path.with_suffix(".tsv")
    cost = run(
        ["tshark", "-n", "-r", str(capture.path), "-T", "fields", *(f"-e{name}" for name in names)], output
    )
    with output.open() as lines:
        frames = Counter(line.partition("\t")[0] for line in lines)
    found: Counter[str] = Counter()
    for numbers, count in frames.items():
        for number in filter(None, numbers.split(",")):
            found[KINDS[capture.protocol](int(number, 0)).name] += count
    check_messages("tshark", found, capture)
    return cost


def generate(folder: Path, protocol: str, packets: int) -> Capture:
    path = folder / f"{packets}.pcap"
    return Capture(path, protocol, write_pcap(path, protocol, packets))


def in_container(capture: Capture, container: str) -> Capture:
    path = capture.path.with_suffix(f".{container}")
    if path != capture.path:
        subprocess.run(["editcap", "-F", container, capture.path, path], check=True)
    return capture._replace(path=path)


def compare(capture: Capture, tenth: Capture) -> bool:
    ours, peer = run_our_command(capture), run_tshark(capture)
    reading_s, tenth_s = seconds_without_start_up(capture), seconds_without_start_up(tenth)

    print(f"{capture.protocol}, {capture.path.name}, {capture.path.stat().st_size / 1e6:.0f} MB")
    print(f"  pubsublab pcap: {ours.seconds:.2f} s, {ours.megabytes:.0f} MB")
    print(f"  tshark: {peer.seconds:.2f} s, {peer.megabytes:.0f} MB")
    print(f"  read_capture without start-up: {reading_s:.2f} s, and {tenth_s:.2f} s for a tenth")
    met = [
        judge("times tshark's speed", peer.seconds / ours.seconds, at_least=LEAST_SPEED_UP[capture.protocol]),
        judge("memory, MB", ours.megabytes, at_most=MOST_MEGABYTES),
        judge("time against a tenth's", reading_s / tenth_s, at_most=MOST_GROWTH),
    ]
    return all(met)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=1_000_000)
    parser.add_argument("--protocol", nargs="+", choices=list(TRAFFIC), default=list(TRAFFIC))
    parser.add_argument("--container", nargs="+", choices=CONTAINERS, default=CONTAINERS)
    options = parser.parse_args()
    if options.packets < 10:
        parser.error("--packets must be at least 10")
    results = []
    for protocol in options.protocol:
        with tempfile.TemporaryDirectory() as folder:
            captures = [generate(Path(folder), protocol, n) for n in (options.packets, options.packets // 10)]
            for container in options.container:
                results.append(compare(*(in_container(capture, container) for capture in captures)))
    return all(results)


start(main)
