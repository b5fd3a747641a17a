//! Our reading of host lists and slurm.conf, against Slurm's own.

use std::collections::BTreeSet;

use headwarden_slurm_conf::{Config, MAIN, Snapshot, hostlist};

use crate::lab::{CONF, Lab};

fn random_list(random: &mut fastrand::Rng) -> String {
    let range = |random: &mut fastrand::Rng| {
        let (low, width) =
            ([0, 7, 95, 998][random.usize(..4)] + random.u32(..4), random.usize(1..5));
        match random.u32(..7) {
            0 => format!("{low:0width$}"),
            more => format!("{low:0width$}-{:0width$}", low + more),
        }
    };
    let pattern = |random: &mut fastrand::Rng| {
        let mut text = ["n", "ip-10-1-2-", "gpu_0", "a.b"][random.usize(..4)].to_owned();
        for part in 0..random.usize(..3) {
            let ranges: Vec<_> = (0..random.usize(1..4)).map(|_| range(random)).collect();
            text += &format!("{}[{}]", if part == 0 { "" } else { "-r" }, ranges.join(","));
        }
        text
    };
    Vec::from_iter((0..random.usize(1..4)).map(|_| pattern(random))).join(",")
}

#[test]
#[ignore = "needs the lab"]
fn host_lists_expand_as_scontrol_expands_them() {
    let (lab, mut random) = (Lab::boot(), fastrand::Rng::with_seed(1));
    let given: Vec<_> = (0..200).map(|_| random_list(&mut random)).collect();
    let compressed = given.iter().map(|list| hostlist::compress(hostlist::expand(list).unwrap()));
    let lists: Vec<_> = given.iter().cloned().chain(compressed).collect();
    std::fs::write(lab.path("/root/lists"), lists.join("\n") + "\n").unwrap();
    let theirs = lab.sh(
        "while read -r list; do scontrol show hostnames \"$list\" | paste -sd,; done </root/lists",
    );
    assert_eq!(theirs.lines().count(), lists.len());
    for (list, theirs) in lists.iter().zip(theirs.lines()) {
        assert_eq!(hostlist::expand(list).unwrap().join(","), theirs, "{list}");
    }
}

/// Each is put at the end of the lab's slurm.conf.
const EDITS: [&str; 22] = [
    "KillWait=7",
    "killwait = 8 # KillWait=9",
    "KillWait=\\\n11",
    "KillWait=\"12\"\r",
    "KillWait=13\nKillWait=14",
    "\tKILLWAIT=15 \\\\",
    "KillWait=soon",
    "KillWait",
    "NoSuchKey=1",
    "Include extra.conf",
    "include\t./extra.conf # why",
    "#Include nothing.conf",
    "NodeName=x[08-11] NodeAddr=127.2.0.[8-11] State=CLOUD",
    "NodeName=DEFAULT CPUs=2\nnodename=x1,y2 \\\r\n NodeAddr=127.2.0.1,127.2.0.2 State=CLOUD",
    "NodeName=x[3-1] State=CLOUD",
    "NodeName=x[1-2 State=CLOUD",
    "NodeName=ip-127-1-1-11 NodeAddr=127.2.0.1",
    "PartitionName=DEFAULT MaxTime=5\npartitionname=\"ops\" Nodes=ip-127-1-1-[11-12]",
    "PartitionName=ops Nodes=nosuch",
    "PartitionName=ops Nodes=ALL MaxTime=long",
    "SelectType=select/nosuch",
    "SchedulerType=sched/builtin",
];

#[test]
#[ignore = "needs the lab"]
fn a_config_is_judged_and_read_as_a_real_controller_does() {
    let lab = Lab::boot();
    let (plain, extra) =
        (lab.sh(&format!("cat {CONF}")), "KillWait=21\nPartitionName=more Nodes=ALL\n");
    let etc = lab.path("/opt/slurm-24.11/etc");
    std::fs::write(etc.join("extra.conf"), extra).unwrap();
    let mut verdicts = BTreeSet::new();
    for edit in EDITS {
        let text = format!("{plain}\n{edit}\n");
        lab.sh("systemctl stop slurmctld; systemctl reset-failed; rm -rf /var/spool/slurmctld/*");
        std::fs::write(etc.join(MAIN), &text).unwrap();
        let (_, check) = lab.cli("conf check");
        let guards = check["guards"].as_array().expect("guards");
        let is_valid = guards.iter().any(|it| it["name"] == "valid" && it["verdict"] == "pass");

        lab.attempt("systemctl start slurmctld");
        let starts = lab.until(edit, || match lab.works("scontrol ping") {
            false if lab.works("systemctl is-active slurmctld") => None,
            answers => Some(answers),
        });
        assert_eq!(is_valid, starts, "{edit:?}: {check}");
        verdicts.insert(starts);
        if starts {
            let ours = Config::new(&Snapshot::from_iter([(MAIN, &*text), ("extra.conf", extra)]));
            let theirs = |what: &str, key: &str| {
                let names =
                    lab.sh(&format!("scontrol show {what} | grep -oP '^{key} *= ?\\K\\S+'"));
                BTreeSet::from_iter(names.lines().map(str::to_owned))
            };
            let partitions = BTreeSet::from_iter(ours.partitions().into_iter().map(|it| it.name));
            let wait = BTreeSet::from([ours.get("KillWait").unwrap_or("30").to_owned()]);
            assert_eq!(
                [ours.node_names(), partitions, wait],
                [
                    theirs("nodes", "NodeName"),
                    theirs("partitions", "PartitionName"),
                    theirs("config", "KillWait")
                ],
                "{edit:?}"
            );
        }
    }
    assert_eq!(verdicts.len(), 2);
}
