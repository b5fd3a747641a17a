//! Runs on the simulated head, where a command can be held and the daemon ended at a chosen step.

mod accidents;
mod alerts;
mod approvals;
mod chaos;
mod crashes;
mod defaults;
mod each_node;
mod every_step;
mod growth;
mod hangs;
mod history;
mod jobs;
mod killing;
mod nodes;
mod notices;
mod probes;
mod released;
mod rig;
mod searches;
mod site;
mod versions;
mod watching;
