//! One file for each thing that a probe looks at.

mod clock;
mod disks;
mod efa;
mod gpus;
mod kernel;
mod memory;
pub(crate) mod mounts;
mod neuron;
mod nvlink;
mod processes;
mod site;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use headwarden_model::hyperpod::Devices;
use headwarden_model::node::{Hardware, ProbeFinding};
use headwarden_model::{Captured, Cause};
use jiff::{SignedDuration, Timestamp};

use crate::SiteChecks;
use crate::sections::{Section, Sections, Status, plain};

/// Each adds what it finds to the reading.
const ALL: [fn(&Seen, &mut Reading); 11] = [
    gpus::judge,
    nvlink::judge,
    neuron::judge,
    kernel::judge,
    efa::judge,
    mounts::judge,
    disks::judge,
    memory::judge,
    processes::judge,
    clock::judge,
    site::judge,
];

/// What the head knows of a node.
pub struct Context<'a> {
    /// The least that it should have.
    pub expected: Devices,
    /// What its last probe as root found.
    pub earlier: Option<&'a Hardware>,
    /// A job's user may be shown only the job's own devices.
    pub as_job_user: bool,
    /// The jobs that Slurm had on it, and how long before the probe's end. A younger process may be a newer job's.
    pub jobs: &'a [u64],
    pub listed_ago: SignedDuration,
    /// From before the launch to after its end, by the head's clock.
    pub during: RangeInclusive<Timestamp>,
    pub site: &'a SiteChecks,
}

#[derive(Debug, Default)]
pub struct Reading {
    pub findings: Vec<ProbeFinding>,
    /// These hold only if its peers have GPUs, since a driver's tools are often installed where there are none.
    pub if_gpus_are_usual: Vec<ProbeFinding>,
    pub hardware: Hardware,
    pub slurmd_errors: Option<Captured>,
}

struct Seen<'a> {
    sections: Sections<'a>,
    context: &'a Context<'a>,
}

pub fn judge(printed: &str, context: &Context) -> Reading {
    let (seen, mut reading) =
        (Seen { sections: Sections::of(printed), context }, Reading::default());
    reading.whole(&seen, "system", Cause::SlurmNodeDown, "the look at its memory and devices");
    reading.hardware.boot = plain(seen.value("boot_id").unwrap_or_default());
    reading.hardware.uptime = seen.number("uptime").unwrap_or_default();
    for (name, file) in [
        ("kernel", "osrelease"),
        ("EFA driver", "efa/version"),
        ("Neuron driver", "neuron/version"),
        ("Lustre client", "lustre/version"),
    ] {
        reading.hardware.traits.extend(seen.value(file).map(|it| (name.to_owned(), plain(it))));
    }
    ALL.iter().for_each(|look| look(&seen, &mut reading));
    let errors = seen.sections.get("slurmd").text();
    reading.slurmd_errors = (!errors.is_empty()).then(|| Captured::new(errors));
    reading
}

impl Seen<'_> {
    /// The lines of the section `system`, each a file or a name with its value.
    fn system(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = self.sections.get("system").lines.iter();
        lines.filter_map(|line| line.split_once(':')).map(|(key, value)| (key, value.trim()))
    }

    fn values(&self, end_of_key: &str) -> impl Iterator<Item = &str> {
        self.system().filter(move |(key, _)| key.ends_with(end_of_key)).map(|(_, value)| value)
    }

    fn value(&self, end_of_key: &str) -> Option<&str> {
        self.values(end_of_key).next()
    }

    /// The whole number that a value starts with.
    fn number(&self, end_of_key: &str) -> Option<u64> {
        self.value(end_of_key)?.split([' ', '.']).next()?.parse().ok()
    }

    /// Whether the counts of the section `system` are all there.
    fn has_system(&self) -> bool {
        self.sections.get("system").status == Status::Exit(0)
    }

    /// What it had earlier in this boot. A person may have changed its hardware between two.
    fn earlier(&self) -> Option<&Hardware> {
        self.context.earlier.filter(|it| Some(&*it.boot) == self.value("boot_id"))
    }

    fn had(&self, count: impl Fn(&Hardware) -> usize) -> usize {
        self.earlier().map_or(0, count)
    }

    fn is_idle(&self) -> bool {
        self.context.jobs.is_empty()
    }
}

impl Reading {
    fn add(&mut self, finding: ProbeFinding) {
        self.findings.push(finding);
    }

    /// The section, if it ended well. Otherwise the node is unknown.
    fn whole<'a>(
        &mut self,
        seen: &'a Seen,
        name: &str,
        cause: Cause,
        what: &str,
    ) -> Option<&'a Section<'a>> {
        let section = seen.sections.get(name);
        if section.status != Status::Exit(0) {
            self.cannot_tell(section, cause, what);
            return None;
        }
        Some(section)
    }

    fn cannot_tell(&mut self, section: &Section, cause: Cause, what: &str) {
        let summary = format!("{what} {}", section.shortfall());
        self.add(ProbeFinding::unknown(cause, "not-seen", summary).quoting(section.text()));
    }
}
