"""The dry run, the terminal and the report say what was taken from each input file."""

import html
import json
import shutil
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Ether
from scapy.utils import wrpcap
from typer.testing import CliRunner

from pubsublab.analysis.rebuild import rebuild
from pubsublab.common.errors import InputError
from pubsublab.experiments.cli import app, handlers
from pubsublab.experiments.config.load import load_experiment
from pubsublab.experiments.runner.retry import Retry
from pubsublab.experiments.runner.run_folder import create_run

FILES = {
    "slow.csv": "time,rate\n0,4Mbit\n1,8Mbit\n",
    "fast.csv": "time,rate\n0,10Mbit\n1,20Mbit\n2,60Mbit\n",
    "room.csv": "inside,<b>outside\x1b\n21.5,3\n21.7,-2\n21.6,5\n",
    "taps.log": "2023-04-03 07:15:00 gate=1 card=7\n\nbad\n",
    "own.conf": "listener 1883\nallow_anonymous true\n",
    "peers.txt": "{server}\n",
}
SLOW, FAST = {"kind": "trace", "length_s": 2, "mean_mbit": 6}, {"length_s": 3, "mean_mbit": 30}
TWO_COLUMNS = """
topology: lan
workload: {kind: sensor, readings: {file: room.csv, column: inside}}
sweep: {workload.readings.column: [inside, "<b>outside\\e"], workload.subscribers: [1, 2]}
"""


@pytest.fixture(autouse=True)
def files(lab):
    for name, content in FILES.items():
        (lab.folder / name).write_text(content)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def dry_run(lab, content):
    return json.loads(command("run", lab.write(content), "--dry-run", "--json").stdout)


def assert_read(lab, content, expected):
    inputs = dry_run(lab, content)["inputs"]
    assert inputs.keys() == expected.keys()
    for name, facts in expected.items():
        assert {key: inputs[name][key] for key in facts} == pytest.approx(facts)
        assert inputs[name]["other_uses"] == []


def test_json_lists_the_same_trials_as_the_text(lab):
    content = "topology: lan\nworkload: sensor\nrepeats: 2\nsweep: {workload.subscribers: [1, 5]}"
    found = dry_run(lab, content)
    assert found.keys() == {"trials", "inputs"}
    assert found["inputs"] == {}
    assert [
        f"{one['id']}  subscribers = {one['labels']['workload.subscribers']}, repeat {one['repeat']}"
        for one in found["trials"]
    ] == command("run", lab.write(content), "--dry-run").stdout.splitlines()[:4]
    assert len(found["trials"]) == 4


def test_json_without_a_dry_run_starts_nothing():
    with pytest.raises(InputError, match="--json needs --dry-run"):
        command("run", "--json")


@pytest.mark.parametrize(
    "content",
    [
        "topology: {kind: cloud, wan: {down: {trace: slow.csv}, up: {trace: ./fast.csv}}}\nworkload: sensor",
        "topology: lan\nworkload: sensor\nsweep: {topology.access.trace: [slow.csv, ./fast.csv]}",
        """
        topology: {kind: lan, trunk: {rate: 1Gbit, trace: ./fast.csv}}
        workload:
          kind: pubsub
          groups:
            car: {link: {trace: slow.csv}, publish: [{topic: a, rate: 1/s}]}
            desk: {subscribe: [{topic: a}]}
        """,
        """
        topology: lan
        workload: sensor
        sweep: {topology.access.trace: [slow.csv, ./fast.csv]}
        limits: {drop_rate: 1%}
        search: {vary: workload.subscribers, from: 1, to: 8}
        """,
    ],
    ids=["directions", "sweep", "group", "search"],
)
def test_a_trace_is_described_wherever_it_is_named(lab, content):
    assert_read(lab, content, {"slow.csv": SLOW, "./fast.csv": FAST})


def test_a_search_of_how_a_file_is_read_shows_its_two_ends(lab):
    (lab.folder / "rates.csv").write_text("rate\n4Mbit\n8Mbit\n")
    content = "topology: {kind: lan, access: {trace: rates.csv}}\nworkload: sensor\nlimits: {drop_rate: 1%}\n"
    content += "search: {vary: topology.access.trace.interval, from: 1s, to: 8s}"
    first = dry_run(lab, content)["inputs"]["rates.csv"]
    assert [way["length_s"] for way in (first, *first["other_uses"])] == [2, 16]


def test_a_topology_file_gives_its_hosts(lab):
    (lab.folder / "net.py").write_text(
        "from mininet.topo import SingleSwitchTopo\ntopos = {'star': lambda: SingleSwitchTopo(3)}\n"
    )
    assert_read(lab, "topology: {kind: custom, file: net.py}\nworkload: sensor", {"net.py": {"hosts": 3}})


def test_a_replay_says_which_frames_it_leaves_out(lab):
    ether = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    frames = [ether / IP(src="192.0.2.1", dst="192.0.2.2") / UDP() / bytes(972) for _ in range(5)]
    frames.append(ether / ARP(hwsrc=ether.src, psrc="192.0.2.1", pdst="192.0.2.2"))
    for number, frame in enumerate(frames):
        frame.time = 100 + number / 2
    wrpcap(str(lab.folder / "office.pcap"), frames)
    facts = {"count": 5, "left_out": 1, "length_s": 2, "mean_pps": 2, "mean_mbit": 0.016}
    assert_read(
        lab, "topology: lan\nworkload: sensor\nbackground: {file: office.pcap}", {"office.pcap": facts}
    )


def test_the_files_of_transit(lab):
    (lab.folder / "gates.csv").write_text("gate,stop\n1,Kota\n2,Kota\n3,Senen\n")
    (lab.folder / "stops.txt").write_text("stop_id,stop_name\n1,Kota\n2,Senen\n")
    assert_read(
        lab,
        "topology: lan\nworkload: {kind: transit, log: {file: taps.log, gates: gates.csv}}",
        {"taps.log": {"count": 2, "mean_characters": 18}, "gates.csv": {"count": 3}},
    )
    assert_read(
        lab, "topology: lan\nworkload: {kind: transit, stops: stops.txt}", {"stops.txt": {"count": 2}}
    )


def test_files_without_values_give_their_use_and_size(lab):
    assert_read(
        lab,
        "topology: lan\nworkload: {kind: sensor, protocol: {broker: {kind: mosquitto, config: own.conf}}}",
        {"own.conf": {"kind": "broker configuration", "bytes": 35}},
    )
    assert_read(
        lab,
        "topology: lan\nworkload: {kind: commands, files: [own.conf], templates: [peers.txt], programs: "
        "[{host: server, run: [sleep, '1']}, {host: sub1, run: [sleep, '1']}]}",
        {"own.conf": {"kind": "file", "bytes": 35}, "peers.txt": {"kind": "template", "bytes": 9}},
    )


def test_a_file_read_in_two_ways_shows_each_once(lab):
    first = dry_run(lab, TWO_COLUMNS)["inputs"]["room.csv"]
    ways = [first, *first["other_uses"]]
    assert [(way["count"], way["min"], way["max"]) for way in ways] == [(3, 21.5, 21.7), (3, -2, 5)]
    printed = command("run", lab.write(TWO_COLUMNS), "--dry-run").stdout
    assert printed.count("Read room.csv (readings): ") == 2
    assert first["text"] in printed
    assert "\x1b" not in printed


def test_what_a_users_code_prints_stays_out_of_the_json(lab):
    (lab.folder / "loud.py").write_text(
        "import os, sys\nprint('one')\nos.write(1, b'two\\n')\nsys.__stdout__.write('three\\n')\n"
        + (Path(__file__).parents[2] / "examples/zenoh_adapter.py").read_text()
    )
    file = lab.write("topology: lan\nworkload: {kind: sensor, protocol: {kind: zenoh, file: loud.py}}")
    done = lab.call("run", file, "--dry-run", "--json")
    assert json.loads(done.stdout)["inputs"]["loud.py"]["kind"] == "adapter"
    assert done.stderr.split() == ["one", "two", "three"]


def test_a_run_says_it_before_the_first_trial(lab, monkeypatch, capsys):
    def first_trial(*_):
        raise RuntimeError(capsys.readouterr().err)

    @contextmanager
    def opened_run(*_, **__):
        yield SimpleNamespace(run=first_trial), lab.folder

    monkeypatch.setattr(handlers, "opened_run", opened_run)
    experiment = load_experiment(str(lab.write(TWO_COLUMNS)), {})
    with pytest.raises(
        RuntimeError, match=r"Read room.csv \(readings\): .*inside.*\nRead room.csv .*outside"
    ):
        handlers.run(experiment, None, strict=False, resume=False, retry=Retry(), scheduler=None)


def test_the_report_needs_only_the_manifest_and_shows_headers_as_text(lab):
    experiment = load_experiment(str(lab.write(TWO_COLUMNS)), {})
    folder = create_run(experiment, lab.folder / "run")
    (lab.folder / "room.csv").unlink()
    shutil.rmtree(folder / "inputs")
    rebuild(folder)
    page = (folder / "report.html").read_text()
    assert "read in 2 ways" in page
    assert "<b>outside" not in page
    for summary in experiment.inputs_read["room.csv"]:
        assert f"Readings: {summary.text}." in html.unescape(page)


def test_od_says_which_columns_and_times_it_took(lab, monkeypatch):
    monkeypatch.setattr("pubsublab.analysis.od.output.find_spec", lambda _: None)
    file = lab.folder / "taps.csv"
    file.write_text(
        "Taps\nCard; Gate ;Day;Time\n7;A;03/04/2023;07:15\n7;B;13/04/2023;18:00\n8;B;03/04/2023;?\n"
    )
    printed = command("od", file, "--date", "day", "--out", lab.folder / "out").stdout
    assert printed.splitlines()[0] == (
        f'Read {file} (taps): card from column "Card", stop from "Gate", time from "Day" and "Time"; '
        "2 taps of 1 card; 2023-04-03 07:15:00 to 2023-04-13 18:00:00, as written."
    )
