//! `role`: what this node is in its cluster.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use headwarden_cli::Output;
use headwarden_host::read_text;
use headwarden_model::hyperpod::Inventory;

/// The same judgement as the daemon's, so that the lifecycle script needs no JSON parser.
pub fn print(
    addresses: &[String],
    resource_config: &Path,
    parameters: Option<&Path>,
) -> Result<()> {
    let json = read_text(resource_config)
        .with_context(|| format!("cannot read {}", resource_config.display()))?;
    let parameters = parameters.and_then(|path| read_text(path).ok());
    let inventory = Inventory::parse(&json, parameters.as_deref())
        .map_err(|why| anyhow!("{} is broken: {why}", resource_config.display()))?;
    let member = inventory.members.iter().find(|member| addresses.contains(&member.address));
    let role = member
        .with_context(|| {
            format!("{} has none of this node's addresses", resource_config.display())
        })?
        .role;
    Output::new(false).write(&format!("{role}\n")).map(drop)
}
