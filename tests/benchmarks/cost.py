"""What watching costs."""

import importlib
import statistics
import time

from cluster import names, slim
from lab import Lab, report

POLL_SECONDS = 10

# Every source is read at least once in this time.
WINDOW_SECONDS = 300

NODE_POLL = (
    "sinfo --noheader --all --Format "
    "'PartitionName:|,Available:|,NodeList:|,StateComplete:|,User:|,TimeStamp:|,Reason:~e~';"
    "scontrol --oneliner show reservation"
)


def steady(lab: Lab, most_percent: float, most_megabytes: float) -> float:
    """Returns the CPU seconds that the daemon itself spends in one poll's time, on all its sources."""
    lab.start_daemon()
    time.sleep(60)
    before, last_event = lab.cpu_seconds(), lab.get("events?limit=1")["items"][0]["id"]
    time.sleep(WINDOW_SECONDS)
    own, children = (100 * (b - a) / WINDOW_SECONDS for a, b in zip(before, lab.cpu_seconds()))
    now, peak = lab.megabytes("VmRSS"), lab.megabytes("VmHWM")
    if blind := lab.blind_sources():
        raise RuntimeError(f"it does not read {blind}")

    found = f"{own + children:.2f}% of a core, of which its children {children:.2f}%"
    report("steady CPU", found, f"{most_percent}%", own + children < most_percent)
    report(
        "resident memory",
        f"{now:.1f} MB, at most {peak:.1f} MB",
        f"{most_megabytes} MB",
        peak < most_megabytes,
    )
    events = [it["summary"] for it in lab.get(f"events?after={last_event}")["items"]]
    report("events of an unchanged cluster", f"{len(events)} {events[:3]}", "0", not events)
    return own / 100 * POLL_SECONDS


def cpu_of(lab: Lab, commands: str, rounds: int = 20) -> float:
    script = f"TIMEFORMAT='%U %S'; {{ time for _ in $(seq {rounds}); do {commands}; done >/dev/null; }} 2>&1"
    return sum(map(float, lab.sh(script).split())) / rounds


def against_clustermgtd(lab: Lab, own: float) -> None:
    """Ours is an upper bound, since it counts all that the daemon does besides."""
    theirs = importlib.import_module("common.schedulers.slurm_commands")
    # Its parser takes only names of ParallelCluster's form.
    text, times = lab.sh("scontrol show nodes").replace("NodeName=ip-127-1-", "NodeName=dev-st-g"), []
    for _ in range(5):
        start = time.process_time()
        records = theirs._extract_scontrol_records(text, theirs.SCONTROL_NODE_INFO_FIELD_REGEX)
        parsed = theirs._parse_nodes_info(records)
        times.append(time.process_time() - start)
        if len(parsed) != len(names(lab)):
            raise RuntimeError(f"clustermgtd found {len(parsed)} nodes")
    parser, scontrol = statistics.median(times), cpu_of(lab, "scontrol show nodes")
    commands = cpu_of(lab, slim(NODE_POLL))
    ratio = (commands + own) / (scontrol + parser)
    found = (
        f"commands {commands * 1000:.0f} ms + daemon at most {own * 1000:.0f} ms, against clustermgtd's "
        f"scontrol {scontrol * 1000:.0f} ms + parser {parser * 1000:.0f} ms, or {ratio:.2f}"
    )
    report("CPU for one poll of the nodes", found, "0.25", ratio <= 0.25)


def soak(lab: Lab, polls: int = 10_000) -> None:
    """Every clock runs a hundred times as fast, while a node comes and goes and the status is read."""
    lab.start_daemon("slurm.poll = '100ms'\naws.poll = '300ms'\njobs.poll = '300ms'")
    lab.sh(slim("sdiag --reset"))
    node, samples, done = names(lab)[5], list[tuple[int, float]](), 0
    while done < polls:
        for state in ("drain reason='Prolog error'", "undrain"):
            lab.sh(slim(f"scontrol update node={node} state={state}"))
            time.sleep(2)
            lab.fetch("status")
        # Only the poll of the nodes asks for reservations.
        done = int(lab.sh(slim("sdiag | grep -oP 'REQUEST_RESERVATION_INFO.*count:\\K\\d+'")))
        # The kernel may drop pages of the program's file, which would hide a leak.
        samples.append((done * 10 // polls, lab.megabytes("RssAnon")))
    tenths = [statistics.median(size for at, size in samples if at == tenth) for tenth in range(10)]
    sizes = " ".join(f"{size:.1f}" for size in tenths)
    found = f"{sizes} MB; {lab.megabytes('VmHWM'):.1f} MB in all at most"
    what = f"anonymous memory in each tenth of {done} polls"
    report(what, found, "1 MB more than the third", tenths[-1] - tenths[2] < 1)
