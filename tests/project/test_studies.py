"""The published studies are whole, come from today's presets, and rest on no trial that the machine limited."""

import re

import pytest
import write_studies
from study_data import LOAD, STUDIES, read, saved_experiment
from study_tables import TABLES
from validation import COMPARISONS
from validation.comparison import Comparison

from pubsublab.analysis.flags import FLAGS
from pubsublab.experiments.config.load import load_experiment

PAGES = {page.name: page.read_text() for page in write_studies.FOLDER.glob("*.md")}
NAMES = sorted(file.parent.name for file in STUDIES.glob("*/summary.csv"))
SEARCHES = sorted(file.parent.name for file in STUDIES.glob("*/search.csv"))
FOLLOW_UP = "causes-follow-up"
"""It has an experiment file and no preset. Its own test compares it with the preset that it follows."""
FLAGS_ABOUT_THE_SYSTEM = {"unfinished"}


def test_the_pages_show_each_table_once_and_as_the_data_has_it():
    shown = [name for page in PAGES.values() for name in write_studies.PLACE_OF_A_TABLE.findall(page)]
    assert sorted(shown) == sorted(TABLES)
    for name, page in PAGES.items():
        assert page == write_studies.with_current_tables(page), f"{name}: run docs/write_studies.py"


@pytest.mark.parametrize("study", NAMES)
def test_every_trial_finished_and_none_was_limited_by_the_machine(study):
    trials = read(study)
    assert set(trials["status"]) == {"ok"}
    assert set(" ".join(trials["flags"].dropna()).split()) <= FLAGS_ABOUT_THE_SYSTEM <= set(FLAGS)


@pytest.mark.parametrize("study", sorted(set(NAMES) - set(SEARCHES)))
def test_no_trial_was_left_out(study):
    assert sorted(read(study)["trial"]) == sorted(saved_experiment(study).trial_ids)


@pytest.mark.parametrize("study", SEARCHES)
def test_each_search_found_its_boundary_without_a_flag(study):
    searches = read(study, "search")
    assert set(searches["outcome"]) == {"found"}
    assert searches["flags"].isna().all()
    assert searches["trials"].sum() == len(read(study))


@pytest.mark.parametrize("study", sorted(set(NAMES) - {FOLLOW_UP}))
def test_the_preset_still_is_what_was_run(study):
    saved, preset = saved_experiment(study), load_experiment(study, {})
    assert saved.hypotheses == preset.hypotheses
    assert saved.trial_ids == preset.trial_ids
    assert [(one.id, one.setup) for one in saved.trials] == [(one.id, one.setup) for one in preset.trials]


def test_the_follow_up_repeats_exactly_the_undecided_comparisons_of_causes():
    first, second = saved_experiment("causes"), saved_experiment(FOLLOW_UP)
    verdicts = read("causes", "verdicts")
    undecided = verdicts.loc[verdicts["verdict"] == "undecided", ["hypothesis", LOAD]]
    stated = {one.name: one for one in first.hypotheses}
    expected = [
        (f"{name} at {load}", one.metric, f"{one.lower} at {load}", f"{one.than} at {load}", one.least)
        for name, load in undecided.itertuples(index=False)
        for one in [stated[name]]
    ]
    assert [(one.name, one.metric, one.lower, one.than, one.least) for one in second.hypotheses] == expected

    setups = {f"{trial.labels['protocol']} at {trial.labels[LOAD]}": trial.setup for trial in first.trials}
    assert all(trial.setup == setups[trial.labels["setting"]] for trial in second.trials)
    assert first.seed != second.seed


def test_the_validation_is_whole_and_the_pages_count_its_verdicts_right():
    results = read("validation", "validation")
    assert list(results["experiment"].unique()) == list(COMPARISONS)
    explained_on_the_page = {"host_dropped", "unmatched", "backlog_unseen"}
    assert set(" ".join(results["flags"].dropna()).split()) == explained_on_the_page
    agree, differ, undecided = results["verdict"].value_counts()[["agrees", "differs", "undecided"]]
    for page in (PAGES["validation.md"], (write_studies.FOLDER.parent / "README.md").read_text()):
        counts = (
            rf"{len(results)}\s+comparisons.*? {agree} agree.*? {differ} differ and {undecided} are undecided"
        )
        assert re.search(counts, page, re.DOTALL)


def test_each_verdict_of_the_validation_follows_from_the_published_repeats():
    for row in read("validation", "validation").itertuples():
        ours, reference = (
            [float(value) for value in each.split()]
            for each in (row.ours_each_repeat, row.reference_each_repeat)
        )
        again = Comparison(row.quantity, row.unit, ours, reference).as_row()
        assert again["verdict"] == row.verdict
        assert [again["ours"], again["reference"]] == pytest.approx([row.ours, row.reference], rel=1e-4)
