"""Runs programs on Mininet as its own examples do. It uses nothing of pubsublab.

Mininet changes settings of the whole machine, so this runs only in the virtual machine that stock_mininet.py starts.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from mininet.link import TCLink
from mininet.net import Mininet
from mininet.node import Host
from mininet.nodelib import LinuxBridge

LIMIT_S = 120


def star_with_trunk(hosts: set[str], trunk: dict[str, Any]) -> Mininet:
    network = Mininet(switch=LinuxBridge, controller=None, autoStaticArp=True)
    near, far = network.addSwitch("s1"), network.addSwitch("s2")
    network.addLink(near, far, cls=TCLink, **trunk)
    for name in sorted(hosts):
        network.addLink(network.addHost(name), far if name.startswith("sub") else near)
    network.start()
    # A new bridge may not forward in its first second.
    time.sleep(2)
    return network


def wait_for_port(host: Host, port: int) -> None:
    deadline = time.monotonic() + LIMIT_S
    while not host.pexec(["ss", "--no-header", "--listening", "--tcp", f"sport = :{port}"])[0]:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{host} does not listen on port {port}")
        time.sleep(0.2)


def run(job: dict[str, Any], logs: Path) -> None:
    network = star_with_trunk({program["host"] for program in job["programs"]}, job["link"])
    if not job["offload"]:
        for host in network.hosts:
            host.pexec(["ip", "link", "set", str(host.intf()), "gso_max_segs", "1"])
    addresses = {host.name: host.IP() for host in network.hosts}
    servers, clients = [], []
    for program in job["programs"]:
        time.sleep(program["wait_s"])
        host, command = network[program["host"]], [word.format_map(addresses) for word in program["run"]]
        with (logs / f"{program['name']}.log").open("w") as log:
            process = host.popen(command, stdout=log, stderr=subprocess.STDOUT)
        (servers if program["exit"] == "never" else clients).append(process)
        if program["ready"]:
            wait_for_port(host, program["ready"])
    for process in clients:
        if process.wait(LIMIT_S):
            raise RuntimeError(f"{process.args} failed; its output is in {logs}")
    time.sleep(job["drain_s"])
    for process in servers:
        process.terminate()
        process.wait(LIMIT_S)
    network.stop()


def main() -> None:
    if not Path("/busybox").exists():
        sys.exit("This script is only for the virtual machine that validate.py starts.")
    for trial, job in json.loads(Path(sys.argv[1]).read_text()).items():
        (logs := Path("unfinished")).mkdir(exist_ok=True)
        run(job, logs)
        logs.rename(trial)


main()
