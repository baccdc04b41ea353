"""The references of docs/validation.md are right, and a comparison can fail."""

import math
from random import Random

import pytest
from harness import MeasurementError
from validation import COMPARISONS, experiment_file, md1_queue, program_output, saturated_wifi, tcp_timeout
from validation.comparison import Comparison
from validation.stock_mininet import AS_USUAL, LONGER_QUEUE, NO_OFFLOAD, guest_job

from pubsublab.experiments.config.load import load_experiment


def test_each_experiment_file_has_a_comparison():
    assert {file.stem for file in experiment_file("any").parent.glob("*.yaml")} == set(COMPARISONS)


@pytest.mark.parametrize("name", COMPARISONS)
def test_each_experiment_file_is_valid_and_has_repeats(name):
    assert max(trial.repeat for trial in load_experiment(str(experiment_file(name)), {}).trials) >= 3


@pytest.mark.parametrize(
    ("ours", "reference", "verdict"),
    [
        ([107, 108, 107], [100], "agrees"),
        ([112, 113, 112], [100], "differs"),
        ([87, 88, 87], [100], "differs"),
        ([109, 110, 109], [100], "undecided"),
        ([70, 100, 130], [100], "undecided"),
        ([120, 121, 120], [99, 100, 101], "differs"),
        ([120, 121, 120], [70, 100, 130], "undecided"),
        ([100, 101, 100], [70, 100, 130], "undecided"),
    ],
)
def test_the_verdict_allows_for_chance_on_both_sides(ours, reference, verdict):
    assert Comparison("Delay", "ms", ours, reference).verdict == verdict


@pytest.mark.parametrize("ours", [[], [100], [100, math.nan, 100]])
def test_a_comparison_without_all_its_repeats_is_refused(ours):
    with pytest.raises(MeasurementError, match="Delay"):
        Comparison("Delay", "ms", ours, [100])


@pytest.mark.parametrize("load", [0.2, 0.5, 0.8])
def test_the_formula_for_the_queue_matches_a_simulated_one(load):
    random, wait, total, count = Random(1), 0, 0, 300_000
    for _ in range(count):
        wait = max(0, wait + 2 - random.expovariate(load / 2))
        total += wait + 2
    assert md1_queue.mean_time(2, load) == pytest.approx(total / count, rel=0.03)


@pytest.mark.parametrize(("left_s", "delay_s"), [(0.1, 0.23), (0.3, 0.45), (0.5, 0.89), (2.5, 3.53)])
def test_a_segment_arrives_with_the_first_try_after_an_outage(left_s, delay_s):
    assert tcp_timeout.delay_s(0.01, left_s) == pytest.approx(delay_s)


@pytest.mark.parametrize(("stations", "mbit"), [(5, 29.83), (20, 26.29), (50, 23.56)])
def test_bianchis_model_gives_what_ns3_computes_for_it(stations, mbit):
    """Its frames have 1,500 B of payload and 34 B of headers. It accepts an error of 1.5%."""
    frames = saturated_wifi.frames_per_s(stations, 1534 - saturated_wifi.EXTRA_BYTES, 54)
    assert frames * 1500 * 8 / 1e6 == pytest.approx(mbit, rel=0.015)


def test_plain_mininet_gets_the_same_link():
    trials = load_experiment(str(experiment_file("stock-mininet")), {}).trials
    setup = next(trial.setup for trial in trials if trial.labels["programs"] == "ping")
    usual, longer, no_offload = (
        guest_job(setup.model_dump(mode="json"), mininet) for mininet in (AS_USUAL, LONGER_QUEUE, NO_OFFLOAD)
    )
    assert usual["link"] == {"bw": 5, "delay": "25ms", "loss": 10, "max_queue_size": 50}
    assert usual["offload"]
    assert longer == usual | {"link": usual["link"] | {"max_queue_size": 60}}
    assert no_offload == usual | {"offload": False}


@pytest.mark.parametrize(
    ("read", "log", "text", "value"),
    [
        ("ping_median_ms", "ping", "ttl=64 time=50.2 ms\nttl=64 time=165 ms\nttl=64 time=51 ms\n", 51),
        ("ping_loss_percent", "ping", "500 packets transmitted, 450 received, 10% packet loss", 10),
        ("ddsperf_round_trip_ms", "ddsperf", "mean 90.1us min 30.0us 50% 80.500us 90% 99.0us", 0.161),
        ("mosquitto_median_ms", "mosquitto_sub", "5.025 5.0\n6.026 6.0\n7.3 7.0\n", 26),
        ("mosquitto_mean_ms", "mosquitto_sub", "5.025 5.0\n6.026 6.0\n7.3 7.0\n", 117),
    ],
)
def test_programs_output_is_read_and_an_empty_one_is_refused(tmp_path, read, log, text, value):
    (tmp_path / f"{log}.log").write_text(text)
    assert getattr(program_output, read)(tmp_path) == pytest.approx(value)
    (tmp_path / f"{log}.log").write_text("Connection refused\n")
    with pytest.raises(MeasurementError, match="has no results"):
        getattr(program_output, read)(tmp_path)
