//! The words that the other crates share, and the traits for the outside world.
//!
//! The serde form of [`Incident`], [`Run`], [`JobRecord`] and the cursors is what the store keeps,
//! so a change to it must still read what earlier releases wrote.

mod action;
mod activity;
mod capacity;
mod captured;
mod cause;
mod cloud;
mod cluster;
mod conf;
mod controls;
mod diagnosis;
mod event;
mod fault;
mod hold;
mod host;
mod id;
mod incident;
mod inventory;
mod job;
mod lifecycle;
mod logged;
mod network;
mod node;
mod node_state;
mod notice;
mod observation;
mod output;
mod plan;
mod preflight;
mod queue;
mod recurrence;
mod report;
mod run;
mod site_runbook;
mod slurm;
mod span;
mod survey;
mod suspect;
mod token;
mod world;

pub use action::*;
pub use activity::*;
pub use capacity::*;
pub use captured::*;
pub use cause::*;
pub use cloud::*;
pub use cluster::*;
pub use conf::*;
pub use controls::*;
pub use diagnosis::*;
pub use event::*;
pub use fault::*;
pub use hold::*;
pub use host::*;
pub use id::*;
pub use incident::*;
pub use inventory::*;
pub use job::*;
pub use lifecycle::*;
pub use logged::*;
pub use network::*;
pub use node::*;
pub use node_state::*;
pub use notice::*;
pub use observation::*;
pub use output::*;
pub use plan::*;
pub use preflight::*;
pub use queue::*;
pub use recurrence::*;
pub use report::*;
pub use run::*;
pub use site_runbook::*;
pub use slurm::*;
pub use span::*;
pub use survey::*;
pub use suspect::*;
pub use token::*;
pub use world::*;

/// Declares an enum whose variants are shown, parsed and serialized as kebab-case words.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($variants:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[derive(strum::Display, strum::EnumString, strum::VariantArray)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum $name { $($variants)* }
    };
}
pub(crate) use words;

pub use strum::VariantArray;
