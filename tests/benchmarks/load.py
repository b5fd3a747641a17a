"""Bursts of failures, of waiting jobs, of errors and of approvals."""

import time

from cost import POLL_SECONDS
from lab import Lab, report, until

ERROR = "[2026-01-01T00:00:00.000] error: slurm_receive_msg [10.1.2.3:40412]: Zero Bytes were transmitted\n"


def load(lab: Lab) -> None:
    lab.sh("""scancel --partition live; cd /opt/slurm/etc
        sed -i -e '1a MaxArraySize=10001' -e '1a MaxJobCount=50000' -e '1a MinJobAge=60' slurm.conf
        systemctl restart slurmctld compute@ip-127-1-1-{11,12,13}""")
    for burst in (approvals, errors, failures, waiting):
        lab.start_daemon()
        burst(lab)


def approvals(lab: Lab) -> None:
    def runs() -> list[dict[str, str]]:
        return [it for it in lab.get("runs")["items"] if it["runbook"] == "protect-head"]

    until("a run", runs)
    approve = f"headwarden approve --no-wait {runs()[0]['id']} >/dev/null 2>&1 && echo taken"
    taken = lab.sh(f"for _ in $(seq 8); do ({approve}) & done; wait").count("taken")
    report("8 approvals at once", f"{taken} taken, {len(runs())} run", "one", taken == len(runs()) == 1)


def errors(lab: Lab, megabytes: int = 119) -> None:
    before = sum(lab.cpu_seconds())
    with (lab.root / "var/log/slurm/slurmctld.log").open("a") as log:
        log.write(ERROR * (megabytes * 1_000_000 // len(ERROR)))
    time.sleep(2 * POLL_SECONDS)
    spent = sum(lab.cpu_seconds()) - before
    report(f"{megabytes} MB of errors in slurmctld.log", f"{spent:.2f} s of CPU", "3 s", spent < 3)


def failures(lab: Lab, count: int = 10_000) -> None:
    def recorded(cause: str) -> int:
        query = f"SELECT count(*) FROM jobs WHERE body LIKE '%\\\"failed\\\"%{cause}%'"
        return int(lab.sh(f'sqlite3 -readonly /var/lib/headwarden/headwarden.db "{query}"'))

    lab.sh(f"""cd /fsx; sbatch --quiet -p live --mem=1 --array=1-{count} \\
        --wrap 'echo torch.OutOfMemoryError: CUDA out of memory.; exit 1'""")
    for part in range(1, 11):
        until("the failures", lambda: recorded("") >= count * part // 10, pause=10)  # noqa: B023
    right, peak = recorded("gpu.oom"), lab.megabytes("VmHWM")
    found = f"{right} recorded with the right cause, in {peak:.1f} MB"
    report(f"{count} failures", found, "all, in 64 MB", right == count and peak < 64)


def waiting(lab: Lab, users: int = 50, each: int = 400) -> None:
    # The failed jobs are forgotten first. An update of some of its tasks splits an array.
    until("an empty queue", lambda: not lab.sh("squeue -h -t all | wc -l").strip("0"), pause=10)
    lab.sh(f"""cd /fsx; for user in $(seq {users}); do
        useradd waiter$user
        job=$(runuser -u waiter$user -- sbatch --parsable --hold --array=0-{each} --wrap true)
        scontrol update JobId="${{job}}_[1-{each}]" Comment=split
        done""")
    jobs = lab.sh("squeue -h -O JobID | wc -l")
    time.sleep(2 * POLL_SECONDS)
    before = sum(lab.cpu_seconds())
    time.sleep(120)
    percent = (sum(lab.cpu_seconds()) - before) / 1.2
    report(f"{jobs} waiting jobs of {users} users", f"{percent:.2f}% of a core", "3%", percent < 3)
