"""The published studies are whole, come from today's presets, and rest on no trial that the machine limited."""

import pytest
import write_studies
from study_data import STUDIES, read
from study_tables import TABLES

from pubsublab.analysis.flags import FLAGS
from pubsublab.experiments.config.load import load_experiment

PAGES = {page.name: page.read_text() for page in write_studies.FOLDER.glob("*.md")}
NAMES = sorted(file.parent.name for file in STUDIES.glob("*/summary.csv"))
FLAGS_ABOUT_THE_SYSTEM = {"unfinished"}


def saved_experiment(study):
    return load_experiment(str(STUDIES / study / "experiment.yaml"), {})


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


@pytest.mark.parametrize("study", NAMES)
def test_no_trial_was_left_out(study):
    assert sorted(read(study)["trial"]) == sorted(saved_experiment(study).trial_ids)


@pytest.mark.parametrize("study", NAMES)
def test_the_preset_still_is_what_was_run(study):
    saved, preset = saved_experiment(study), load_experiment(study, {})
    assert saved.hypotheses == preset.hypotheses
    assert [(one.id, one.setup) for one in saved.trials] == [(one.id, one.setup) for one in preset.trials]
