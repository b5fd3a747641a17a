"""The benchmarks that run in the lab. tests/bench starts it, as: main.py RELEASE_DIR PART [NODES JOBS]."""

import signal
import sys
from pathlib import Path

from cluster import cluster
from cost import against_clustermgtd, soak, steady
from load import load
from pages import pages
from probes import probes
from speed import reaction, storm


def main(release: Path, part: str, nodes: int = 256, jobs: int = 100) -> None:
    if part == "large":
        with cluster(release, 4096, 2000) as lab:
            against_clustermgtd(lab, steady(lab, most_percent=3, most_megabytes=64))
            reaction(lab)
    elif part == "storm":
        # With 2,000 running on this one machine, slurmctld dies for lack of threads as it ends them.
        with cluster(release, 4096, 2000, waiting=1500, is_varied=False) as lab:
            storm(lab)
    elif part == "pages":
        with cluster(release, 4096, 100) as lab:
            pages(lab)
    elif part == "load":
        with cluster(release, 16, 40, is_varied=False) as lab:
            load(lab)
    elif part == "probes":
        probes(release)
    elif part == "small":
        with cluster(release, 256, 100) as lab:
            steady(lab, most_percent=1, most_megabytes=36)
    else:
        with cluster(release, nodes, jobs) as lab:
            soak(lab)


if __name__ == "__main__":
    # So that the lab is taken down.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    main(Path(sys.argv[1]).resolve(), sys.argv[2], *map(int, sys.argv[3:]))
