//! The restores, with the daemon killed before each step, between its intent and its effect, and after it.

use crate::lab::{CONF, Lab, RECONFIGURE, words};

const SQL: &str = "sqlite3 -cmd '.timeout 5000' /var/lib/headwarden/headwarden.db";

/// Breaks the cluster with `fault` and runs `runbook`, once for each point.
fn kill_at_every_point(lab: &Lab, runbook: &str, steps: usize, fault: &str, is_whole: &str) {
    let job = lab.submit("-p ops");
    let points = (1..=2 * steps + 1)
        .map(|write| (write, false))
        .chain((0..steps).map(|step| (2 * step + 1, true)));
    for (write, is_stored) in points {
        lab.sh(&format!("systemctl stop headwarden; {fault}"));
        // The daemon takes no step that it cannot record, so it stands at this write until it is killed.
        lab.sh(&format!(
            "{SQL} <<'END'
             CREATE TRIGGER kill BEFORE UPDATE ON runs
             WHEN NEW.runbook = '{runbook}' AND NEW.body ->> 'requested_by' = 'root' AND (NEW.finished
               OR 2 * json_array_length(NEW.body, '$.journal') - coalesce(NEW.body ->> '$.journal[#-1].state' = 'running', 0) >= {write})
             BEGIN SELECT RAISE(ABORT, 'killed'); END;\nEND\nsystemctl start headwarden"
        ));
        lab.until_works(&format!("headwarden runbook plan {runbook} | grep '^  {steps}\\. '"));
        let id = words(&lab.cli(&format!("runbook run {runbook} --yes --no-wait")).1, ["id"]);
        lab.until_works("(headwarden status || true) | grep 'is not recorded'");
        lab.sh(&format!("systemctl kill --signal=KILL headwarden; systemctl stop headwarden; {SQL} 'DROP TRIGGER kill'"));
        if is_stored {
            let time = |shift| format!("strftime('%FT%TZ', 'now', '{shift} seconds')");
            let intent = format!(
                "json_object('state', 'running', 'started_at', {}, 'deadline', {})",
                time(0),
                time(90)
            );
            lab.sh(&format!("{SQL} <<'END'\nUPDATE runs SET body = json_insert(body, '$.journal[#]', {intent}) WHERE 'run-' || id = '{id}';\nEND"));
        }

        lab.sh("systemctl start headwarden");
        lab.until("the end", || {
            lab.runs().iter().all(|run| !run.ends_with(" running")).then_some(())
        });
        let run = lab.cli(&format!("runs {id}")).1;
        let reconfigures =
            is_stored && words(&run["steps"][write / 2], ["title"]).starts_with("Reconfigure");
        let expected = match (write, is_stored) {
            (1, false) => "refused",
            _ if reconfigures => "needs-operator",
            _ => "succeeded",
        };
        assert_eq!(run["state"], expected, "write {write}, stored {is_stored}: {run}");
        if expected != "succeeded" {
            assert_eq!(lab.run(runbook).0, 0);
        }
        lab.sh(&format!("{is_whole}; for unit in slurmctld slurmdbd munge sagemaker-cluster-agent; do systemctl is-active $unit; done; ! systemctl is-active slurmd"));
        assert!(lab.has_accounting());
        lab.assert_undisturbed(&job);
    }
}

fn lab() -> Lab {
    let lab = Lab::boot();
    lab.add_partition();
    lab.configure("runbooks.restore-slurm-conf.mode = 'ask'");
    lab.start_daemon();
    lab.sh(&format!("cp {CONF} /root/expected"));
    lab
}

#[test]
#[ignore = "needs the lab"]
fn restoring_the_running_version() {
    kill_at_every_point(
        &lab(),
        "restore-slurm-conf",
        3,
        "systemctl start slurmd",
        &format!("cmp {CONF} /root/expected"),
    );
}

#[test]
#[ignore = "needs the lab"]
fn rebuilding_the_file_for_a_dead_controller() {
    let grow = "/opt/lab/inventory $(($(wc -l </opt/lab/addresses) + 1)); systemctl stop slurmctld; systemctl start slurmd";
    let is_whole = format!(
        "grep -q ^PartitionName=ops {CONF}; [ $(grep -c ^NodeName= {CONF}) = $(wc -l </opt/lab/addresses) ]"
    );
    kill_at_every_point(&lab(), "restore-slurm-conf", 4, grow, &is_whole);
}

#[test]
#[ignore = "needs the lab"]
fn restoring_accounting() {
    let lose = format!("sed -i '/^Include/d' {CONF}; {RECONFIGURE}");
    kill_at_every_point(
        &lab(),
        "restore-accounting",
        3,
        &lose,
        &format!("cmp {CONF} /root/expected"),
    );
}
