import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from lab import checked_run, experiment, open_in_browser
from typer.testing import CliRunner

from pubsublab.analysis import InputError, load_run
from pubsublab.experiments import run_experiment
from pubsublab.experiments.cli import app, main
from pubsublab.experiments.presets import PRESETS

CHECKOUT = Path(__file__).parents[2]
NOBODY = 65534
HOSTILE = "=1+1 </svg><b>[red]$x_$"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (
            ["run", "experiment1.yaml"],
            "experiment1.yaml:2: workload.subscriber: unknown key; did you mean subscribers?",
        ),
        (["run", "--set", "topology.access.delay=5"], "--set topology.access.delay: 5 needs a unit"),
        (["run", "--set", "workload.subscribers=5000"], "the limit is 2,000"),
        (["run", "--set", "oops"], "write PATH=VALUE"),
        (["run", "nothing.yaml"], "no such file or preset"),
        (["run", "."], "Is a directory"),
        (
            ["show", "nothing"],
            f"the presets are: {', '.join(PRESETS)}",
        ),
        (["report", "."], "not a run folder"),
        (["calibrate", "experiment1.yaml"], "unknown key"),
        (["shell", "experiment1.yaml"], "unknown key"),
    ],
)
def test_bad_input_exits_2_before_anything_starts(lab, monkeypatch, capsys, arguments, said):
    file = lab.write("topology: lan\nworkload: {kind: sensor, subscriber: 5}")
    monkeypatch.chdir(lab.folder)
    monkeypatch.setattr(sys, "argv", ["pubsublab", *arguments])
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit, match=r"^2$"):
        main()
    printed = capsys.readouterr()
    assert printed.out == ""
    assert said in printed.err
    assert list(lab.folder.iterdir()) == [file]


def test_a_shown_preset_is_a_file_with_the_same_trials(lab):
    def printed(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    presets = [line.split()[0] for line in printed("list").splitlines()]
    assert len(presets) >= 6
    for preset in presets:
        listed = printed("run", str(lab.write(printed("show", preset))), "--dry-run")
        assert listed == printed("run", preset, "--dry-run")
        assert re.search("trials?, about ", listed)


def test_the_study_is_listed_whole_and_shuffled_by_its_seed(lab):
    *trials, total = lab.call("run", "mqtt-vs-dds", "--dry-run").stdout.splitlines()
    assert len(set(trials)) == 4 * 3 * 3 * 5
    assert total.startswith("180 trials, about 2:")
    assert len({trial.split("-")[0] for trial in trials[:12]}) == 2


@pytest.mark.emulation
def test_doctor_passes_here_and_names_the_mend_for_a_missing_program(lab):
    assert lab.call("doctor").returncode == 0
    done = lab.call("doctor", env={"PATH": str(lab.folder)})
    assert done.returncode == 1
    assert "mnexec is not installed; run: sudo apt-get install" in done.stdout


@pytest.mark.emulation
def test_the_readme_command_runs_the_quickstart(tmp_path):
    script = [sys.executable, CHECKOUT / "experiments/run.py", "--set", "workload.messages=20"]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    (folder,) = tmp_path.glob("results/quickstart-*")
    assert list(checked_run(folder).summary["network"]) == ["lan"] * 3 + ["cloud"] * 3
    assert " left" in done.stderr
    assert all(
        word in done.stdout for word in ("p50 ms", "drops", "mqtt-qos1", "dds-best-effort", "report.html")
    )


@pytest.fixture(scope="module")
def run(module_lab):
    """Made as under sudo, with a replayed file, a hostile label and a failed trial."""
    (module_lab.folder / "data").mkdir()
    (module_lab.folder / "data/room 1.csv").write_text("temp\n21.5\n22\n")
    dead = {"topology.access.loss": "100%", "topology.loss_from": "start", "workload.warm_up": "0.3s"}
    content = experiment(
        sweep={"case": {HOSTILE: {}, "dead": dead}}, readings={"file": "data/room 1.csv", "column": "temp"}
    )
    sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    return module_lab.run(content | {"name": HOSTILE}, status=1, env=sudo)


@pytest.mark.emulation
class TestRunFolder:
    def test_the_summary_has_its_columns_and_leaves_unknown_figures_empty(self, run):
        summary = pd.read_csv(run.path / "summary.csv", dtype=str, keep_default_na=False)
        promised = "trial case status expected delivered lost unfinished duplicates drop_rate delay_p50_ms"
        assert {*promised.split(), "delay_p99_ms", "wire_p50_ms", "wire_p99_ms", "ready_s", "flags"} <= {
            *summary
        }
        assert summary[["status", "expected", "lost"]].to_numpy().tolist() == [
            ["ok", "150", "0"],
            ["failed", "", ""],
        ]

    def test_it_belongs_to_the_user_who_called_sudo(self, run):
        assert {path.stat().st_uid for path in (run.path, *run.path.rglob("*"))} == {NOBODY}

    def test_it_records_versions_inputs_and_settings(self, run):
        assert run.manifest["format"] == 3
        assert {"mosquitto", "mininet", "paho-mqtt", "rticonnextdds-connector"} <= run.manifest[
            "versions"
        ].keys()
        assert len(run.manifest["inputs"]["data/room 1.csv"]["sha256"]) == 64
        settings = run.trial(run.summary["trial"][0])["settings"]["workload"]
        assert "max_inflight_messages 20" in settings["mosquitto.conf"]
        assert settings["negotiated"]["congestion_control"] == "cubic"

    def test_labels_stay_text(self, run):
        assert run.summary["case"][0] == HOSTILE
        assert pd.read_csv(run.path / "summary.csv")["case"][0] == f"'{HOSTILE}"
        assert "</svg><b>" not in (run.path / "report.html").read_text()
        assert pd.read_csv(run.path / "tables/results.csv")["case"][0] == f"'{HOSTILE}"
        assert r"{[}red{]}\$x\_\$ &" in (run.path / "tables/results.tex").read_text()

    def test_the_report_draws_its_plots_offline(self, run):
        page = open_in_browser(run.path / "report.html")
        assert page.count('<div class="plot-frame') == len([*run.path.glob("figures/*.pdf")]) == 5
        assert "=1+1 &lt;/svg&gt;&lt;b&gt;[red]$x_$</text>" in page
        assert "<script" not in page
        links = re.findall(r'<a href="([^#"]+)"', page)
        assert len(links) > 15
        assert [link for link in links if not (run.path / link).is_file()] == []
        assert "<strong>failed</strong>: the warm-up timed out" in page

    def test_report_rebuilds_the_same_files_from_raw_records(self, run, lab):
        copy = shutil.copytree(run.path, lab.folder / "copy")
        derived = [copy / "summary.csv", copy / "report.html", *copy.glob("trials/*/deliveries.parquet")]
        derived += [*copy.glob("tables/*"), *copy.glob("figures/*")]
        before = [path.read_bytes() for path in derived]
        for path in derived:
            path.unlink()
        assert HOSTILE in lab.call("report", copy).stdout
        assert [path.read_bytes() for path in derived] == before

    def test_its_experiment_file_repeats_it_anywhere(self, run, tmp_path):
        copy = shutil.copytree(run.path, tmp_path / "moved")
        again = run_experiment(copy / "experiment.yaml", out=tmp_path / "again")
        assert again.manifest["inputs"] == run.manifest["inputs"]
        for trial in run.summary["trial"]:
            assert all(
                again.trial(trial)[key] == run.trial(trial)[key] for key in ("seed", "setup", "status")
            )

    def test_it_is_never_overwritten(self, run, lab):
        before = (run.path / "manifest.json").read_bytes()
        done = lab.call("run", "--out", run.path)
        assert (done.returncode, (run.path / "manifest.json").read_bytes()) == (2, before)
        assert "never overwritten" in done.stderr

    def test_damage_and_later_formats_are_named(self, run, tmp_path):
        copy = shutil.copytree(run.path, tmp_path / "copy")
        next(copy.glob("trials/*/received.parquet")).write_bytes(b"PAR1")
        assert list(load_run(copy).summary["status"]) == ["damaged", "failed"]
        (copy / "manifest.json").write_text(json.dumps(run.manifest | {"format": 4}))
        with pytest.raises(InputError, match="upgrade"):
            load_run(copy)

    def test_analysis_needs_no_emulator(self, run):
        script = (
            "import sys; from pubsublab.analysis import load_run; load_run(sys.argv[1]); "
            "print({'mininet', 'paho', 'psutil', 'pubsublab.common.system.linux'} & set(sys.modules))"
        )
        assert subprocess.check_output([sys.executable, "-c", script, run.path], text=True) == "set()\n"
