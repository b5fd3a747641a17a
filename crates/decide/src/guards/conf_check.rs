//! What loading a config would do, for `conf check`.

use headwarden_model::run::{Guard, GuardVerdict};
use headwarden_model::world::World;
use headwarden_model::{Captured, Fault};
use headwarden_slurm_conf::{Config, Lookups, Snapshot, closures};

use crate::guards::{self, GuardSpec};

/// `verdict` is Slurm's own. A guard that fails and does not block is a warning.
pub fn check_conf(
    world: &World,
    candidate: &Snapshot,
    verdict: Result<Result<(), Captured>, Fault>,
    lookups: &Lookups,
) -> Vec<Guard> {
    let (valid, config) = (GuardSpec::strict("valid"), Config::new(candidate));
    let valid = match verdict {
        Ok(Ok(())) => valid.pass("a throwaway controller started on it"),
        Ok(Err(why)) => valid.fail_quoting("Slurm does not accept it", why),
        Err(fault) => Guard {
            evidence: fault.detail,
            ..valid.unknown_blocking(format!(
                "{}; a throwaway controller needs root and systemd",
                fault.message
            ))
        },
    };
    let warnings = [
        guards::settings(world, &config),
        partitions_stay_open(world, &config),
        guards::inventory(world, &config),
        guards::hyperpod_idle(world),
    ];
    let tested = match guards::tested(world, (&config, candidate), lookups) {
        // A run would ask a person, and here there is nobody to ask.
        asks if asks.verdict == GuardVerdict::Fail && !asks.blocks => {
            Guard { verdict: GuardVerdict::Unknown, blocks: true, ..asks }
        }
        guard => guard,
    };
    let all = [valid, guards::topology(&config, candidate), guards::jobs(world, &config), tested]
        .into_iter();
    all.chain(warnings.map(|guard| Guard { blocks: false, ..guard }))
        .map(|guard| Guard { forceable: false, ..guard })
        .collect()
}

fn partitions_stay_open(world: &World, new: &Config) -> Guard {
    let guard = GuardSpec::strict("partitions");
    let Some(loaded) = world.history.loaded.as_ref().or(world.usable_conf()) else {
        return guard.pass("there is no earlier file to compare them with");
    };
    match closures(&loaded.config, new).join("\n") {
        lines if lines.is_empty() => guard.pass("each takes the jobs that it took"),
        lines => {
            guard.fail_quoting("some new jobs may be refused, or never start", Captured::new(lines))
        }
    }
}
