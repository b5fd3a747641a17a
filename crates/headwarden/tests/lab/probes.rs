//! Probes of real slurmd. The GPU tools are stand-ins, and so are the files that a test mounts for one node.

use serde_json::Value;

use crate::lab::{CONF, Lab, words};

/// The labs of a test run share two cores.
pub const PATIENT: &str = "slurm.poll = '1s'\njobs.poll = '500ms'\nprobes.timeout = '30s'";

pub fn node(number: usize) -> String {
    format!("ip-127-1-1-{}", 10 + number)
}

impl Lab {
    pub fn with_gpus(nodes: usize, toml: &str) -> Self {
        let lab = Self::boot_with(None, &nodes.to_string(), "0");
        lab.sh("/opt/lab/fit-gpus");
        lab.configure(&format!("{PATIENT}\n{toml}"));
        lab
    }

    pub fn afflict(&self, number: usize, faults: &str) {
        self.sh(&format!("echo {faults} >/run/faults/{}", node(number)));
    }

    fn slurmd(&self, number: usize) -> String {
        self.sh(&format!("systemctl show --value --property=MainPID compute@{}", node(number)))
    }

    /// Each slurmd has mounts of its own.
    fn on_node(&self, number: usize, script: &str) {
        self.sh(&format!(
            "nsenter --mount --target {} bash -eu <<'END'\n{script}\nEND",
            self.slurmd(number)
        ));
    }

    /// The exit status, and each node's verdict with the cause and rule of each finding.
    #[track_caller]
    fn probe(&self, nodes: &str) -> (i32, Vec<String>) {
        let (code, report) = self.cli(&format!("probe {nodes}"));
        let in_brief = |node: &Value| {
            let findings = node["findings"].as_array().expect("a list").iter();
            // The lab's nodes share one machine, where something or other waits for the disk.
            let findings = findings.filter(|it| it["rule"] != "stuck-process");
            findings
                .fold(words(node, ["verdict"]), |all, it| all + " " + &words(it, ["cause", "rule"]))
        };
        println!("{}", report["nodes"]);
        (code, report["nodes"].as_array().expect("a list").iter().map(in_brief).collect())
    }

    #[track_caller]
    fn assert_only_the_second_is(&self, expected: &str) {
        let code = ["pass", "fail", "unknown"].iter().position(|it| expected.starts_with(it));
        let all = ["pass", expected, "pass"].map(str::to_owned);
        assert_eq!(self.probe("all"), (code.expect("a verdict") as i32, all.into()));
    }
}

#[test]
#[ignore = "needs the lab"]
fn each_fault_of_a_gpu_or_in_the_kernels_log_is_named_on_its_node_alone() {
    let lab = Lab::with_gpus(3, "probes.automatic = false");
    lab.sh("install -D /opt/lab/node-tool /opt/aws/neuron/bin/neuron-ls");
    lab.start_daemon();
    for (fault, expected) in [
        ("missing", "fail gpu.hardware gpu-missing"),
        ("neuron-missing", "fail gpu.hardware neuron-missing"),
        ("ecc", "fail gpu.hardware gpu-ecc"),
        ("remap-pending", "fail gpu.hardware gpu-remap-pending"),
        (
            "remap-failed old-driver",
            "fail gpu.hardware gpu-remap-failed gpu.driver differs-from-peers",
        ),
        ("reset", "fail gpu.hardware gpu-needs-reset"),
        ("slowdown", "fail gpu.hardware gpu-slowdown"),
        ("nvlink", "fail gpu.hardware nvlink-down"),
        ("no-driver", "fail gpu.driver no-gpu-driver"),
        ("held", "fail gpu.unavailable gpu-held"),
        ("garbage", "unknown gpu.hardware not-seen gpu.hardware not-seen gpu.unavailable not-seen"),
        ("xid", "fail gpu.hardware gpu-xid gpu.program gpu-xid-of-a-program"),
        ("sxid", "fail gpu.hardware nvswitch-fatal"),
        ("ext4", "fail storage.mount file-system-damaged"),
        ("fabric", &format!("fail{}", " gpu.driver fabric-not-ready".repeat(4))),
        ("oom", "pass job.oom oom-kill"),
        ("", "pass"),
    ] {
        lab.afflict(2, fault);
        lab.assert_only_the_second_is(expected);
    }
}

#[test]
#[ignore = "needs the lab"]
fn each_fault_of_the_machine_and_a_sites_own_is_named_on_its_node_alone() {
    let lab = Lab::boot_with(None, "3", "0");
    lab.configure(&format!("{PATIENT}\nprobes.automatic = false"));
    lab.start_daemon();
    let card = "mkdir -p $card/{device,ports/1/hw_counters}; echo 0xefa1 >$card/device/device";
    for number in 1..=3 {
        lab.on_node(number, &format!("mount -t tmpfs none /sys/class; for card in /sys/class/infiniband/{{a,b}}; do {card}; done"));
    }
    let cover = |file, text| {
        format!(
            "printf '{text}' >/root/cover; chmod +x /root/cover; mount --bind /root/cover {file}"
        )
    };
    for (fault, mend, expected) in [
        (
            "mount -t tmpfs none /sys/class/infiniband/b",
            "umount /sys/class/infiniband/b",
            "fail net.fabric efa-missing",
        ),
        (
            "echo 99999999 >/sys/class/infiniband/a/ports/1/hw_counters/rx_drops",
            "",
            "pass net.fabric efa-errors",
        ),
        (
            "mount -t tmpfs -o size=1M none /tmp; fallocate -l 1M /tmp/all",
            "umount /tmp",
            "fail storage.full disk-full",
        ),
        ("mount -t tmpfs -o ro none /tmp", "umount /tmp", "fail storage.mount disk-read-only"),
        (
            "sed '/^MemAvailable/s/[0-9]\\+/9/' /proc/meminfo >/root/meminfo; mount --bind /root/meminfo /proc/meminfo",
            "umount /proc/meminfo",
            "fail job.oom memory-used-up",
        ),
        (
            &cover("/usr/bin/date", "#!/bin/sh\\necho 1000000000"),
            "umount /usr/bin/date",
            "fail slurm.auth clock-off",
        ),
        (
            &format!(
                "touch /etc/fstab; {}",
                cover("/etc/fstab", "server:/ /data lustre defaults\\n")
            ),
            "umount /etc/fstab",
            "fail storage.mount mount-missing",
        ),
    ] {
        lab.on_node(2, fault);
        lab.assert_only_the_second_is(expected);
        lab.on_node(2, mend);
    }

    lab.sh(&format!(
        "cd /; srun -w {} setsid --fork sh -c 'exec sleep 603 >/dev/null 2>&1 </dev/null'",
        node(2)
    ));
    lab.until("what it left", || lab.probe("all").1[1].contains("left-over").then_some(()));
    lab.assert_only_the_second_is("pass slurm.kill-task-failed left-over-process");

    lab.sh(&format!(
        "pkill -xf 'sleep 603'; mkdir /etc/headwarden/probes.d
         printf '#!/bin/sh\\ntouch /root/ran; [ \"$1\" != $SLURMD_NODENAME ]' >/opt/check; chmod 755 /opt/check
         printf 'summary = \"it is the second\"\\nrun = [\"/opt/check\", \"{}\"]' >/etc/headwarden/probes.d/own.toml",
        node(2)
    ));
    lab.assert_only_the_second_is("fail slurm.health-check site-own");
    for loosen in [
        "chown ubuntu /opt/check",
        "chown root /opt/check; chmod o+w /etc/headwarden/probes.d/own.toml",
    ] {
        lab.sh(&format!("rm -f /root/ran; {loosen}"));
        assert_eq!(
            lab.probe(&node(1)),
            (2, vec!["unknown slurm.health-check not-seen".to_owned()])
        );
        assert!(!lab.works("test -e /root/ran"));
    }
}

#[test]
#[ignore = "needs the lab"]
fn what_hangs_is_a_finding_of_its_own_node_and_is_not_started_again() {
    let lab = Lab::with_gpus(6, "probes.automatic = false");
    lab.sh(&format!("sed -i 's/^SlurmdTimeout=.*/SlurmdTimeout=0/' {CONF}"));
    lab.reconfigure();
    lab.start_daemon();
    lab.afflict(2, "hang");
    lab.afflict(3, "unkillable");
    lab.sh("mknod /run/fuse c 10 229; mount -o remount,dev /run");
    lab.on_node(
        4,
        "mount -o remount,dev /run; exec 9<>/run/fuse
        mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other none /mnt
        sleep 900 >/dev/null 2>&1 </dev/null &",
    );
    lab.sh(&format!("kill -STOP {}; systemctl stop compute@{}", lab.slurmd(5), node(6)));

    let (hangs, silent) =
        ("fail gpu.hardware nvidia-smi-hangs", "unknown slurm.node-down no-answer");
    let expected = ["pass", hangs, hangs, "fail storage.mount mount-hangs", silent, silent];
    assert_eq!(lab.probe("all"), (1, expected.map(str::to_owned).into()));
    assert_eq!(lab.probe(&node(3)).1, [hangs]);
    assert_eq!(lab.sh(&format!("grep -c '{} nvidia-smi' /run/faults/calls", node(3))), "1");

    lab.afflict(3, "");
    lab.sh("pkill -xf 'sleep 602'");
    assert_eq!(lab.probe(&node(3)).1, ["pass"]);
    lab.until_works("! grep -qsa SLURMD_NODENAME= /proc/[0-9]*/environ && ! pgrep -x srun");
    assert_eq!(lab.sh("find /run /dev/shm /tmp -maxdepth 1 -name 'headwarden.*'"), "");
}

/// A job leaves a mark on its node while it runs, and the Prolog notes whether it meets one.
fn with_a_prolog() -> Lab {
    let lab = Lab::with_gpus(3, "probes.automatic = false");
    lab.sh(&format!(
        r#"printf '#!/bin/sh\nsleep 0.2; echo $SLURMD_NODENAME $(ls /fsx/busy.$SLURMD_NODENAME) >>/root/prologs' >/opt/prolog
        chmod 755 /opt/prolog
        sed -i '1a Prolog=/opt/prolog\nSchedulerParameters=batch_sched_delay=0,sched_interval=1' {CONF}"#
    ));
    lab.reconfigure();
    lab.start_daemon();
    lab
}

const MARK: &str = "/fsx/busy.$SLURMD_NODENAME";

#[test]
#[ignore = "needs the lab"]
fn with_a_prolog_a_busy_node_is_probed_through_its_job_which_never_notices() {
    let lab = with_a_prolog();
    let job = lab.sbatch(
        &format!("-w {}", node(1)),
        &format!("touch {MARK}; while [ -e {MARK} ]; do sleep 1; done"),
    );
    lab.until_works(&format!("test -e /fsx/busy.{}", node(1)));
    lab.sh(&format!("scontrol update node={} state=drain reason=fan; : >/root/prologs", node(3)));
    lab.afflict(1, "ecc");
    assert_eq!(lab.probe("all").1, ["fail gpu.hardware gpu-ecc", "pass", "pass"]);
    assert_eq!(lab.sh("sort /root/prologs"), format!("{}\n{}", node(2), node(3)));
    assert_eq!(lab.cli(&format!("node {}", node(1))).1["probe"]["as_job_user"], true);
    lab.until_read_again("nodes");
    assert_eq!((lab.incidents(), lab.runs()), (vec![], vec![]), "the user could have forged it");

    lab.sh(&format!("sed -i '1a JobAcctGatherParams=OverMemoryKill' {CONF}"));
    lab.until_read_again("slurm-conf");
    assert_eq!(lab.probe(&node(1)).1, ["unknown slurm.prolog no-safe-route"]);
    lab.assert_undisturbed(&job);

    lab.sh("rm /fsx/busy.*");
    assert_eq!(words(&lab.record(&job), ["state"]), "completed");
    for shown in [lab.cli(&format!("job {job}")).1, lab.cli("jobs").1] {
        assert!(!shown.to_string().contains("headwarden-"), "{shown}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_prolog_never_runs_beside_a_job_while_jobs_keep_starting() {
    let lab = with_a_prolog();
    lab.sh(&format!(
        "cat >/fsx/job <<'END'\n#!/bin/sh\ntouch {MARK}; sleep 1; rm {MARK}; echo >>/fsx/ended\nEND
         systemd-run --unit=users --uid=ubuntu --working-directory=/fsx/ubuntu \\
           bash -c 'while [ ! -e /fsx/enough ]; do sbatch --wait /fsx/job & sleep 0.$RANDOM; sbatch --wait /fsx/job; wait; done'"
    ));
    let mut through_a_job = Vec::new();
    while through_a_job.len() < 45 || through_a_job.iter().all(|it| *it == through_a_job[0]) {
        let report = lab.cli("probe all").1;
        through_a_job
            .extend(report["nodes"].as_array().unwrap().iter().map(|it| it["as_job_user"] == true));
        assert!(through_a_job.len() < 600, "no probe met a job");
    }
    lab.sh("touch /fsx/enough");
    lab.until_works("! systemctl is-active users");
    assert!(!lab.sh("cat /root/prologs").contains("busy"));
    let count = |script: &str| lab.sh(&format!("{script} | wc -l")).parse::<usize>().unwrap();
    assert!(count("cat /root/prologs") > count("cat /fsx/ended"), "no probe ran the Prolog");
    assert_eq!(count("cat /fsx/ended"), count("ls /fsx/ubuntu/slurm-*"));
}

#[test]
#[ignore = "needs the lab"]
fn a_jobs_death_is_confirmed_by_a_probe_and_the_node_returns_only_once_it_is_mended() {
    let (lab, second) = (Lab::with_gpus(2, ""), node(2));
    lab.start_daemon();
    lab.afflict(2, "ecc");
    lab.sbatch(
        &format!("-w {second}"),
        "echo CUDA error: uncorrectable ECC error encountered; exit 1",
    );
    lab.until_works("headwarden --json incidents | grep 'volatile.total: 2'");
    lab.sh("cd /root; headwarden bundle --output b.tar.gz; tar -xOf b.tar.gz --wildcards '*/probes.json' | grep gpu-ecc");

    lab.approve(&lab.waiting_run("Drain"));
    lab.waiting_run("Action:Reboot");
    let (code, result) = lab.run(&format!("resume-node node={second}"));
    assert!(code != 0 && result.contains("uncorrectable memory errors"), "{result}");
    assert!(lab.node(&second).contains("drain"));
    lab.afflict(2, "");
    assert_eq!(lab.run(&format!("resume-node node={second}")).0, 0);
    lab.until_healthy();
}
