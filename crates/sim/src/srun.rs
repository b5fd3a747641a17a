//! What the compute nodes print for a probe or a test. The scripts themselves are run only in the lab.

use std::collections::BTreeMap;

use headwarden_host::{Command, Exit, Output};
use headwarden_slurm_conf::hostlist;
use jiff::Timestamp;

use crate::head::State;
use crate::{Head, lock, node_name, ranks};

/// What can be wrong with a node. A replacement mends all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ailment {
    /// A reboot mends it.
    LostGpu,
    FailedRemap,
    /// Only DCGM finds it.
    BadMemory,
    /// Only a test of the network finds it.
    SlowNetwork,
    /// Its slurmd starts nothing, and the controller has not noticed.
    Deaf,
}

#[derive(Default)]
pub(crate) struct Machines {
    pub ailments: BTreeMap<String, Ailment>,
    /// Each counts the node's boots, and the times that it has got other hardware.
    pub boots: BTreeMap<String, usize>,
    pub hardware: BTreeMap<String, usize>,
    /// They have 8 GPUs with NVLink and 32 EFA devices, and not 4 GPUs alone.
    pub are_large: bool,
}

impl Machines {
    pub fn boot(&mut self, node: &str, is_replaced: bool) {
        *self.boots.entry(node.to_owned()).or_default() += 1;
        *self.hardware.entry(node.to_owned()).or_default() += usize::from(is_replaced);
        self.ailments
            .retain(|name, ailment| name != node || !(is_replaced || *ailment == Ailment::LostGpu));
    }
}

impl Head {
    pub fn afflict(&self, node: usize, ailment: Option<Ailment>) {
        let ailments = &mut lock(&self.state).machines.ailments;
        ailments.remove(&node_name(node));
        ailments.extend(ailment.map(|it| (node_name(node), it)));
    }

    /// Its present instance is on the machine that it began with.
    pub fn reuse_hardware(&self, node: usize) {
        lock(&self.state).machines.hardware.remove(&node_name(node));
    }

    pub fn enlarge_machines(&self) {
        lock(&self.state).machines.are_large = true;
    }
}

fn script(command: &Command) -> &str {
    command
        .env
        .iter()
        .find(|(name, _)| *name == "HEADWARDEN_SCRIPT")
        .map_or("", |(_, script)| script)
}

/// What a script is for, as in `probe` or `all_reduce`.
pub(crate) fn purpose(command: &Command) -> &str {
    match call(command)[..] {
        ["run_test", _, test, ..] => test,
        ["look", _, job, ..] if job.parse::<u64>().is_ok() => "look",
        _ => "probe",
    }
}

fn call(command: &Command) -> Vec<&str> {
    script(command).lines().next_back().unwrap_or_default().split(' ').collect()
}

pub(crate) fn run(state: &mut State, command: &Command) -> Output {
    let list =
        command.args.iter().find_map(|word| word.strip_prefix("--nodelist=")).unwrap_or_default();
    let (nodes, purpose) = (hostlist::expand(list).unwrap_or_default(), purpose(command));
    let in_use = nodes.iter().filter(|node| state.is_busy(node) || !state.held.contains_key(*node));
    let harm = Vec::from_iter(
        in_use
            .filter(|_| !["probe", "look"].contains(&purpose))
            .map(|node| format!("a test loaded {node}")),
    );
    state.harm.extend(harm);

    let machines = &state.machines;
    let ailment = |node: &String| machines.ailments.get(node).copied();
    let is_slow = nodes.iter().any(|node| ailment(node) == Some(Ailment::SlowNetwork));
    let mut output = Output { exit: Exit::Success, stdout: String::new(), stderr: String::new() };
    for (task, node) in
        nodes.iter().enumerate().filter(|(_, node)| ailment(node) != Some(Ailment::Deaf))
    {
        let sections = match purpose {
            "probe" => probe(machines, node).into_iter().chain(site_checks(command)).collect(),
            "look" => {
                let job = call(command)[2].parse().ok().and_then(|id| state.jobs.get(&id));
                vec![("ranks", 0, job.map(|job| ranks::on_node(job, node)).unwrap_or_default())]
            }
            "dcgm" => vec![dcgm(ailment(node) == Some(Ailment::BadMemory))],
            _ => vec![("test", 0, if task == 0 { all_reduce(is_slow) } else { String::new() })],
        };
        output.stdout += &format!("{task}: {node}\n");
        for (name, status, text) in sections {
            output.stdout.extend(text.lines().map(|line| format!("{task}: {name}> {line}\n")));
            output.stdout += &format!("{task}: {name}= {status}\n");
        }
    }
    output
}

/// Its name, its exit status and its lines.
type Section<'a> = (&'a str, u8, String);

/// Only `/bin/false` fails.
fn site_checks(command: &Command) -> impl Iterator<Item = Section<'_>> {
    let calls = script(command)
        .lines()
        .filter_map(|line| line.strip_prefix("look ")?.split_once(" site_check "));
    calls.map(|(name, rest)| {
        (name.trim_matches('\''), rest.ends_with("/bin/false").into(), String::new())
    })
}

fn probe(machines: &Machines, node: &String) -> Vec<Section<'static>> {
    let (ailment, count) =
        (machines.ailments.get(node), |of: &BTreeMap<_, usize>| of.get(node).copied().unwrap_or(0));
    let (gpus, links, cards, model) =
        if machines.are_large { (8, 18, 32, "H100 80GB HBM3") } else { (4, 0, 0, "A10G") };
    let mut query = "pci.bus_id,serial,name,driver_version,ecc.errors.uncorrected.volatile.total,\
        remapped_rows.pending,remapped_rows.failure,clocks_event_reasons.active,gpu_recovery_action\n"
        .to_owned();
    let (mut nvlink, mut kernel, digits) =
        (String::new(), String::new(), node.replace(|c: char| !c.is_numeric(), "0"));
    for gpu in 0..gpus {
        let (bus, serial) = (0xb8 + gpu, format!("1{}{digits}{gpu}", count(&machines.hardware)));
        let has_failed =
            if gpu == 1 && ailment == Some(&Ailment::FailedRemap) { "Yes" } else { "No" };
        if gpu == 1 && ailment == Some(&Ailment::LostGpu) {
            query += &format!(
                "Unable to determine the device handle for GPU 0000:{bus:02X}:00.0: Unknown Error\n"
            );
            kernel +=
                &format!("NVRM: Xid (PCI:0000:{bus:02x}:00): 79, GPU has fallen off the bus.\n");
        } else {
            query += &format!(
                "00000000:{bus:02X}:00.0, {serial}, NVIDIA {model}, 570.172.08, 0, No, {has_failed}, 0x0000000000000001, None\n"
            );
        }
        nvlink += &format!("GPU {gpu}: NVIDIA {model} (UUID: GPU-{serial})\n");
        nvlink.extend((0..links).map(|link| format!("\t Link {link}: 26.562 GB/s\n")));
    }
    let mut system = format!(
        "/proc/sys/kernel/random/boot_id:{}\n/proc/sys/kernel/osrelease:6.8.0-1029-aws\n/proc/uptime:9000.00 1.00\n\
         MemTotal: 196000000 kB\nMemAvailable: 190000000 kB\nclock:{}\n",
        count(&machines.boots),
        Timestamp::now().as_second()
    );
    system.extend((0..cards).map(|card| {
        format!("/sys/class/infiniband/rdmap{card}s0/device/device:0xefa1\npci:1D0F:EFA1 20000\n")
    }));
    vec![
        ("gpus", if kernel.is_empty() { 0 } else { 15 }, query),
        ("nvlink", 0, nvlink),
        ("gpu-users", 0, String::new()),
        ("neuron", 127, String::new()),
        ("system", 0, system),
        ("kernel", 0, kernel),
        ("processes", 0, String::new()),
        ("disks", 0, "/ rw 9000000 25000000 4096 900000 1000000".to_owned()),
        ("slurmd", 0, String::new()),
        ("mounts", 0, "mounted /fsx".to_owned()),
        ("mount:/fsx", 0, "9000000 25000000 4096 900000 1000000".to_owned()),
    ]
}

fn dcgm(has_bad_memory: bool) -> Section<'static> {
    let result = match has_bad_memory {
        true => {
            serde_json::json!({ "status": "Fail", "warnings": [{ "warning": "GPU 1 memory mismatch", "error_category": 10, "error_severity": 2 }] })
        }
        false => serde_json::json!({ "status": "Pass" }),
    };
    let tests = serde_json::json!([{ "name": "memory", "results": [result] }]);
    let report = serde_json::json!({ "DCGM Diagnostic": { "test_categories": [{ "category": "Hardware", "tests": tests }] } });
    ("test", if has_bad_memory { 205 } else { 0 }, format!("{report:#}"))
}

fn all_reduce(is_slow: bool) -> String {
    let bandwidth = if is_slow { 3.1 } else { 4.7 };
    format!(
        "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n\
         1073741824 268435456 float sum -1 400000 2.68 {bandwidth} 0 400000 2.68 {bandwidth} 0\n\
         # Out of bounds values : 0 OK\n"
    )
}
