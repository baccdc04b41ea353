"""How a search plans trials and reads them. A stand-in for the machine gives each trial's result."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab import experiment, invalid

from pubsublab.analysis import InputError
from pubsublab.analysis.report.plots.search import search_plot
from pubsublab.analysis.report.search import search_answer
from pubsublab.analysis.search.bisection import Bisection
from pubsublab.analysis.search.boundaries import find_boundaries, search_table
from pubsublab.analysis.storage.run_folder import RunFolder
from pubsublab.analysis.trial.loads import Load
from pubsublab.analysis.trial.result import TrialResult
from pubsublab.common.records.trial_record import NetworkSettings
from pubsublab.experiments.config.load import load_experiment
from pubsublab.experiments.config.search import steps
from pubsublab.experiments.runner import plan, search
from pubsublab.experiments.runner.resume import earlier_run
from pubsublab.experiments.runner.retry import Retry
from pubsublab.experiments.runner.run_folder import create_run
from pubsublab.experiments.runner.watcher import Watcher

RATES = {"vary": "workload.rate", "from": "1/s", "to": "1000/s"}
BUSY = {"flags": {"cpu_saturated": "the CPUs were full"}, "flags_slowing_may_clear": ["cpu_saturated"]}


def searching(search=RATES, sweep=None, **keys):
    return experiment(sweep=sweep) | {"limits": {"delay_p99": "100ms"}, "search": search} | keys


def with_delay(delay_ms, **fields):
    return fields | {"metrics": {"delay_p99_ms": delay_ms, "drop_rate": 0} | fields.get("metrics", {})}


def link_of(capacity):
    def outcome(value, trial):
        load = Load("wan link r1>r2", value / capacity, "it was full", is_link=True)
        return with_delay(10 if value <= capacity else 900, loads=[load])

    return outcome


class Machine:
    def __init__(self, lab, monkeypatch, outcome, content=None):
        self.experiment = load_experiment(str(lab.write(content or searching())), {})
        self.folder = create_run(self.experiment, lab.folder / "run")
        self.record, self.outcome, self.results, self.runs = self.experiment.search.record, outcome, {}, 0
        monkeypatch.setattr(search, "analyse_trial", lambda _, trial: self.results[trial])

    def run(self, most=200, at_once=1, **options):
        planner = plan(self.experiment, self.folder, **options)
        while planner.waiting and (most := most - 1) >= 0:
            running = [planner.waiting.popleft() for _ in range(min(at_once, len(planner.waiting)))]
            for trial in reversed(running):
                self.runs += 1
                fields = {"status": "ok", "cause": None, "log": None, "calibration": []}
                fields["network"] = NetworkSettings(backend="", cables=[], links={}, roles={}, addresses={})
                fields |= {"setup": trial.setup.model_dump(mode="json"), "slowdown": trial.slowdown}
                fields |= self.outcome(self.record.values[trial.labels[self.record.axis]], trial)
                self.results[trial.id] = TrialResult(trial.id, trial.labels, trial.repeat, **fields)
                (self.folder / "trials" / trial.id).mkdir(exist_ok=True)
                planner.on_end(trial, Watcher())
        return self

    @property
    def boundaries(self):
        return find_boundaries(self.record, self.experiment.axes, list(self.results.values()))

    @property
    def rows(self):
        return list(search_table(self.boundaries, self.experiment.axes[:-1]).itertuples())

    @property
    def answer(self):
        return " ".join(one.text for one in search_answer(self.boundaries, self.experiment.axes).statements)


@given(st.integers(0, 500), st.integers(1, 10**6), st.sampled_from([0.005, 0.05, 0.3, 1]), st.booleans())
def test_the_values_cover_the_range_and_no_gap_is_wider_than_asked(low, width, gap, is_whole):
    values = steps(low, low + width, gap, is_whole=is_whole)
    assert (values[0], values[-1]) == (low, low + width)
    assert not is_whole or all(value.is_integer() for value in values)
    for before, after in pairwise(values):
        assert before < after
        assert not before or after <= before * (1 + gap) * (1 + 1e-12) or (is_whole and after == before + 1)


@given(st.integers(2, 300), st.integers(2, 4), st.randoms(use_true_random=False), st.floats(0, 1))
def test_any_results_end_in_a_boundary_that_they_support(count, repeats, random, chance):
    passed = {}
    for _ in range(400):
        if not (wanted := Bisection(count, repeats, passed).to_try()):
            break
        for place, trials in wanted.items():
            own = passed.setdefault(place, [])
            own += [random.random() < chance for _ in range(trials - len(own))]
    found = Bisection(count, repeats, passed)
    assert not found.to_try()
    assert len(passed) <= 27
    assert found.low == -1 or passed[found.low] == [True] * repeats
    assert found.high == count or passed[found.high] == [False] * repeats
    assert found.noisy or found.high == found.low + 1


@pytest.mark.parametrize("capacity", [1.01, 7, 212, 999])
@pytest.mark.parametrize("trials_before_each_interruption", [1, 200])
def test_ten_trials_find_a_boundary_between_1_and_1000(
    lab, monkeypatch, capacity, trials_before_each_interruption
):
    machine = Machine(lab, monkeypatch, link_of(capacity))
    assert len(plan(machine.experiment, None).expected()) == 10
    for _ in range(11):
        machine.run(trials_before_each_interruption)
    (row,) = machine.rows
    assert row.highest_passed <= capacity < row.lowest_failed <= 1.0501 * row.highest_passed
    assert (row.outcome, row.limited_by, row.unit) == ("found", "wan link r1>r2", "/s")
    assert machine.runs == row.trials <= 10
    assert len(machine.boundaries[0].deciding_trials) == 4


def test_each_setting_has_its_own_search_when_trials_run_side_by_side(lab, monkeypatch):
    capacities = {"0": 600, "1": 40, "2": 5000}
    content = searching(
        sweep={"qos": {qos: {"workload.protocol.qos": int(qos)} for qos in capacities}}, repeats=3
    )
    machine = Machine(
        lab, monkeypatch, lambda v, trial: link_of(capacities[trial.labels["qos"]])(v, trial), content
    )
    assert {row.outcome for row in machine.run(2, at_once=4).rows} == {"incomplete"}
    assert "not finished" in machine.answer
    first, second, third = machine.run(at_once=4).rows
    assert (first.highest_passed, second.highest_passed) == (
        pytest.approx(590, abs=15),
        pytest.approx(39, abs=1),
    )
    assert (third.highest_passed, third.outcome, third.limited_by) == (1000, "above_range", "")
    assert third.lowest_failed != third.lowest_failed
    assert [len(one.deciding_trials) for one in machine.boundaries] == [6, 6, 3]
    assert "With qos = 2, the limits held furthest" in machine.answer
    delay, drops = search_plot(machine.boundaries, machine.experiment.axes).axes
    assert (delay.get_ylabel(), drops.get_ylabel()) == ("delay_p99 (ms)", "drop_rate (%)")
    assert [band.get_x() for band in delay.patches] == [first.highest_passed, second.highest_passed]


def test_a_boundary_below_the_range_is_not_a_number(lab, monkeypatch):
    (row,) = (machine := Machine(lab, monkeypatch, link_of(0.5)).run()).rows
    assert (row.outcome, row.lowest_failed) == ("below_range", 1)
    assert row.highest_passed != row.highest_passed
    assert "even at the lowest value" in machine.answer


def test_one_unlucky_trial_does_not_hide_the_boundary_and_is_reported(lab, monkeypatch):
    def outcome(value, trial):
        return with_delay(900, **BUSY) if machine.runs == 1 else link_of(212)(value, trial)

    machine = Machine(lab, monkeypatch, outcome)
    (row,) = machine.run().rows
    assert row.highest_passed <= 212 < row.lowest_failed <= 1.05 * row.highest_passed
    assert (row.outcome, row.noisy_values) == ("noisy", "32.5/s")
    assert "held in 1 of 2 at 32.5/s. Some of that noise came from this machine" in machine.answer


@pytest.mark.parametrize(
    ("failure", "limited_by"),
    [
        (BUSY, "this machine"),
        (BUSY | {"loads": [Load("wan link r1>r2", 0.92, "", True)]}, "this machine"),
        (BUSY | {"loads": [Load("wan link r1>r2", 1.03, "", True)]}, "wan link r1>r2"),
        (BUSY | {"metrics": {"dropped_in_broker": 50}}, "this machine"),
        ({"metrics": {"dropped_in_broker": 50}}, "the broker"),
        (
            {"loads": [Load("a link", 0.93, "", True), Load("window max_inflight", 1.04, "")]},
            "window max_inflight",
        ),
        ({"metrics": {"broker_mean_ms": 300, "network_mean_ms": 20}}, "the broker"),
        ({"metrics": {"subscriber_mean_ms": 300, "network_mean_ms": 20}}, "this machine"),
        ({"status": "failed", "cause": "the warm-up timed out"}, "failed trial"),
        ({}, "unknown"),
    ],
)
def test_what_gave_way(lab, monkeypatch, failure, limited_by):
    machine = Machine(
        lab, monkeypatch, lambda value, _: with_delay(10) if value < 50 else with_delay(900, **failure)
    )
    assert machine.run().rows[0].limited_by == limited_by
    assert ("own limit was not found" in machine.answer) == (limited_by in ("this machine", "failed trial"))


def test_a_link_that_is_full_at_every_value_does_not_excuse_the_machine(lab, monkeypatch):
    full = {"loads": [Load("wan link r1>r2", 0.99, "", True)]}
    machine = Machine(
        lab, monkeypatch, lambda v, _: with_delay(10, **full) if v < 50 else with_delay(900, **full, **BUSY)
    )
    assert machine.run().rows[0].limited_by == "this machine"


def test_a_background_load_that_this_machine_cannot_send_has_not_passed(lab, monkeypatch):
    short = {
        "flags": {"background_short": "it sent too little"},
        "flags_slowing_may_clear": ["background_short"],
    }
    content = searching({"vary": "background.rate", "from": "1Mbit", "to": "1Gbit"})
    machine = Machine(lab, monkeypatch, lambda v, _: with_delay(10, **(short if v > 200e6 else {})), content)
    (row,) = machine.run().rows
    assert row.highest_passed <= 200e6 < row.lowest_failed
    assert (row.limited_by, row.flags) == ("this machine", "")
    assert "own limit was not found" in machine.answer


def test_the_table_has_the_flags_of_the_highest_value_that_passed(lab, monkeypatch):
    (row,) = Machine(lab, monkeypatch, lambda v, trial: link_of(212)(v, trial) | BUSY).run().rows
    assert row.flags == "cpu_saturated"


def test_auto_slows_the_clock_until_the_system_gives_way(lab, monkeypatch):
    def outcome(value, trial):
        return link_of(212)(value, trial) | (with_delay(900, **BUSY) if value > 60 * trial.slowdown else {})

    machine = Machine(lab, monkeypatch, outcome, searching(slowdown="auto"))
    for _ in range(30):
        machine.run(1)
    (row,) = machine.rows
    assert (row.outcome, row.limited_by) == ("found", "wan link r1>r2")
    assert row.highest_passed == pytest.approx(212, rel=0.06)
    assert max(result.slowdown for result in machine.results.values()) == 5


def test_a_damaged_trial_stops_its_search_until_it_is_retried(lab, monkeypatch):
    machine = Machine(lab, monkeypatch, lambda *_: {"status": "damaged"}).run()
    assert (machine.runs, machine.rows[0].outcome) == (1, "incomplete")
    (damaged,) = machine.results.values()
    assert RunFolder(machine.folder).planned(damaged.trial) == (damaged.labels, 1)
    machine.outcome = link_of(100)
    assert machine.run(retry=Retry(failed=True)).rows[0].outcome == "found"


def test_a_search_goes_on_from_the_new_results_of_its_flagged_trials(lab, monkeypatch):
    def disturbed(value, trial):
        return link_of(212)(value, trial) | (with_delay(900, **BUSY) if value > 20 else {})

    machine = Machine(lab, monkeypatch, disturbed).run()
    assert machine.rows[0].limited_by == "this machine"
    machine.outcome = link_of(212)
    (row,) = machine.run(retry=Retry(flagged=True)).rows
    assert (row.outcome, row.limited_by) == ("found", "wan link r1>r2")
    assert row.highest_passed == pytest.approx(212, rel=0.06)
    assert not any(result.flags for result in machine.results.values())


@pytest.mark.parametrize(
    ("vary", "ends", "numbers", "unit", "is_whole"),
    [
        ("workload.subscribers", (1, 1000), (1, 1000), "", True),
        ("workload.payload", (64, "100 kB"), (64, 100_000), "B", True),
        ("workload.rate", ("6/min", "2kHz"), (0.1, 2000), "/s", False),
        ("topology.trunk.loss", (0, "30%"), (0, 0.3), "", False),
        ("topology.trunk.delay", ("1ms", "2s"), (0.001, 2), "s", False),
        ("background.rate", ("1Mbit", "1Gbit"), (1e6, 1e9), "bit/s", True),
        ("background.rate", ("1pps", "50kpps"), (1, 50_000), "/s", False),
    ],
)
def test_every_value_of_any_kind_of_number_can_be_run(lab, vary, ends, numbers, unit, is_whole):
    content = searching({"vary": vary, "from": ends[0], "to": ends[1], "within": "20%"})
    content["workload"]["subscribers_per_host"] = 100
    loaded = load_experiment(str(lab.write(content)), {})
    record = loaded.search.record
    assert (min(record.values.values()), max(record.values.values()), record.unit) == (*numbers, unit)
    assert all(value.is_integer() for value in record.values.values()) == is_whole
    setups = {loaded.searched_trial({vary: label}, 1).setup.model_dump_json() for label in record.values}
    assert len(setups) == len(record.values)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"limits": None}, "search: it needs limits"),
        ({"search": RATES | {"from": "2000/s"}}, "search.to: 1000/s must be above from"),
        ({"search": RATES | {"from": "1ms"}}, "search.from: 1ms does not go with 1000/s"),
        ({"search": RATES | {"from": 1, "to": 1000}}, "search.from: 1 needs a unit"),
        ({"search": RATES | {"to": "fast"}}, "search.to: fast is not a number"),
        ({"search": RATES | {"within": 5}}, "search.within: 5 needs a unit"),
        (
            {"search": {"vary": "workload.protocol.keepalive", "from": 0, "to": "60s"}},
            "search.from: the key cannot be 1s, the next value after 0",
        ),
        ({"search": RATES | {"start": 1}}, "search.start: unknown key"),
        ({"search": {"vary": "workload.rate", "to": "9/s"}}, "search.from: missing"),
        ({"search": RATES | {"vary": "workload.rat"}}, "search.*unknown key; did you mean rate"),
        ({"search": RATES | {"vary": "rate"}}, "search.vary: needs a path under"),
        ({"search": {"vary": "workload.subscribers", "from": 1, "to": 10**6}}, "search.to: "),
        (
            {"sweep": {"workload.rate": ["1/s", "2/s"]}},
            "search.vary: the sweep's axis workload.rate sets this too",
        ),
        (
            {"hypotheses": [{"metric": "drop_rate", "lower": "a", "than": "b", "least_effect": "1%"}]},
            "none to compare",
        ),
    ],
)
def test_a_search_that_cannot_work_is_refused(lab, changes, complaint):
    invalid(lab, searching() | changes, complaint)


def test_the_varied_key_cannot_be_set_and_only_the_same_search_resumes(lab):
    file = str(lab.write(searching()))
    with pytest.raises(InputError, match="the search varies this"):
        load_experiment(file, {"workload.rate": "5/s"})
    folder = create_run(load_experiment(file, {}), lab.folder / "run")
    assert earlier_run(load_experiment(str(folder), {}), folder) == folder
    with pytest.raises(InputError, match="its search differs"):
        earlier_run(load_experiment(file, {"search.within": "10%"}), folder)
