//! Runs a script of ours on compute nodes, through srun.

use std::collections::BTreeMap;

use headwarden_host::{Command, Exit};
use headwarden_model::conf::Version;
use headwarden_model::job::OUR_JOB_NAME;
use headwarden_model::slurm::{Access, Launch, Launched};
use headwarden_model::{Fault, NodeName};
use headwarden_slurm_conf::{MAIN, Snapshot, hostlist, srun_copy};

use crate::client::{CERTIFICATE, SlurmClient};
use crate::parse::word;
use crate::scratch::Scratch;

/// The script goes in the environment. Accounting would store an argument, and srun sends no input until every node has answered.
const TASK: [&str; 3] =
    ["/bin/bash", "-c", r#"echo "$SLURMD_NODENAME"; eval "$HEADWARDEN_SCRIPT""#];

const OPTIONS: [&str; 8] = [
    "--label",
    "--input=none",
    "--chdir=/",
    "--cpu-bind=none",
    "--propagate=NONE",
    "--ntasks-per-node=1",
    // One task's end is no reason to end the others.
    "--kill-on-bad-exit=0",
    "--wait=0",
];

fn options_for(access: &Access) -> Vec<String> {
    let words = match access {
        Access::Direct => "--no-allocate".to_owned(),
        Access::OwnJob { partition } => {
            format!("--exclusive --partition={partition} --priority=TOP --immediate=5 --time=1")
        }
        Access::InJob { job, .. } => format!("--overlap --jobid={job} --mem=0 --immediate=5"),
    };
    words.split(' ').map(str::to_owned).collect()
}

impl SlurmClient {
    pub(crate) async fn srun(&self, conf: &Version, launch: Launch<'_>) -> Result<Launched, Fault> {
        let launched =
            self.srun_with(conf, &launch, if launch.is_parallel { "pmix" } else { "none" }).await?;
        // PMIx is a choice when Slurm is built, and every build has PMI-2.
        if launched.printed.is_empty() && launched.complaints.contains("Invalid MPI type") {
            return self.srun_with(conf, &launch, "pmi2").await;
        }
        Ok(launched)
    }

    async fn srun_with(
        &self,
        conf: &Version,
        launch: &Launch<'_>,
        mpi: &str,
    ) -> Result<Launched, Fault> {
        let (list, name) = (hostlist::compress(launch.nodes), format!("--job-name={OUR_JOB_NAME}"));
        let scratch = self.srun_conf(conf, &list).await?;
        let mut srun = Command { timeout: launch.timeout, ..self.command(&["srun", &name]) }
            .env("SLURM_CONF", scratch.main())
            .env("HEADWARDEN_SCRIPT", launch.script)
            .env("HEADWARDEN_SCONTROL", self.install.program("bin", "scontrol").to_string_lossy())
            .in_lane(&list);
        srun.env.extend(launch.parcel.iter().map(|&(name, piece)| (name, piece.to_owned())));
        srun.args.extend(options_for(launch.access));
        srun.args.extend([
            format!("--nodelist={list}"),
            format!("--nodes={}", launch.nodes.len()),
            format!("--ntasks={}", launch.nodes.len()),
            format!("--mpi={mpi}"),
        ]);
        srun.args.extend(OPTIONS.into_iter().chain(TASK).map(str::to_owned));
        if let Access::InJob { user, .. } = launch.access {
            srun.user = Some(*user);
        }

        let output = self.runner.run(srun).await?;
        if output.exit == Exit::TimedOut && matches!(launch.access, Access::OwnJob { .. }) {
            // It would otherwise keep the node for the rest of its minute.
            let (name, nodes) = (format!("--name={OUR_JOB_NAME}"), format!("--nodelist={list}"));
            let _ = self.ask(conf, &["scancel", "--user=root", &name, &nodes]).await;
        }
        let complaints = output.stderr.lines().filter(|line| line.contains("error:"));
        Ok(Launched {
            printed: by_node(&output.stdout, launch.nodes),
            complaints: Vec::from_iter(complaints.take(5)).join("\n"),
        })
    }

    /// A config with only these nodes, at the addresses that the controller has for them.
    async fn srun_conf(&self, conf: &Version, list: &str) -> Result<Scratch, Fault> {
        let show = self.command(&["scontrol", "show", "node", list]).in_lane(list);
        let shown = self.ask_with(Some(conf), show).await?.checked("scontrol show node")?;
        let line = |record: &str| {
            let pair = |key| Some(format!("{key}={}", word(record, key)?));
            let pairs =
                ["NodeName", "NodeAddr", "NodeHostName", "Port"].into_iter().filter_map(pair);
            Vec::from_iter(pairs).join(" ") + "\n"
        };
        let records = shown.split("\n\n").filter(|record| record.starts_with("NodeName="));
        let text = srun_copy(&conf.config) + &String::from_iter(records.map(line));
        let scratch =
            Scratch::new(&self.install.scratch_dir, &Snapshot::from_iter([(MAIN, text)]))?;
        scratch.link(&self.install.slurm_conf, CERTIFICATE);
        scratch.share()
    }
}

/// Sorts srun's labelled lines by node. Each task has first printed its node's name.
fn by_node(stdout: &str, asked: &[NodeName]) -> BTreeMap<NodeName, String> {
    let mut tasks = BTreeMap::<&str, (&NodeName, String)>::new();
    // A line without its end was cut short.
    let whole_lines = stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    for (label, line) in whole_lines.filter_map(|line| line.split_once(": ")) {
        if let Some((_, text)) = tasks.get_mut(label) {
            text.push_str(line);
        } else if let Some(node) = asked.iter().find(|node| node.as_ref() == line.trim_end()) {
            tasks.insert(label, (node, String::new()));
        }
    }
    let mut printed = BTreeMap::new();
    for (node, text) in tasks.into_values() {
        // Of two tasks that give one name, neither can be believed.
        printed.entry(node.clone()).and_modify(String::clear).or_insert(text);
    }
    printed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_node_has_its_own_whole_lines_and_none_speaks_for_another() {
        let stdout = " 0: from a task prolog\n 1: b\n 0: a\n 1: one: two\n 2: c\n 3: c\n 3: forged\n\
            10: z\n10: unasked\n 0: b\n 0: cut sh";
        let printed = by_node(stdout, &["a", "b", "c", "d"].map(NodeName::from));
        let printed = Vec::from_iter(printed.iter().map(|(node, text)| (node.as_ref(), &**text)));
        assert_eq!(printed, [("a", "b\n"), ("b", "one: two\n"), ("c", "")]);
    }
}
