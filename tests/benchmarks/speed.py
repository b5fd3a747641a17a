"""How soon trouble shows, and how the API holds up under it."""

import random
import statistics
import time
from datetime import datetime
from typing import Any

from cluster import names, slim
from lab import Lab, report, until

AGENT = "sagemaker-cluster-agent"
HOLD_DOWN_SECONDS = 30


def seconds(times: list[float]) -> str:
    return f"median {statistics.median(times):.2f} s, most {max(times):.2f} s of {len(times)}"


def until_incident(lab: Lab, cause: str, damage: str) -> float:
    def newest() -> Any:
        incidents = lab.get("incidents?state=all&limit=5")["items"]
        opened = (datetime.fromisoformat(it["since"]).timestamp() for it in incidents if it["cause"] == cause)
        return max(opened, default=0)

    began = float(lab.sh(f"date +%s.%N; {damage}"))
    until(cause, lambda: newest() > began)
    return float(newest()) - began


def reaction(lab: Lab) -> None:
    units, files, nodes, readings = [], [], [], []
    for node in names(lab)[3:8]:
        # With a history, the same fault would only reopen its incident.
        lab.start_daemon()
        time.sleep(4 + random.random())
        units.append(until_incident(lab, "hyperpod.agent", f"systemctl stop {AGENT}"))
        lab.sh(f"systemctl start {AGENT}")
        time.sleep(4 + random.random())
        files.append(until_incident(lab, "slurm.config-missing", "rm /opt/slurm/etc/slurm.conf"))
        until("the file", (lab.root / "opt/slurm-24.11/etc/slurm.conf").exists)
        time.sleep(5 + 10 * random.random())

        lab.sh(slim(f"scontrol update node={node} state=drain reason=bench"))
        began, read_at = time.monotonic(), set()
        while b"bench" not in lab.fetch(f"events?subject={node}&source=nodes"):
            read_at |= {it["read_at"] for it in lab.get("status")["sources"] if it["name"] == "nodes"}
            time.sleep(0.05)
        nodes.append(time.monotonic() - began)
        readings.append(len(read_at))
    report("a dead unit becomes an incident", seconds(units), "1 s", max(units) <= 1)
    report("a deleted config becomes an incident", seconds(files), "1 s", max(files) <= 1)
    found = f"in {max(readings)} poll at most; {seconds(nodes)}"
    report("a node's change becomes an event", found, "one poll", max(readings) <= 1)


def storm(lab: Lab) -> None:
    """Every node goes down, and takes its jobs along. The channel never answers, so its queue counts the messages."""
    lab.start_daemon(
        f"incidents.hold_down = '{HOLD_DOWN_SECONDS}s'\nrunbooks.protect-head.mode = 'off'\n"
        "notify.hook = { kind = 'webhook', url = 'http://127.0.0.1:9', secret = 'none' }"
    )
    time.sleep(20)
    # Otherwise the two live nodes would come back, and end their jobs on the head's cores.
    lab.sh("pkill -STOP -x 'slurmd|slurmstepd'")
    lab.sh(slim("scontrol update node=ALL state=down reason='Not responding'"))
    times, end = [], time.monotonic() + 3 * HOLD_DOWN_SECONDS
    while time.monotonic() < end:
        times.append(lab.seconds_for("status") * 1000)
        time.sleep(0.05)

    incidents = [it for it in lab.get("incidents?state=all")["items"] if it["severity"] != "info"]
    sizes = [(it["rule"], len(it["nodes"])) for it in incidents]
    messages = lab.get("status")["deliveries"][0]["queued"]
    is_one = sizes == [("not-responding", len(names(lab)))] and messages == 1
    report("every node down", f"incidents {sizes}, messages {messages}", "one of each", is_one)
    p99 = statistics.quantiles(times, n=100)[98]
    found = f"median {statistics.median(times):.1f} ms, p99 {p99:.1f} ms of {len(times)}"
    report("GET /v1/status meanwhile", found, "20 ms", p99 < 20)
    peak = lab.megabytes("VmHWM")
    report("resident memory meanwhile", f"at most {peak:.1f} MB", "64 MB", peak < 64)
