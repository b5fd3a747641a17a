//! `check` on a head node that has no daemon.

use serde_json::Value;

use crate::lab::{CONF, Lab, words};

/// The lab has no way out, and this keeps the SDK from even trying.
pub const ALONE: &str = "env -i PATH=\"$PATH\" AWS_ENDPOINT_URL=http://127.0.0.1:9 AWS_EC2_METADATA_DISABLED=true \
    AWS_ACCESS_KEY_ID=none AWS_SECRET_ACCESS_KEY=none AWS_MAX_ATTEMPTS=1 headwarden";

impl Lab {
    /// The exit status, and each incident's severity and rule, apart from the hazard that every lab has.
    fn check(&self) -> (i32, Vec<String>) {
        let output = self.attempt(&format!("{ALONE} check --json"));
        let status: Value = serde_json::from_slice(&output.stdout).expect("the status");
        let incidents = status["incidents"].as_array().into_iter().flatten();
        (
            output.status.code().unwrap_or(-1),
            incidents
                .filter(|it| it["rule"] != "unit-deletes-slurm-conf")
                .map(|it| words(it, ["severity", "rule"]))
                .collect(),
        )
    }
}

#[test]
#[ignore = "needs the lab"]
fn check_finds_what_the_daemon_would_and_changes_nothing() {
    let lab = Lab::boot();
    lab.until("a healthy cluster", || (lab.check() == (0, vec![])).then_some(()));
    assert!(lab.sh(&format!("{ALONE} iam-policy")).contains("cluster/abcd1234efgh"));

    lab.sh("scontrol update node=$(sinfo -hNo %N | head -1) state=fail reason=Action:Replace");
    assert_eq!(lab.check(), (0, vec!["info hyperpod-recovery".to_owned()]));

    lab.sh("systemctl stop munge");
    assert_eq!(lab.check(), (1, vec!["page munge-down".to_owned()]));

    lab.sh(&format!("systemctl start munge; rm {CONF}"));
    let (code, incidents) = lab.check();
    assert_eq!((code, incidents[0].as_str()), (1, "page slurm-conf-deleted"));
    assert!(
        !lab.works(&format!("test -e {CONF} || test -e /var/lib/headwarden || ls -d /tmp/.tmp*"))
    );
}

#[test]
#[ignore = "needs the lab"]
fn check_waits_to_tell_a_hung_controller_from_a_busy_one() {
    let lab = Lab::boot();
    lab.sh("pkill -STOP -x slurmctld");
    assert_eq!(lab.check(), (1, vec!["page slurmctld-down".to_owned()]));
}

#[test]
#[ignore = "needs the lab"]
fn a_node_that_is_no_head_needs_no_slurm_conf() {
    let lab = Lab::boot();
    lab.sh(&format!("systemctl stop slurmctld sagemaker-cluster-agent; rm {CONF}"));
    assert_eq!(lab.check(), (2, vec![]), "only AWS is looked at, and it is out of reach");
}
