use std::collections::BTreeSet;

use headwarden_model::Cause;
use headwarden_model::hyperpod::Devices;
use headwarden_model::node::{Hardware, Weight};
use jiff::{SignedDuration, Timestamp};

use super::{Context, Reading, judge};
use crate::{Norm, SiteCheck, SiteChecks};

const SECOND_GPU: &str = "gpus> 00000000:9B:00.0, GPU-b, 1652, NVIDIA H100, 570.1, 0, No, No, No, [N/A], 0x0000000000000004, None, Completed, Success\n";

fn sound() -> String {
    format!(
        "gpus> pci.bus_id,uuid,serial,name,driver_version,ecc.errors.uncorrected.volatile.total,\
ecc.errors.uncorrected.aggregate.sram.thresholdExceeded,remapped_rows.pending,remapped_rows.failure,\
retired_pages.pending,clocks_event_reasons.active,gpu_recovery_action,fabric.state,fabric.status
gpus> 00000000:10:00.0, GPU-a, 1651, NVIDIA H100, 570.1, 0, No, No, No, [N/A], 0x0000000000000001, None, Completed, Success
{SECOND_GPU}gpus= 0
nvlink> GPU 0: NVIDIA H100 (UUID: GPU-a)
nvlink> \t Link 0: 26.562 GB/s
nvlink> \t Link 1: 26.562 GB/s
nvlink> GPU 1: NVIDIA H100 (UUID: GPU-b)
nvlink> \t Link 0: 26.562 GB/s
nvlink> \t Link 1: 26.563 GB/s
nvlink= 0
gpu-users= 0
neuron= 127
system> /proc/sys/kernel/random/boot_id:first
system> /proc/sys/kernel/osrelease:6.8.0
system> /proc/uptime:1000.52 9.10
system> /sys/class/infiniband/rdmap1/device/device:0xefa1
system> /sys/class/infiniband/rdmap2/device/device:0xefa1
system> MemTotal:       2097112352 kB
system> MemAvailable:   2000000000 kB
system> HardwareCorrupted:     0 kB
system> clock:1000000
system= 0
kernel> NVRM: loading NVIDIA UNIX Open Kernel Module
kernel= 0
processes= 0
disks> / rw 9000000 25000000 4096 900000 1000000
disks= 0
slurmd= 1
mounts> mounted /fsx
mounts= 0
mount:/fsx> 1 2 3 4 5
mount:/fsx= 0
"
    )
}

static NO_CHECKS: SiteChecks = SiteChecks::new();

fn idle() -> Context<'static> {
    let now = Timestamp::from_second(1_000_000).unwrap();
    Context {
        expected: Devices::default(),
        earlier: None,
        as_job_user: false,
        jobs: &[],
        listed_ago: SignedDuration::from_secs(2),
        during: now..=now,
        site: &NO_CHECKS,
    }
}

fn in_brief(reading: &Reading) -> String {
    let each = reading.findings.iter().map(|it| {
        let remedy = it.remedy.map(|it| format!(" {it}")).unwrap_or_default();
        format!("{} {} {}{remedy}", it.weight, it.cause, it.rule)
    });
    Vec::from_iter(each).join("; ")
}

#[track_caller]
fn edited(from: &str, to: &str) -> String {
    assert!(sound().contains(from), "{from}");
    sound().replace(from, to)
}

/// Lines may come in any order, and a section's last status counts.
fn with(lines: &str) -> String {
    format!("{}{lines}\n", sound())
}

fn without(sections: &[&str]) -> String {
    let is_kept = |line: &&str| !sections.contains(&line.split(['>', '=']).next().unwrap());
    sound().split_inclusive('\n').filter(is_kept).collect()
}

#[track_caller]
fn check(printed: &str, context: &Context, expected: &str) {
    assert_eq!(in_brief(&judge(printed, context)), expected, "{printed}");
}

#[test]
fn a_sound_node_has_no_finding_and_its_hardware_is_noted() {
    let reading = judge(&sound(), &idle());
    let Hardware { gpus, nvlinks, efa_devices, traits, .. } = &reading.hardware;
    assert_eq!((&*in_brief(&reading), *nvlinks, *efa_devices), ("", 2, 2));
    assert_eq!((&*gpus["0000:9b:00"], &*traits["GPU driver"]), ("1652", "570.1"));
}

#[test]
fn output_that_is_cut_anywhere_or_lacks_any_section_does_not_pass() {
    let sound = sound();
    let cut = (0..sound.len() - 1).map(|end| sound[..end].to_owned());
    let needed = "gpus nvlink gpu-users neuron system kernel processes disks mounts mount:/fsx";
    for printed in cut.chain(needed.split(' ').map(|name| without(&[name]))) {
        let worst = judge(&printed, &idle()).findings.iter().map(|it| it.weight).max();
        assert_eq!(worst, Some(Weight::Unknown), "{printed}");
    }
}

#[test]
fn each_cell_of_a_gpu_is_judged() {
    for (from, to, expected) in [
        (", 0, No", ", 3, No", "fail gpu.hardware gpu-ecc reboot"),
        ("No, No, No", "Yes, No, No", "fail gpu.hardware gpu-sram-worn replace"),
        ("No, No, No", "No, Yes, No", "fail gpu.hardware gpu-remap-pending reboot"),
        ("No, No, No", "No, No, Yes", "fail gpu.hardware gpu-remap-failed replace"),
        ("[N/A]", "Yes", "fail gpu.hardware gpu-remap-pending reboot"),
        ("04,", "88,", "fail gpu.hardware gpu-slowdown reboot"),
        ("04,", "20,", "note gpu.hardware gpu-hot"),
        ("None", "Drain and Reset", "fail gpu.hardware gpu-needs-reset reboot"),
        (", 0, No", ", [GPU requires reset], No", "fail gpu.hardware gpu-needs-reset reboot"),
        (", 0, No", ", [Unknown Error], No", "fail gpu.hardware gpu-unreadable reboot"),
        ("Completed, Success", "In Progress, N/A", "fail gpu.driver fabric-not-ready reboot"),
        ("Completed, Success", "[N/A], [N/A]", ""),
        ("None", "Ponder", "unknown gpu.hardware not-seen"),
        ("No, No, No", "No, Maybe, No", "unknown gpu.hardware not-seen"),
        (", Success", "", "unknown gpu.hardware not-seen"),
    ] {
        check(&edited(SECOND_GPU, &SECOND_GPU.replace(from, to)), &idle(), expected);
    }
}

#[test]
fn a_gpu_or_a_link_that_is_gone_fails_the_node() {
    let lost =
        "gpus> Unable to determine the device handle for GPU1: 0000:9B:00.0: Unknown Error\n";
    let reading = judge(&(edited(SECOND_GPU, lost) + "gpus= 15\n"), &idle());
    assert_eq!(reading.findings[0].summary, "GPU 0000:9b:00 has fallen off the bus");

    let missing = "fail gpu.hardware gpu-missing reboot";
    let (earlier, one) = (judge(&sound(), &idle()).hardware, edited(SECOND_GPU, ""));
    check(
        &one,
        &Context { expected: Devices { gpus: 2, ..Devices::default() }, ..idle() },
        missing,
    );
    check(&one, &Context { earlier: Some(&earlier), ..idle() }, missing);
    check(&(one.clone() + &"system> pci:10DE:2330 30200\n".repeat(2)), &idle(), missing);
    check(&one, &Context { earlier: Some(&earlier), as_job_user: true, ..idle() }, "");

    check(&edited("26.563 GB/s", "<inactive>"), &idle(), "fail gpu.hardware nvlink-down reboot");
    check(&with("gpus= hung"), &idle(), "fail gpu.hardware nvidia-smi-hangs reboot");
    check(
        &with("system> fabric-manager:failed"),
        &idle(),
        "fail gpu.driver fabric-not-ready reboot",
    );
}

#[test]
fn hardware_that_a_node_is_not_meant_to_have_does_not_count() {
    let no_driver = "gpus> pci.bus_id\ngpus> NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\ngpus= 9\n";
    for (said, if_it_should) in [
        ("gpus= 127\n", "fail gpu.driver no-gpu-driver"),
        (no_driver, "fail gpu.driver no-gpu-driver reboot"),
    ] {
        let of_type = |name| {
            let rest = without(&["gpus", "nvlink", "gpu-users"]);
            format!("{rest}{said}system> /sys/devices/virtual/dmi/id/product_name:{name}\n")
        };
        check(&of_type("m5.12xlarge"), &idle(), "");
        check(&of_type("p5.48xlarge"), &idle(), if_it_should);
    }
    check(&with("neuron= 1"), &idle(), "");
}

#[test]
fn the_kernels_lines_are_weighed_by_what_they_call_for() {
    let xid = |rest| format!("NVRM: Xid (PCI:0000:9b:00): {rest}");
    for (line, expected) in [
        (&*xid("79, pid=1, GPU has fallen off the bus."), "fail gpu.hardware gpu-lost reboot"),
        (&xid("119, pid=1, name=x, Timeout"), "fail gpu.hardware gpu-xid reboot"),
        (&xid("13, pid=1, name=79, Warp Exception"), "note gpu.program gpu-xid-of-a-program"),
        (&xid("94, pid=1, Contained"), "note gpu.hardware gpu-xid-handled"),
        (
            &xid("154, GPU recovery action changed from 0x1 (Reset) to 0x0 (None)"),
            "note gpu.hardware gpu-xid-handled",
        ),
        (&(xid("119, x") + "\nkernel> NVRM: loading again"), ""),
        (
            "nvidia-nvswitch1: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 3",
            "fail gpu.hardware nvswitch-fatal reboot",
        ),
        (
            "nvidia-nvswitch1: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 3",
            "note gpu.hardware nvswitch-error",
        ),
        (
            "Out of memory: Killed process 7 (NVRM: Xid (PCI:0000:9b:00): 79,)",
            "note job.oom oom-kill",
        ),
        (
            "EXT4-fs error (device nvme1n1): ext4_lookup",
            "fail storage.mount file-system-damaged reboot",
        ),
        ("EXT4-fs error (device loop3): ext4_lookup", ""),
        (
            "LustreError: 167-0: fsx-OST0001: This client was evicted by fsx-OST0001",
            "note storage.mount file-server-lost",
        ),
    ] {
        check(&with(&format!("kernel> {line}")), &idle(), expected);
    }
}

#[test]
fn the_rest_of_the_machine_is_judged_with_an_eye_on_its_jobs() {
    let (busy, drops) = (
        Context { jobs: &[7], ..idle() },
        "system> /sys/class/infiniband/rdmap1/ports/1/hw_counters/rx_drops",
    );
    let used_up = edited("2000000000 kB", "9000 kB");
    for (printed, if_idle, if_busy) in [
        (
            with("disks> /tmp rw 5 25000000 4096 9000 10000"),
            "fail storage.full disk-full",
            Some("note storage.full disk-full"),
        ),
        (edited("900000 1000000", "3 1000000"), "fail storage.full disk-full", None),
        (edited("/ rw", "/ ro"), "fail storage.mount disk-read-only reboot", None),
        (used_up, "fail job.oom memory-used-up reboot", Some("note job.oom memory-used-up")),
        (with("mount:/fsx= hung"), "fail storage.mount mount-hangs", None),
        (
            with("mount:/fsx> stat: Stale file handle\nmount:/fsx= 1"),
            "fail storage.mount mount-broken",
            None,
        ),
        (with("mount:/fsx> stat: Permission denied\nmount:/fsx= 1"), "", None),
        (with("mounts> missing /home"), "fail storage.mount mount-missing", None),
        (
            with(&"system> pci:1D0F:EFA1 20000\n".repeat(3)),
            "fail net.fabric efa-missing reboot",
            None,
        ),
        (with(&format!("{drops}:900")), "", None),
        (with(&format!("{drops}:90000")), "note net.fabric efa-errors", None),
        (edited("clock:1000000", "clock:999900"), "fail slurm.auth clock-off", None),
        (edited("clock:1000000", "clock:1000009"), "note slurm.auth clock-off", None),
        (
            with("processes> 9 600 7 stuck python"),
            "fail slurm.kill-task-failed left-over-and-stuck reboot",
            Some("note slurm.kill-task-failed stuck-process"),
        ),
        (
            with("processes> 9 600 7 runs python"),
            "note slurm.kill-task-failed left-over-process",
            Some(""),
        ),
        (with("gpu-users> 9, 00000000:9B:00.0, 80000"), "fail gpu.unavailable gpu-held", Some("")),
        // A job that began after the jobs were listed.
        (with("gpu-users> 9, 00000000:9B:00.0, 80000\nprocesses> 9 1 8 runs python"), "", None),
        (
            with(
                "system> /sys/devices/virtual/neuron_device/neuron3/stats/hardware/sram_ecc_uncorrected:2",
            ),
            "fail gpu.hardware neuron-ecc reboot",
            None,
        ),
    ] {
        check(&printed, &idle(), if_idle);
        check(&printed, &busy, if_busy.unwrap_or(if_idle));
    }
    let trainium = Context { expected: Devices { neuron: 2, ..Devices::default() }, ..idle() };
    check(
        &with("neuron> \"neuron_device\":0\nneuron= 0"),
        &trainium,
        "fail gpu.hardware neuron-missing reboot",
    );
}

#[test]
fn a_node_is_compared_with_what_most_of_its_peers_have() {
    let usual = judge(&sound(), &idle()).hardware;
    let compared = |printed: String, peers: usize| {
        let mut reading = judge(&printed, &idle());
        let all = [vec![&usual; peers], vec![&reading.hardware]].concat();
        Norm::of(&all, &BTreeSet::from(["/fsx".to_owned()])).compare(&mut reading);
        Vec::from_iter(
            reading.findings.into_iter().map(|it| format!("{} {}", it.weight, it.summary)),
        )
    };
    let older = || edited("570.1", "535.2");
    assert_eq!(compared(older(), 2), ["note its GPU driver is 535.2, and its peers have 570.1"]);
    assert_eq!(compared(older(), 1), [""; 0], "one against one is no majority");
    assert_eq!(compared(edited(SECOND_GPU, ""), 2), ["fail it has 1 GPUs, and its peers have 2"]);
    assert_eq!(
        compared(edited("mounts> mounted /fsx\n", ""), 2),
        ["fail /fsx is not mounted, though its peers have it"]
    );
    assert_eq!(compared(edited("2097112352", "2097110000"), 2), [""; 0]);
}

#[test]
fn a_sites_check_passes_only_by_running_to_a_good_end() {
    let text = "summary = 'the licence server is away'\nrun = ['/bin/ask']\ncause = 'net.fabric'";
    let site = SiteChecks::from([("ask".to_owned(), SiteCheck::parse("ask", Ok(text.to_owned())))]);
    assert_eq!(site["ask"].as_ref().unwrap().cause, Some(Cause::NetFabric));
    let (context, unknown) = (Context { site: &site, ..idle() }, "unknown net.fabric not-seen");
    for (status, expected) in [
        ("0", ""),
        ("1", "fail net.fabric site-ask"),
        ("126", unknown),
        ("127", unknown),
        ("hung", unknown),
    ] {
        check(&with(&format!("site:ask= {status}")), &context, expected);
    }
    check(&sound(), &context, unknown);

    for (text, why) in [("run = ['/a']", "summary"), ("summary = ''\nrun = ['a']", "full path")] {
        let refused = SiteCheck::parse("ask", Ok(text.to_owned()));
        assert!(refused.as_ref().unwrap_err().in_full().contains(why), "{refused:?}");
        let site = SiteChecks::from([("ask".to_owned(), refused)]);
        check(&sound(), &Context { site: &site, ..idle() }, "unknown slurm.health-check not-seen");
    }
}
