"""A damaged file never changes a result silently, and never makes the rest of a run unreadable."""

import json
import shutil
import subprocess
from importlib.machinery import ModuleSpec
from pathlib import Path
from random import Random

import pandas as pd
import pytest
from lab import experiment
from typer.testing import CliRunner

from pubsublab.analysis import InputError, analyse, load_run
from pubsublab.analysis.analyse import analyse_trial, computed_tables, open_trial
from pubsublab.analysis.od import output
from pubsublab.analysis.rebuild import rebuild
from pubsublab.analysis.report import export
from pubsublab.analysis.storage import cache
from pubsublab.analysis.storage.run_folder import RunFolder
from pubsublab.analysis.trial.host_drops import HOST_DROPS
from pubsublab.analysis.workloads import pubsub
from pubsublab.common.records import source_code
from pubsublab.common.records.run_folder import FORMAT_VERSION
from pubsublab.experiments.cli import app
from pubsublab.experiments.config.load import load_experiment
from pubsublab.experiments.runner.resume import earlier_run
from pubsublab.experiments.runner.run_folder import create_run, keep, staging

FORMAT1 = Path(__file__).parents[1] / "fixtures/format1"
MQTT, DDS, TRANSIT = "mqtt-r1-191515a1", "dds-r1-80670fcc", "transit-r1-f4d348dd"
FAILED = "failed-r1-96ab6970"
both_formats = pytest.mark.parametrize("run", ["format1", "current"], indirect=True)


@pytest.fixture(scope="module", autouse=True)
def without_plots_or_tableau():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export, "render", lambda draw: None)
        patch.setattr(output, "find_spec", lambda _: None)
        yield


def keep_again(trial, folder, **observed):
    """Stores a trial of the fixture as the runner stores one that has just ended."""
    record = RunFolder(FORMAT1).record(trial)
    if observed:
        record["observed"] |= observed
    with staging(folder) as staged:
        shutil.copytree(FORMAT1 / "trials" / trial, staged, dirs_exist_ok=True)
        keep(staged, {key: value for key, value in record.items() if key not in ("format", "attempt")})


@pytest.fixture(scope="module")
def originals(tmp_path_factory, without_plots_or_tableau):
    """The same five trials in both formats, with their saved results."""
    home = tmp_path_factory.mktemp("runs")
    shutil.copytree(FORMAT1, home / "format1")
    create_run(load_experiment(str(FORMAT1), {}), home / "current")
    for trial in RunFolder(FORMAT1).trials:
        keep_again(trial, home / "current")
    for folder in home.iterdir():
        rebuild(folder)
    return home


@pytest.fixture
def run(request, originals, tmp_path):
    return shutil.copytree(originals / getattr(request, "param", "current"), tmp_path / "run")


def mutations(file, count):
    """Leaves the file changed during each turn: with a flipped bit, cut short, and at last missing."""
    whole, random = file.read_bytes(), Random(file.name)
    for _ in range(count):
        flipped = bytearray(whole)
        flipped[place := random.randrange(len(whole))] ^= 1 << random.randrange(8)
        file.write_bytes(flipped)
        yield f"{file}: a bit flipped in byte {place}"
        file.write_bytes(whole[:place])
        yield f"{file}: cut at byte {place}"
    if file.suffix != ".pcapng":
        file.unlink()
        yield f"{file}: missing"
    file.write_bytes(whole)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_sha256sum_can_check_exactly_the_raw_files(run):
    def checked(folder):
        said = subprocess.check_output(
            ["sha256sum", "--check", "--strict", "SHA256SUMS"], cwd=folder, text=True
        )
        return said.replace(": OK", "").split()

    assert checked(run) == ["manifest.json"]
    assert checked(run / "trials" / DDS) == [
        *("captures/sensors.pcapng", "captures/subscribers.pcapng"),
        *("published.parquet", "received.parquet", "trial.json"),
    ]
    assert checked(run / "trials" / TRANSIT) == sorted(
        (path.name for path in (FORMAT1 / "trials" / TRANSIT).iterdir()), key=lambda n: (n == "trial.json", n)
    )


def test_every_change_to_a_raw_file_is_reported_with_its_name(run):
    folder, tried = RunFolder(run), 0
    for trial in folder.trials:
        whole = analyse_trial(folder, trial)
        for original in (FORMAT1 / "trials" / trial).rglob("*.*"):
            name = original.relative_to(FORMAT1 / "trials" / trial).as_posix()
            for change in mutations(folder.of(trial) / name, 0 if name.startswith("logs") else 20):
                if name.startswith("logs"):
                    assert folder.record(trial)["status"] == whole.status, change
                    continue
                found, tried = analyse_trial(folder, trial), tried + 1
                assert (found.status, found.cause.split()[0], found.metrics) == ("damaged", name, {}), change
                assert (found.labels, found.repeat) == (whole.labels, whole.repeat)
    assert tried == 21 * 40 + 15


def test_a_change_to_the_list_of_checksums_is_damage_unless_it_means_the_same(run):
    folder = RunFolder(run)
    file = folder.of(MQTT) / "SHA256SUMS"
    lines = file.read_text().splitlines()
    for change in mutations(file, 200):
        if not file.exists() or file.read_text("latin-1").splitlines() != lines:
            assert analyse_trial(folder, MQTT).status == "damaged", change
    for count in range(len(lines)):
        file.write_text("\n".join(lines[:count]))
        assert analyse_trial(folder, MQTT).cause == "SHA256SUMS has no line for trial.json"


def test_a_changed_manifest_is_refused(run):
    loaded = load_experiment(str(run), {})
    for _ in mutations(run / "manifest.json", 50):
        with pytest.raises(InputError, match=r"manifest\.json|later pubsublab"):
            load_run(run)
        with pytest.raises(InputError, match=r"manifest\.json|later pubsublab"):
            earlier_run(loaded, run)
    (run / "SHA256SUMS").unlink()
    with pytest.raises(InputError, match="SHA256SUMS is missing"):
        load_run(run)


@both_formats
def test_a_damaged_cache_is_not_used(run):
    _, analysis = open_trial(RunFolder(run), MQTT)
    trial, right = analysis.folder, computed_tables(analysis)
    pd.testing.assert_frame_equal(cache.cached_tables(trial).deliveries, right.deliveries)
    for change in mutations(trial / "deliveries.parquet", 50):
        assert cache.cached_tables(trial) is None, change
    for change in mutations(trial / "derived.json", 50):
        found = cache.cached_tables(trial) or right
        assert (found.rows, found.facts, found.wire_note) == (right.rows, right.facts, ""), change


def test_a_change_anywhere_in_the_analysis_or_common_outdates_the_cache(run, tmp_path, monkeypatch):
    files = [tmp_path / name for name in ("pubsublab.analysis/a/b/c.py", "pubsublab.common/taps/d.py")]
    for file in files:
        file.parent.mkdir(parents=True)
        file.touch()
    monkeypatch.setattr(
        source_code, "find_spec", lambda name: ModuleSpec(name, None, origin=f"{tmp_path}/{name}/x")
    )
    monkeypatch.setattr(cache, "source_digest", source_code.source_digest.__wrapped__)
    _, analysis = open_trial(RunFolder(run), DDS)
    right = computed_tables(analysis)
    for file in files:
        cache.save_tables(analysis.folder, right)
        assert cache.cached_tables(analysis.folder) is not None
        file.write_text("LIMIT = 2")
        assert cache.cached_tables(analysis.folder) is None


def test_deleted_captures_are_no_damage(run):
    shutil.rmtree(run / "trials" / MQTT / "captures")
    row = load_run(run).summary.iloc[0]
    assert (row["status"], row["wire_note"]) == ("ok", "its captures have been removed or cut short")


@both_formats
@pytest.mark.parametrize("name", ["trial.json", "received.parquet"])
def test_one_damaged_trial_is_named_everywhere_and_the_rest_is_unchanged(run, name):
    before = load_run(run)
    (run / "trials" / MQTT / name).write_bytes(b"PAR1")
    done = command("report", run)
    assert done.exit_code == 1
    assert f"{MQTT} is damaged: {name} " in done.output
    summary = pd.read_csv(run / "summary.csv")
    assert summary.iloc[0].dropna().index.tolist() == ["trial", "case", "repeat", "status", "cause"]
    assert summary.iloc[0, :4].tolist() == [MQTT, "mqtt", 1, "damaged"]
    assert summary["cause"][0].startswith(name)
    assert not (run / "events.csv").exists()
    assert pd.read_csv(run / "tables/results.csv")["flags"][0] == "damaged"
    page = (run / "report.html").read_text()
    assert "1 of 5 trials failed. 1 of 5 trials is damaged." in page
    assert f"mqtt, repeat 1 is <strong>damaged</strong>, and is left out: in trials/{MQTT}, {name}" in page

    after = load_run(run)
    pd.testing.assert_frame_equal(after.summary[1:], before.summary[1:])
    pd.testing.assert_frame_equal(after.deliveries(DDS), before.deliveries(DDS))
    assert after.verdicts["verdict"].tolist() == ["undecided"]
    assert "1 of 1 trials of mqtt are damaged, and are left out" in after.verdicts["notes"][0]
    for read in (after.trial, after.deliveries, before.deliveries):
        with pytest.raises(InputError, match=f"{MQTT} is damaged: {name}"):
            read(MQTT)


def test_a_comparison_names_a_damaged_trial_and_invents_no_difference(run, originals, tmp_path):
    (run / "trials" / MQTT / "trial.json").unlink()
    done = command("report", run, originals / "format1", "--out", tmp_path / "both")
    assert done.exit_code == 1
    assert f"{MQTT} is damaged: trial.json is missing" in done.output
    page = (tmp_path / "both/report.html").read_text()
    assert "mqtt, run, repeat 1 is <strong>damaged</strong>: trial.json is missing" in page
    assert "the trial of run is damaged, and is left out" in page
    assert not (tmp_path / "both/tables/changes.csv").exists()


def replace_text(old, new):
    return lambda file: file.write_text(file.read_text().replace(old, new))


def change_table(change):
    return lambda file: change(pd.read_parquet(file)).to_parquet(file)


@pytest.mark.parametrize("run", ["format1"], indirect=True)
@pytest.mark.parametrize(
    ("trial", "name", "change", "problem"),
    [
        (MQTT, "trial.json", replace_text('"busy"', '"bush"'), "has no valid value for observed.cpu.busy"),
        (MQTT, "trial.json", replace_text('"status": "ok"', '"status": "oj"'), "has an unknown status"),
        (MQTT, "trial.json", replace_text(MQTT, DDS), "belongs to another trial"),
        (MQTT, "trial.json", replace_text('"64B"', '"64C"'), "cannot be read"),
        (MQTT, "trial.json", replace_text('"sub1": "sub1"', '"sub0": "sub1"'), "lacks the host"),
        (MQTT, "published.parquet", change_table(lambda table: table[:5]), "does not have one row for each"),
        (
            MQTT,
            "received.parquet",
            change_table(lambda table: table.assign(subscriber=9)),
            "has a subscriber",
        ),
        (MQTT, "received.parquet", change_table(lambda table: table.iloc[:, 1:]), "lacks the column"),
        (MQTT, "captures/broker.pcapng", lambda file: file.write_bytes(b""), "has no pcapng header"),
        (MQTT, "captures/broker.pcapng", lambda file: file.write_bytes(b"\n\r\r\n"), "cannot be read"),
        (TRANSIT, "progress.jsonl", replace_text("}\n", "\n"), "cannot be read"),
        (TRANSIT, "repeats.parquet", Path.unlink, "is missing"),
        (FAILED, "trial.json", replace_text('"cause"', '"pause"'), "lacks the key cause"),
    ],
)
def test_format_1_is_checked_by_its_structure(run, trial, name, change, problem):
    change(run / "trials" / trial / name)
    found = analyse_trial(RunFolder(run), trial)
    assert found.status == "damaged"
    assert found.cause.startswith(f"{name} {problem}")


@both_formats
@pytest.mark.parametrize("error", [KeyError, ValueError, TypeError, OSError])
def test_a_bug_in_a_calculation_is_not_called_damage(run, monkeypatch, error):
    def bug(*_):
        raise error("ours")

    for module, function in ((analyse, "trial_flags"), (pubsub, "delivery_table")):
        with monkeypatch.context() as patch:
            patch.setattr(module, function, bug)
            with pytest.raises(error, match="ours"):
                rebuild(run)


def test_labels_are_found_without_any_trial_json(lab):
    sweep = {
        "workload.protocol": ["dds", {"kind": "mqtt", "qos": 2}],
        "topology.access.reorder": [True, False],
        "workload.deadline": [None, "5ms"],
        "size": {10: {"workload.subscribers": 10}, "ü: yes": None, True: {"workload.subscribers": 2}},
    }
    loaded = load_experiment(str(lab.write(experiment(sweep=sweep) | {"repeats": 2})), {})
    folder = create_run(loaded, lab.folder / "run")
    for trial in loaded.trials:
        (folder / "trials" / trial.id).mkdir()
    summary = load_run(folder).summary
    assert summary[[*sweep, "repeat", "status"]].to_numpy().tolist() == [
        [*trial.labels.values(), trial.repeat, "damaged"] for trial in loaded.trials
    ]

    (folder / "experiment.yaml").write_text("edited")
    assert command("report", folder).exit_code == 1
    assert set(pd.read_csv(folder / "summary.csv")["size"]) == {"unknown"}
    assert "experiment.yaml is missing or has changed" in (folder / "report.html").read_text()


@pytest.mark.parametrize("run", ["format1"], indirect=True)
def test_a_resumed_run_of_format_1_has_trials_of_both_formats(run):
    shutil.rmtree(run / "trials" / DDS)
    keep_again(DDS, run)
    mixed = load_run(run)
    assert (mixed.manifest["format"], mixed.trial(MQTT)["format"], mixed.trial(DDS)["format"]) == (
        1,
        1,
        FORMAT_VERSION,
    )
    assert json.loads((run / "trials" / MQTT / "trial.json").read_text()).keys() < mixed.trial(MQTT).keys()
    (run / "trials" / DDS / "SHA256SUMS").unlink()
    assert load_run(run).summary["cause"][1] == "SHA256SUMS is missing"


@both_formats
def test_only_retry_failed_lists_failed_and_damaged_trials(run):
    (run / "trials" / DDS / "received.parquet").unlink()
    plain = command("run", run, "--resume", "--dry-run").output
    assert "\n0 trials" in plain
    assert not any(trial in plain for trial in (DDS, FAILED))
    assert (
        f"leaves 2 failed or damaged trials. To run such trials again: pubsublab run {run} --retry-failed"
        in plain
    )
    *lines, read, total = command("run", run, "--retry-failed", "--dry-run").output.splitlines()
    assert read.startswith("Read room.csv")
    assert {line.split()[0] for line in lines} == {DDS, FAILED}
    assert total.startswith("2 trials")


def test_retry_flagged_lists_only_the_trials_that_the_machine_disturbed(run):
    def listed(*options):
        return {
            line.split()[0] for line in command("run", run, "--dry-run", *options).stdout.splitlines()[:-2]
        }

    before = listed("--retry-flagged")
    assert not before & {MQTT, DDS, FAILED}
    # One trial loses its CPUs to the hypervisor. The other gets a flag that another try would not clear.
    keep_again(MQTT, run, cpu=RunFolder(run).record(MQTT)["observed"]["cpu"] | {"stolen": 0.9})
    keep_again(DDS, run, host_drops={"sub1": dict.fromkeys(HOST_DROPS, 1)})
    flags = load_run(run).flags
    assert {(MQTT, "cpu_stolen"), (DDS, "host_dropped")} <= set(
        zip(flags["trial"], flags["flag"], strict=True)
    )
    assert listed("--retry-flagged") == before | {MQTT}
    assert listed("--retry-flagged", "--retry-failed") == before | {MQTT, FAILED}
    assert listed("--resume") == set()


def test_the_report_says_when_there_is_no_extract_for_tableau(run):
    done = command("report", run)
    assert done.exit_code == 0
    for text in (done.output, (run / "report.html").read_text()):
        assert "od.hyper was not written, because pantab is not installed" in text


def test_each_raw_table_of_format_3_is_checked(tmp_path):
    folder = RunFolder(shutil.copytree(FORMAT1.with_name("format3"), tmp_path / "run"))
    trial = next(folder.path.glob("trials/*/streams.parquet")).parent
    for name in ("clients", "streams", "subscriptions", "connections"):
        for change in mutations(trial / f"{name}.parquet", 3):
            found = analyse_trial(folder, trial.name)
            assert (found.status, found.cause.split()[0]) == ("damaged", f"{name}.parquet"), change
