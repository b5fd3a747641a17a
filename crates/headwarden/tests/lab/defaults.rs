//! What must hold with no setting, where systemd, mounts and other users matter.

use crate::lab::{CONF, Lab, words};

#[test]
#[ignore = "needs the lab"]
fn the_history_goes_unasked_to_a_volume_that_is_roots_alone_and_comes_through_a_patch() {
    let lab = Lab::boot();
    lab.configure("slurm.poll = '500ms'");
    lab.sh("mkdir /opt/sagemaker");
    lab.start_daemon();
    let until_noted =
        |why| lab.until_works(&format!("headwarden status | grep 'NOTE No backup.*{why}'"));
    until_noted("no volume is mounted on /opt/sagemaker");
    lab.sh("mount -t tmpfs -o mode=1777 none /opt/sagemaker; systemctl restart headwarden");
    until_noted("other than root can write /opt/sagemaker");
    lab.sh("chmod 755 /opt/sagemaker; install -d -o ubuntu /opt/sagemaker/headwarden");
    until_noted("belongs to uid");
    lab.sh("for name in kept gone; do headwarden token create $name --scope read; done
        rmdir /opt/sagemaker/headwarden");
    lab.until_works("ls /opt/sagemaker/headwarden/*.db && ! headwarden status | grep NOTE");
    assert_eq!(lab.sh("stat -c '%a %U' /opt/sagemaker/headwarden"), "700 root");

    lab.sh("headwarden token revoke gone; systemctl stop headwarden
        rm -r /var/lib/headwarden /run/headwarden; systemctl start headwarden");
    assert_eq!(
        Vec::from_iter(lab.list("token list").iter().map(|it| words(it, ["name"]))),
        ["kept"]
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_user_on_the_port_stops_no_repair_and_is_sent_nothing() {
    let lab = Lab::watched();
    lab.sh("systemctl stop headwarden
        systemd-run --quiet --unit=listener --uid=ubuntu systemd-socket-activate -l 127.0.0.1:7311 /bin/true");
    lab.until_works("ss -ltn | grep 7311");
    lab.sh(&format!("systemctl start headwarden; rm {CONF}"));
    lab.until_works(&format!("test -e {CONF}"));
    // The listener would end at its first connection.
    lab.sh("export HEADWARDEN_TOKEN=$(cat /var/lib/headwarden/token)
        (headwarden status || true) | grep 'cannot listen on 127.0.0.1:7311'
        systemctl stop headwarden; headwarden status || true
        systemctl is-active listener; systemctl start headwarden; systemctl stop listener");
    lab.until_works("curl -f http://127.0.0.1:7311/healthz && headwarden status");
}

#[test]
#[ignore = "needs the lab"]
fn many_site_steps_run_at_once_beside_a_repair_and_none_outlives_its_run() {
    let lab = Lab::watched();
    lab.sh(r#"mkdir -p /etc/headwarden/runbooks.d; cd /etc/headwarden/runbooks.d
for n in 1 2 3 4 5 6; do cat >wait-$n.toml <<'END'
about = ""
steps = [{ run = ["/bin/sh", "-c", "until test -e /root/go; do sleep 0.2; done"], timeout = "1h" }]
verify.run = ["/bin/true"]
END
headwarden runbook run wait-$n --yes --no-wait; done"#);
    let running = |count| {
        let units = "systemctl list-units --no-legend --state=running 'headwarden-run-*'";
        format!("[ $({units} | wc -l) = {count} ]")
    };
    lab.until_works(&running(6));
    assert_eq!(lab.run("protect-head").0, 0);

    // A step that cannot be run again is let finish, and its run lasts as long.
    lab.sh("systemctl kill --signal=KILL headwarden; systemctl restart headwarden");
    lab.until_read_again("controller");
    lab.sh(&running(6));
    let all_are = |state| lab.runs().iter().all(|run| run.ends_with(state));
    assert!(all_are("running"));
    lab.sh("touch /root/go");
    lab.until("their end", || all_are("needs-operator").then_some(()));
    lab.sh(&running(0));
}

#[test]
#[ignore = "needs the lab"]
fn systemctl_reload_applies_a_good_file_and_fails_for_a_bad_one() {
    let lab = Lab::watched();
    let pid = || lab.sh("systemctl show --property=MainPID --value headwarden");
    let before = pid();
    lab.configure("runbooks.drain-node.mode = 'off'");
    lab.sh("systemctl reload headwarden");
    lab.sh("headwarden runbook list | grep '^drain-node.* off '");

    lab.configure("runbooks.drain-node.mode = ");
    assert!(!lab.works("systemctl reload headwarden"));
    lab.until_incidents(&["headwarden.config open"]);
    assert!(!lab.works("rm /etc/headwarden/config.toml; systemctl reload headwarden"));
    lab.sh("headwarden runbook list | grep '^drain-node.* off '");
    assert_eq!(pid(), before);
}
