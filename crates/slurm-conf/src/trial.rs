//! The files on which a throwaway slurmctld can start without touching anything real.

use std::path::Path;

use crate::accounting::is_built_in;
use crate::config::hosts;
use crate::keys::{Kind, has_option};
use crate::line::{self, Line};
use crate::{Config, MAIN, Snapshot, TOPOLOGY_FILES};

/// The trial's own, which goes with it.
const STATE_DIR: &str = "/tmp";

/// What a controller reads beside slurm.conf that can hold a secret. The trial links to these, and copies none.
pub const TRIAL_LINKS: [&str; 4] = ["acct_gather.conf", "mpi.conf", "slurm.jwks", "slurm.key"];

const JOB_SUBMIT: &str = "job_submit.lua";

/// Lua runs a script as it loads it, so the trial gets this in place of the site's.
const EMPTY_JOB_SUBMIT: &str = "function slurm_job_submit() end\nfunction slurm_job_modify() end\n";

/// These would write to a real file or service. Any other is left for Slurm to find missing.
const JOB_COMP_TYPES: [&str; 6] = ["elasticsearch", "filetxt", "kafka", "lua", "mysql", "script"];

/// The trial's config directory, for a controller on `host`.
pub fn trial_copy(config: &Config, snapshot: &Snapshot, host: &str) -> Snapshot {
    let mut main = format!(
        "SlurmctldHost={host}(127.0.0.1)\nStateSaveLocation={STATE_DIR}\nSlurmctldPidFile={STATE_DIR}/pid\n"
    );
    for line in config.lines() {
        main += &in_trial(line);
        main.push('\n');
    }
    main += &authentication(config);

    let copied = TOPOLOGY_FILES.iter().chain(&["gres.conf", "cgroup.conf"]);
    let copied = copied.filter_map(|name| Some((*name, snapshot.files.get(*name)?.bytes.clone())));
    let job_submit = snapshot.files.get(JOB_SUBMIT).map(|_| (JOB_SUBMIT, EMPTY_JOB_SUBMIT.into()));
    copied.chain(job_submit).chain([(MAIN, main.into_bytes())]).collect()
}

fn in_trial(line: &Line) -> String {
    let kept = |value: fn(&str, &str) -> Option<String>| {
        let pairs = Vec::from_iter(line.pairs().filter_map(|(k, v)| Some((k, value(k, v)?))));
        line::join(pairs.iter().map(|(key, value)| (*key, value.as_str())))
    };
    match line.names("NodeName") {
        _ if line.defines("PowerAction").is_some() => String::new(),
        // The trial has no network, and would wait on DNS for every node that goes by name.
        Some(names) => {
            let addresses = vec!["127.0.0.1"; hosts(names).len().max(1)];
            format!("{} NodeAddr={}", kept(of_record), addresses.join(","))
        }
        None if line.is_record() => kept(of_record),
        None => kept(of_setting),
    }
}

fn of_record(key: &str, value: &str) -> Option<String> {
    match key.to_lowercase().as_str() {
        "nodeaddr" | "qos" | "allowqos" | "denyqos" | "allowaccounts" | "denyaccounts" => None,
        "tresbillingweights" | "tresweights" => Some(built_in_weights(value)),
        _ => Some(value.to_owned()),
    }
}

fn of_setting(key: &str, value: &str) -> Option<String> {
    let key = key.to_lowercase();
    let is_kept = match (Kind::of(&key), key.as_str()) {
        (_, "priorityweighttres") => return Some(built_in_weights(value)),
        (_, "slurmschedlogfile") => return Some(format!("{STATE_DIR}/sched.log")),
        (_, "jobcomptype") => !JOB_COMP_TYPES.contains(&value.rsplit('/').next()?),
        // A quieter level would hide the line that says it started. The other two are set last.
        (_, "slurmctlddebug" | "authinfo" | "authaltparameters") => false,
        (Kind::Plain | Kind::Nodes | Kind::State, _) => true,
        // It may be a later Slurm's hook.
        (Kind::Unknown, _) => {
            !["prog", "prolog", "epilog", "script"].iter().any(|it| key.contains(it))
        }
        _ => false,
    };
    is_kept.then(|| value.to_owned())
}

/// The trial has no slurmdbd to know other TRES, and can still read their weights.
fn built_in_weights(weights: &str) -> String {
    let weight = |it: &str| match it.split_once('=') {
        Some((name, weight)) if !is_built_in(name) => format!("Mem={weight}"),
        _ => it.to_owned(),
    };
    Vec::from_iter(weights.split(',').map(weight)).join(",")
}

/// It reads the real keys, and leaves the real controller's socket for `auth/slurm` alone.
fn authentication(config: &Config) -> String {
    let with = |key, option: &str| {
        let options =
            Vec::from_iter(config.get(key).into_iter().chain([option]).filter(|it| !it.is_empty()));
        line::join([(key, options.join(",").as_str())].into_iter()) + "\n"
    };
    let is_by_slurm = config.get("AuthType").is_some_and(|it| it.ends_with("slurm"));
    let types = config.get("AuthAltTypes");
    let parameters = config.get("AuthAltParameters").unwrap_or_default().to_lowercase();
    let has_default_key = ["auth/jwt", "jwt"].iter().any(|it| has_option(types, it))
        && !["jwt_key=", "jwks="].iter().any(|it| parameters.contains(it));
    let key = Path::new(config.state_dir()).join("jwt_hs256.key");
    let key = if has_default_key { format!("jwt_key={}", key.display()) } else { String::new() };
    let lines =
        [("AuthInfo", if is_by_slurm { "disable_sack" } else { "" }), ("AuthAltParameters", &key)];
    let needed =
        lines.into_iter().filter(|(key, option)| config.get(key).is_some() || !option.is_empty());
    needed.map(|(key, option)| with(key, option)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trial(main: &str) -> Snapshot {
        let snapshot = Snapshot::from_iter([(MAIN, main), (JOB_SUBMIT, "os.execute('x')")]);
        trial_copy(&Config::new(&snapshot), &snapshot, "me")
    }

    fn lines(main: &str) -> Vec<String> {
        let text = String::from_utf8(trial(main).bytes(MAIN).to_vec()).unwrap();
        text.lines().skip(3).filter(|it| !it.is_empty()).map(str::to_owned).collect()
    }

    #[test]
    fn a_trial_has_no_hook_no_real_state_and_no_slurmdbd() {
        let main = "SlurmctldHost=head\nKillWait=9 EpilogSlurmctld=/hook\nSlurmctldPrimaryOnProg=/hook PrologFlags=Contain\n\
            NovelScript=/hook\nStateSaveLocation=/real\nAccountingStorageType=slurmdbd\nJobCompType=jobcomp/mysql\n\
            PowerAction=off Location=slurmctld Program=/hook\nSlurmSchedLogFile=/real/log\n\
            PartitionName=dev Nodes=ALL QOS=high TRESBillingWeights=CPU=1,GRES/gpu=2\nNodeName=n[1-2] CPUs=4";
        let expected = [
            "KillWait=9",
            "PrologFlags=Contain",
            "SlurmSchedLogFile=/tmp/sched.log",
            "PartitionName=dev Nodes=ALL TRESBillingWeights=CPU=1,Mem=2",
            "NodeName=n[1-2] CPUs=4 NodeAddr=127.0.0.1,127.0.0.1",
        ];
        assert_eq!(lines(main), expected);
        assert_eq!(trial(main).bytes(JOB_SUBMIT), EMPTY_JOB_SUBMIT.as_bytes());
    }

    #[test]
    fn a_trial_looks_for_the_real_keys() {
        let main = "AuthType=auth/slurm\nAuthInfo=use_client_ids\nAuthAltTypes=auth/jwt\nStateSaveLocation=/real";
        let expected = [
            "AuthInfo=use_client_ids,disable_sack",
            "AuthAltParameters=jwt_key=/real/jwt_hs256.key",
        ];
        assert_eq!(lines(main)[2..], expected);
    }
}
