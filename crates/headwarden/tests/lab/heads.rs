//! Two heads, whose files are links into a shared directory, as AWS's script lays them out.
//!
//! Both are in one lab. The second has a host name, an address, a slurmctld and a daemon of its own.

use serde_json::Value;

use crate::lab::{CONF, Lab, RECONFIGURE, words};

const SHARED: &str = "/fsx/aws/hyperpod/ml-cluster";
const STANDBY: &str = "--url unix:/run/standby/api.sock";

/// Nothing listens there, so the queue counts what each head would send.
const SETTINGS: &str = "slurm.poll = '1s'\nincidents.hold_down = '3s'\naws.enabled = false
notify.hook = { kind = 'webhook', url = 'http://127.0.0.1:9', secret = 'none' }";

fn two_heads() -> Lab {
    let lab = Lab::boot();
    lab.configure(SETTINGS);
    lab.sh(&format!(
        r#"echo '127.1.0.5 backup' >>/etc/hosts; ip address add 127.1.0.5/32 dev lo
        systemctl stop slurmctld
        sed -i '/^SlurmctldHost/a SlurmctldHost=backup(127.1.0.5)\nSlurmctldTimeout=3\nCommunicationParameters=NoCtldInAddrAny' {CONF}
        for path in /opt/slurm/etc/{{slurm,accounting,cgroup}}.conf /var/spool/slurmctld; do
          mkdir -p {SHARED}${{path%/*}}; mv $path {SHARED}$path; ln -s {SHARED}$path $path
        done
        systemctl start slurmctld; {RECONFIGURE}

        on_backup() {{ printf '#!/bin/sh\nexec unshare --uts --mount sh -c "hostname backup; %s"\n' "$1"; }}
        on_backup 'mount -t tmpfs none /run/slurmctld; exec slurmctld -D' >/root/backup
        on_backup 'exec headwarden serve --config /root/standby.toml' >/root/standby
        chmod 600 /etc/headwarden/config.toml; cp -p /etc/headwarden/config.toml /root/standby.toml
        printf '%s\n' "units.slurmctld = 'backup'" "http.listen = '127.0.0.1:7312'" \
          "paths.state_dir = '/var/lib/standby'" "paths.runtime_dir = '/run/standby'" >>/root/standby.toml
        for unit in backup standby; do
          printf '[Service]\nExecStart=/bin/sh /root/%s\n' $unit >/etc/systemd/system/$unit.service
        done
        systemctl daemon-reload; systemctl start backup"#
    ));
    lab.until_works("scontrol ping | grep 'backup is UP'");
    lab.start_daemon();
    lab.sh("systemctl start standby");
    lab.until_works(&format!("headwarden {STANDBY} status"));
    lab
}

impl Lab {
    fn status_of(&self, head: &str) -> Value {
        self.cli(&format!("{head} status")).1
    }

    #[track_caller]
    fn until_open_on(&self, head: &str, expected: &str) {
        self.until(expected, || {
            let status = self.status_of(head);
            let mut open = status["incidents"].as_array().into_iter().flatten();
            open.any(|it| words(it, ["severity", "rule"]) == expected).then_some(())
        });
    }

    fn notices_of(&self, head: &str) -> u64 {
        self.status_of(head)["deliveries"][0]["queued"].as_u64().expect("a count")
    }
}

#[test]
#[ignore = "needs the lab"]
fn repairs_write_through_the_links_and_only_the_primary_makes_them() {
    let lab = two_heads();
    let job = lab.submit("");
    let is_as_before = format!("test -L {CONF} && cmp /root/before {SHARED}{CONF}");
    lab.sh(&format!("cp {CONF} /root/before; rm {SHARED}{CONF}"));
    lab.until_runs(&["restore-slurm-conf succeeded"]);
    lab.sh(&is_as_before);

    lab.sh(&format!("sed -i --follow-symlinks '1a Bogus=1' {CONF}"));
    lab.approve(&lab.waiting_run("then write them"));
    lab.sh(&is_as_before);
    assert_eq!(
        lab.sh(&format!(
            "ls -A {SHARED}/opt/slurm/etc /opt/slurm/etc/ | grep -c headwarden || true"
        )),
        "0"
    );
    assert_eq!(lab.list(&format!("{STANDBY} runs")), [Value::Null; 0]);
    lab.assert_undisturbed(&job);
}

#[test]
#[ignore = "needs the lab"]
fn one_fault_pages_once_and_the_standby_tells_only_of_its_own() {
    let lab = two_heads();
    let before = lab.notices_of("");
    lab.sh("scontrol update PartitionName=dev State=DOWN");
    for head in ["", STANDBY] {
        lab.until_open_on(head, "page partition-closed");
    }
    lab.until("the page", || (lab.notices_of("") == before + 1).then_some(()));
    // Nor does it tell while it starts, and has not heard from the primary yet.
    lab.sh("systemctl restart standby");
    lab.until_works(&format!("(headwarden {STANDBY} status || true) | grep 'nodes in service'"));
    lab.until_read_again("nodes");
    let sent = lab.sh("sqlite3 /var/lib/standby/headwarden.db 'SELECT body FROM outbox'");
    assert_eq!((lab.notices_of(STANDBY), &*sent), (0, ""));
    assert!(lab.status_of(STANDBY)["notes"].to_string().contains("This head stands by"));

    lab.sh("systemctl stop backup");
    lab.until_open_on(STANDBY, "ticket backup-down");
    lab.until("the ticket", || (lab.notices_of(STANDBY) == 1).then_some(()));
}

#[test]
#[ignore = "needs the lab"]
fn a_takeover_is_a_ticket_until_the_primary_is_back() {
    let lab = two_heads();
    let job = lab.submit("");
    lab.sh("systemctl stop slurmctld");
    for head in ["", STANDBY] {
        lab.until_open_on(head, "ticket primary-down");
    }
    lab.until("the standby to tell", || (lab.notices_of(STANDBY) > 0).then_some(()));
    assert_eq!(lab.status_of("")["health"], "degraded");

    let (code, result) = lab.run("restart-controller");
    assert_eq!(code, 0, "{result}");
    lab.until_healthy();
    lab.assert_undisturbed(&job);
    lab.until_works(
        "sqlite3 /var/lib/standby/headwarden.db 'SELECT body FROM outbox' | grep incident-resolved",
    );
}
