"""The messages of unmodified programs, checked against what their subscribers logged."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from lab import report_of, slow_but

pytestmark = pytest.mark.emulation
BROKER = {"host": "broker", "run": ["mosquitto", "-c", "broker.conf"], "ready": 1883, "exit": "never"}
CLOUD = {"kind": "cloud", "broker_site": "second", "wan": {"delay": "20ms"}}
URGENT = ["nice", "-n", -20]
"""The logs are the truth only if the programs that write them do not wait for a CPU."""
SHORT_QUEUE = """
max_queued_messages 25
max_inflight_messages 5
connection up
address {broker}:1883
topic fleet/# out 1 "" site/
cleansession false
"""
RECONNECTING = """
max_queued_messages 100
connection up
address {broker}:1883
topic fleet/# out 1
cleansession false
keepalive_interval 5
restart_timeout 2
"""
TLS_PUBLISHER = """
import ssl, sys, time
from paho.mqtt.client import CallbackAPIVersion, Client
client, context = Client(CallbackAPIVersion.VERSION2), ssl.create_default_context(cafile="cert.pem")
context.check_hostname = False
client.tls_set_context(context)
client.connect(sys.argv[1], 8883)
client.loop_start()
time.sleep(0.3)
for number in range(150):
    client.publish("fleet/1", f"{number} {time.time()}")
    time.sleep(0.02)
time.sleep(2)
"""


@pytest.fixture
def lab(lab):
    shutil.copytree(Path(__file__).with_name("own_programs"), lab.folder, dirs_exist_ok=True)
    return lab


def subscriber(topic, *arguments):
    run = [*URGENT, "mosquitto_sub", "-h", "{broker}", "-t", topic, "-F", "%U %p", *arguments]
    return {"host": "sub1", "run": run, "exit": "never"}


def device(count, pause_s, qos, broker="{broker}"):
    return {"host": "dev", "wait": "300ms", "run": [*URGENT, "sh", "device.sh", broker, count, pause_s, qos]}


def bridged(lab, config, uplink, count, pause_s, topic, **keys):
    """A device publishes to an edge broker, whose bridge crosses the link site-dc to the subscriber's broker."""
    (lab.folder / "edge.conf").write_text((lab.folder / "broker.conf").read_text() + config)
    links = [["site", "dev"], ["site", "edge"], {"between": ["site", "dc"]} | uplink]
    network = {
        "kind": "custom",
        "hosts": ["dev", "edge", "broker", "sub1"],
        "switches": ["site", "dc"],
        "links": [*links, ["dc", "broker"], ["dc", "sub1"]],
    }
    edge = BROKER | {"host": "edge", "run": ["mosquitto", "-c", "edge.conf"]}
    programs = (BROKER, edge, subscriber(topic, "-q", 1), device(count, pause_s, 1, "{edge}"))
    return commands(network, *programs, templates=["edge.conf"], **keys)


def commands(topology, *programs, **keys):
    workload = {"kind": "commands", "files": ["broker.conf", "device.sh"], "programs": list(programs)}
    return {"topology": topology, "workload": workload | keys}


def logged(run, host="sub1"):
    """For each line of a log: the time of arrival, the message's number, and the time of writing."""
    lines = next(run.path.glob(f"trials/*/logs/{host}.log")).read_text().splitlines()
    return [line.split()[:3] for line in lines if line[:1].isdigit()]


def logged_ms(run, host="sub1"):
    """The delay of each message until it first arrived. QoS 1 may deliver a message twice."""
    delays_ms = {}
    for arrived, number, written in logged(run, host):
        delays_ms.setdefault((number, written), 1e3 * (float(arrived) - float(written)))
    return np.array(list(delays_ms.values()))


def assert_agrees(row, truth_ms):
    """The target: equal counts, and the median and 99th percentile within 5% or 10 ms."""
    assert row.delivered == len(truth_ms)
    assert [row.delay_p50_ms, row.delay_p99_ms] == pytest.approx(
        np.percentile(truth_ms, [50, 99]), rel=0.05, abs=10
    )


def cut(link, at, duration):
    return {"events": [{"kind": "down", "at": at, "link": link, "duration": duration}]}


def test_a_limit_on_drops_fails_when_no_subscription_matches(lab):
    content = commands("lan", BROKER, subscriber("flet/#"), device(20, 0.01, 1))
    run = lab.run(content | {"limits": {"packet_drop_rate": "0%"}}, status=1)
    (row,) = run.summary.itertuples()
    assert (row.published, row.unmatched, row.expected, row.packet_drop_rate) == (20, 20, 0, 0)
    assert row.delivered == len(logged_ms(run)) == 0
    assert row.over_limits == "packet_drop_rate"
    assert "subscribers asked for flet/#" in run.flags.set_index("flag")["evidence"]["unmatched"]
    assert "No subscriber got any message" in (run.path / "report.html").read_text()


@pytest.mark.parametrize(
    ("count", "at", "outage", "slowdown"),
    [
        (50, "800ms", "2s", 1),
        pytest.param(50, "800ms", "2s", 3, marks=pytest.mark.slow),
        pytest.param(280, "1.3s", "3s", 1, marks=pytest.mark.slow),
    ],
)
def test_time_in_the_senders_socket_is_counted(lab, count, at, outage, slowdown):
    """In the short form most messages wait for seconds, so that 5% is more than a stall of this machine."""
    content = commands(CLOUD, BROKER, subscriber("fleet/#"), device(count, 0.02, 0), drain="3.5s")
    run = lab.run(content | cut("wan", at, outage) | {"slowdown": slowdown})
    (row,) = run.summary.itertuples()
    assert (row.expected, row.delivered) == (count, count)
    assert (run.messages(row.trial)["sender_ms"] > 300).sum() > 20
    assert_agrees(row, logged_ms(run))
    assert len(run.deliveries(row.trial)) == row.packets


def test_a_bridge_with_a_prefix_and_a_short_queue_loses_what_the_log_lacks(lab):
    content = bridged(lab, SHORT_QUEUE, {"delay": "20ms"}, 60, 0.02, "site/fleet/#", drain="2.5s")
    limits = {"delay_p50": "1min", "topics": {"fleet/1/reading": {"drop_rate": "1%"}}}
    run = lab.run(content | cut("site-dc", "800ms", "1.3s") | {"limits": limits}, status=1)
    (row,), (topic,) = run.summary.itertuples(), run.topics.itertuples()
    assert (row.expected, row.unmatched) == (60, 0)
    assert (topic.name, topic.published, topic.delivered) == ("fleet/1/reading", 60, row.delivered)
    assert row.over_limits == "fleet/1/reading:drop_rate"
    assert set(run.messages(row.trial)["last_seen"].dropna()) == {"in the broker on edge"}
    assert_agrees(row, logged_ms(run))
    assert "last seen in the broker on edge" in (run.path / "report.html").read_text()


@pytest.mark.slow
def test_a_bridge_that_must_connect_again_loses_what_the_log_lacks(lab):
    uplink = {"rate": "2Mbit", "delay": "40ms"}
    content = bridged(lab, RECONNECTING, uplink, 320, 0.1, "fleet/#", drain="5s")
    run = lab.run(content | cut("site-dc", "3s", "20s"))
    (row,) = run.summary.itertuples()
    assert row.expected == 320
    assert 100 < row.delivered < 250
    assert row.delivered + row.duplicates == len(logged(run))
    assert_agrees(row, logged_ms(run))


@pytest.mark.slow
def test_a_subscriber_gets_a_qos_2_message_a_round_trip_after_its_publish_packet(lab):
    far = {"kind": "cloud", "broker_site": "first", "wan": {"delay": "150ms"}}
    late = device(20, 0.1, 2) | {"wait": "2s"}
    run = lab.run(commands(far, BROKER, subscriber("fleet/#", "-q", 2), late, drain="1s"))
    (row,) = run.summary.itertuples()
    assert row.delay_p50_ms > 450
    assert_agrees(row, logged_ms(run))


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["outage", "narrow link"])
def test_a_backlog_in_the_client_library_is_flagged(lab, cause):
    content = commands(CLOUD, BROKER, subscriber("fleet/#"), device(150, 0.02, 1), drain="2s")
    narrow = {"topology": CLOUD | {"wan": {"delay": "20ms", "rate": "10kbit"}}}
    run = lab.run(content | (cut("wan", "1.2s", "1.5s") if cause == "outage" else narrow))
    assert "max_inflight" in run.flags.set_index("flag")["evidence"]["backlog_unseen"]
    assert "the real delays and drops may be higher" in report_of(run)


@pytest.mark.parametrize("vendor", slow_but(["cyclone", "rti"], "cyclone"))
def test_dds_samples_reach_the_readers_that_match(lab, vendor):
    def program(host, role, **keys):
        run = [*URGENT, sys.executable, "dds_program.py", vendor, role]
        return {"host": host, "run": run, "exit": "never"} | keys

    readers = [program("sub1", "reliable"), program("sub2", "best_effort"), program("sub3", "elsewhere")]
    start = "touch go; for n in $(seq 600); do [ -e done ] && break; sleep 0.05; done"
    programs = (*readers, program("pub", "writer", ready=9000), {"host": "pub", "run": ["sh", "-c", start]})
    lossy = {"kind": "lan", "trunk": {"delay": "20ms", "loss": "8%"}}
    run = lab.run(commands(lossy, *programs, files=["dds_program.py"], drain="2s"))
    (row,) = run.summary.itertuples()
    messages = run.messages(row.trial)
    assert (row.published, row.unmatched, row.expected) == (200, 0, 400)
    assert row.lost > 0
    assert len(logged_ms(run, "sub3")) == 0
    for host in ("sub1", "sub2"):
        delays_ms = messages.loc[messages["subscriber"] == host, "delay_ms"].dropna()
        truth_ms = logged_ms(run, host)
        assert len(delays_ms) == len(truth_ms)
        assert np.median(delays_ms) == pytest.approx(np.median(truth_ms), rel=0.05, abs=10)
        # A stall of this machine can raise the log's tail, but nothing can put it below the time on the wire.
        assert (np.sort(delays_ms) < np.sort(truth_ms) + 1).all()
    assert not {"not_followed", "backlog_unseen"} & set(run.flags["flag"])


@pytest.mark.slow
@pytest.mark.parametrize("vendor", ["cyclone", "rti"])
def test_two_dds_programs_on_one_host_each_count_what_they_got(lab, vendor):
    """RTI sends each program its own copy, and Cyclone sends one by multicast."""

    def program(host, role, **keys):
        run = [*URGENT, sys.executable, "dds_program.py", vendor, role]
        return {"host": host, "run": run, "exit": "never"} | keys

    readers = [program("sub1", "best_effort", name=name) for name in ("one", "two")]
    start = "touch go; for n in $(seq 600); do [ -e done ] && break; sleep 0.05; done"
    programs = (*readers, program("pub", "writer", ready=9000), {"host": "pub", "run": ["sh", "-c", start]})
    lossy = {"kind": "lan", "trunk": {"delay": "20ms", "loss": "8%"}}
    run = lab.run(commands(lossy, *programs, files=["dds_program.py"], drain="1s"))
    (row,) = run.summary.itertuples()
    delivered = run.messages(row.trial).groupby("subscriber", observed=True)["delay_ms"].count()
    logged = [len(logged_ms(run, name)) for name in ("one", "two")]
    assert (row.expected, sorted(delivered)) == (400, sorted(logged))
    assert row.lost > 0
    assert "not_followed" not in set(run.flags["flag"])


@pytest.mark.slow
def test_tls_is_followed_with_a_key_log_and_flagged_without(lab):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=b -keyout key.pem -out cert.pem"
    subprocess.run(["openssl", *request.split()], cwd=lab.folder, check=True, capture_output=True)
    with (lab.folder / "broker.conf").open("a") as config:
        config.write("listener 8883\ncertfile cert.pem\nkeyfile key.pem\n")
    (lab.folder / "publish.py").write_text(TLS_PUBLISHER)
    secret = ["mosquitto_pub", "-h", "{broker}", "-p", 8883, "--cafile", "cert.pem", "--insecure"]
    programs = [
        BROKER,
        subscriber("fleet/#"),
        {"host": "dev2", "wait": "300ms", "run": [*secret, "-t", "x", "-n"]},
        {"host": "dev", "run": [*URGENT, sys.executable, "publish.py", "{broker}"]},
    ]
    content = commands(
        CLOUD, *programs, files=["broker.conf", "cert.pem", "key.pem", "publish.py"], drain="2s"
    )
    run = lab.run(content | cut("wan", "2s", "1.5s"))
    (row,) = run.summary.itertuples()
    messages, truth_ms = run.messages(row.trial), logged_ms(run)
    assert (row.published, row.delivered) == (150, 150)
    assert (messages["sender_ms"] > 300).sum() > 20
    assert_agrees(row, truth_ms)
    assert "under TLS are hidden" in run.flags.set_index("flag")["evidence"]["not_followed"]
