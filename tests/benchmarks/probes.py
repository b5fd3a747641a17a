"""How long a probe of live nodes takes, with every slurmd on this one machine."""

import os
import statistics
import time
from contextlib import ExitStack
from pathlib import Path

from lab import Lab, headnode, report

NODES = 32
TIME_LIMIT = 15


def seconds_for(lab: Lab, nodes: str, expected: str, rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        said = lab.sh(f"headwarden probe {nodes} || true")
        times.append(time.perf_counter() - start)
        if not said.endswith(expected):
            raise RuntimeError(said)
    return statistics.median(times)


def probes(release: Path) -> None:
    name = f"bench-{os.getpid()}"
    with ExitStack() as stack:
        stack.callback(headnode, "down", name)
        headnode("up", name, str(NODES))
        headnode("install", name, str(release / "headwarden"))
        lab = Lab(name)
        # Or the controller would mark the two silent nodes, and no probe would wait for them.
        lab.sh(
            "sed -i 's/^SlurmdTimeout=.*/SlurmdTimeout=0/' /opt/slurm/etc/slurm.conf; /opt/lab/reconfigure"
        )
        lab.sh("/opt/lab/fit-gpus; systemctl start headwarden; until headwarden status; do sleep 1; done")

        one = seconds_for(lab, "ip-127-1-1-11", "1 pass, 0 fail, 0 unknown", 9)
        report("a sound node", f"{one:.2f} s", "2 s", one < 2)
        live = seconds_for(lab, "all", f"{NODES} pass, 0 fail, 0 unknown", 5)
        print(f"{NODES} live nodes: {live:.2f} s")
        lab.sh("systemctl stop compute@ip-127-1-1-12")
        lab.sh("systemctl kill --kill-whom=main --signal=STOP compute@ip-127-1-1-13")
        hurt = seconds_for(lab, "all", f"{NODES - 2} pass, 0 fail, 2 unknown", 3)
        what = "with one slurmd dead and one frozen"
        report(what, f"{hurt:.2f} s", f"{TIME_LIMIT} s more", hurt <= live + TIME_LIMIT)
