use crate::lab::Lab;

#[test]
#[ignore = "needs the lab"]
fn a_bundle_is_whole_and_keeps_the_databases_password_while_slurm_and_the_daemon_are_down() {
    let lab = Lab::watched();
    let password = lab.sh("sed -n 's/^StoragePass=//p' /opt/slurm/etc/slurmdbd.conf");
    lab.sh(&format!("echo 'KEPT {password}' >>/var/log/slurm/slurmctld.log"));
    let unpack = |name: &str| {
        lab.sh(&format!("mkdir /root/{name}; cd /root/{name}; headwarden bundle; tar -xf *.tar.gz --strip-components=1"));
        assert!(!lab.works(&format!("grep -rF -- '{password}' /root/{name}")));
        lab.sh(&format!("cd /root/{name}; grep 'KEPT \\*' logs/slurmctld.log; grep PartitionName slurm/slurm.conf"));
    };

    unpack("up");
    lab.sh("cd /root/up; grep 'is UP' commands/ping.txt; grep idle commands/sinfo.txt; grep ip-127-1-1-11 nodes.json
        grep JOBID commands/squeue.txt; grep REASON commands/reasons.txt; grep slurmctld commands/journal.txt
        grep slurmdbd commands/journal-by-name.txt");

    lab.sh("systemctl stop headwarden slurmdbd; systemctl kill --signal=STOP slurmctld");
    unpack("down");
    lab.sh(
        "cd /root/down; grep slurm.controller check.json; grep slurm.config-at-risk incidents.json
        grep 'is DOWN' commands/ping.txt; grep 'inactive (dead)' commands/units.txt",
    );
}
