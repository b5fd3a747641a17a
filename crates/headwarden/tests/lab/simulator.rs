use std::time::Duration;

use headwarden_host::{Command, Exit, Runner};
use headwarden_sim::Head;

use crate::lab::Lab;

/// Every line that the simulator prints for a command is one that real Slurm prints too.
/// squeue's fields may come before the command and a semicolon.
async fn compare(lab: &Lab, head: &Head, line: &str) {
    let (fields, line) =
        line.split_once("; ").map_or((None, line), |(fields, line)| (Some(fields), line));
    let words: Vec<_> = line.split(' ').collect();
    let mut command = Command::new(words[0], words[1..].iter().copied(), Duration::ZERO);
    command.env.extend(fields.map(|fields| ("SQUEUE_FORMAT2", fields.to_owned())));
    let fields = fields.map(|fields| format!("SQUEUE_FORMAT2='{fields}'")).unwrap_or_default();
    let ours =
        head.run(command.env("SLURM_CONF", head.slurm_conf().to_string_lossy())).await.expect(line);
    let real = lab.attempt(&format!("{fields} SLURM_TIME_FORMAT=%s '{}'", words.join("' '")));
    assert_eq!(ours.exit == Exit::Success, real.status.success(), "{line}");

    // The lab's addresses are on loopback, its jobs are root's, and times differ.
    let normal = |text: &str| -> Vec<String> {
        let is_time = |line: &&str| line.starts_with("BOOT_TIME");
        text.replace("ip-127-", "ip-10-")
            .replace("|ubuntu|", "|root|")
            .lines()
            .filter(|line| !is_time(line))
            .map(str::to_owned)
            .collect()
    };
    for (ours, real) in [(&ours.stdout, &real.stdout), (&ours.stderr, &real.stderr)] {
        let real = normal(&String::from_utf8_lossy(real));
        for expected in normal(ours) {
            assert!(real.contains(&expected), "{line}: {expected:?} is not in {real:?}");
        }
    }
    assert_ne!(ours.text(), "", "{line}");
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn the_simulator_prints_what_slurm_does() {
    const DATABASE: &str = "sacctmgr --noheader --parsable2 list cluster format=cluster";
    let (lab, dir) = (Lab::boot(), tempfile::tempdir().unwrap());
    let head = Head::new(dir.path(), 2).unwrap();
    lab.sh("scontrol create PartitionName=debug Nodes=ip-127-1-1-11");
    lab.submit("-p debug");
    lab.submit("-p dev");
    lab.until_works("sacct -n -X -j 2 -o state | grep RUNNING");

    for line in [
        "scontrol ping",
        "scontrol show config",
        "scontrol show hostnames x",
        "sinfo --noheader --all --Format PartitionName:|,Available:|,NodeList:|,StateComplete:|,User:|,TimeStamp:|,Reason:~end~",
        "squeue --noheader --all --format=%A|%P|%N|%T|%u|%e|%8r",
        "scontrol --oneliner show reservation",
        "sdiag",
        "sacctmgr show config",
        "JobArrayID:|,State:|,exit_code:|,Partition:|,BatchHost:|,TimeLimit:|,BatchFlag:|,Comment:|; squeue --noheader --jobs=2",
        "sacct --noheader --parsable2 --allusers --allocations --state=running --format=JobIDRaw,Partition,NodeList,State,User,End",
        "systemctl show --property=LoadState,ActiveState,SubState -- munge slurmd nosuch",
        DATABASE,
    ] {
        compare(&lab, &head, line).await;
    }
    for (unit, line) in [
        ("mariadb", DATABASE),
        ("slurmdbd", DATABASE),
        ("munge", "scontrol ping"),
        ("slurmctld", "scontrol ping"),
    ] {
        lab.sh(&format!("systemctl stop {unit}"));
        head.stop(unit);
        compare(&lab, &head, line).await;
    }
}
