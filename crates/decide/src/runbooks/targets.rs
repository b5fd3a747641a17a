//! From a host list to the nodes of a plan.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use headwarden_model::node::Node;
use headwarden_model::run::{MAX_NODES, Runbook, Target};
use headwarden_model::world::World;
use headwarden_model::{Captured, NodeName};
use headwarden_slurm_conf::hostlist;

use super::{BadParams, Draft};
use crate::guards::{self, GuardSpec};

const MAX_REASON: usize = 120;
const MARKS: &str = "-_.,:/#()+=%'";

/// The nodes in a host list. Each may also be given as alerts name it: by address, instance id or `host.domain:port`.
pub fn find_nodes(
    world: &World,
    key: &str,
    list: &str,
    most: usize,
) -> Result<BTreeSet<NodeName>, BadParams> {
    let bad = |why: String| BadParams(format!("{key}: {why}"));
    let given = hostlist::expand(list).map_err(|error| bad(error.to_string()))?;
    if !(1..=most).contains(&given.len()) {
        return Err(bad(format!("expected 1 to {most} nodes")));
    }
    let by_instance = LazyCell::new(|| world.node_names());
    let by_other_name = |host: &str| {
        let configured = world.usable_conf()?.config.nodes();
        let short = host.split('.').next();
        let is_it = |it: &&headwarden_slurm_conf::Node| {
            it.address.as_deref() == Some(host)
                || [Some(&*it.name), it.hostname.as_deref()].contains(&short)
        };
        configured
            .iter()
            .find(is_it)
            .map(|it| NodeName::from(&it.name))
            .or_else(|| by_instance.get(&host.into()).cloned())
    };
    let find = |word: &String| {
        let host = word
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(&**word, |(host, _)| host);
        match world.nodes.last() {
            _ if !hostlist::is_name(host) => Err(bad(format!("{word:?} is not a node's name"))),
            Some(nodes) if !nodes.contains_key(&host.into()) => by_other_name(host)
                .filter(|name| nodes.contains_key(name))
                .ok_or_else(|| bad(format!("Slurm has no node {host}"))),
            _ => Ok(host.into()),
        }
    };
    given.iter().map(find).collect()
}

impl Draft {
    /// Takes those nodes of the parameter `key` that `needs_it`, with the guards of all work on nodes.
    ///
    /// `false` if that leaves nothing to plan.
    pub(super) fn select_targets(
        &mut self,
        world: &World,
        key: &str,
        needs_it: impl Fn(&Node) -> bool,
    ) -> Result<bool, BadParams> {
        let names = find_nodes(world, key, &self.required(key, "ip-10-1-2-[3-4]")?, MAX_NODES)?;
        // One spelling, so that the same request is known as the same.
        self.plan.request.params.insert(key.to_owned(), hostlist::compress(&names));
        let Ok(nodes) = world.nodes.fresh() else {
            self.guard(GuardSpec::strict("nodes").unknown_blocking("Slurm's nodes cannot be read"));
            return Ok(false);
        };
        let members = world.members_of(&names);
        for (name, node) in names
            .iter()
            .filter_map(|name| nodes.get_key_value(name))
            .filter(|(_, node)| needs_it(node))
        {
            let hold = node
                .holder()
                .is_a_persons()
                .then(|| Captured::new(node.first_reason().unwrap_or_default()));
            self.plan.targets.push(Target {
                node: name.clone(),
                instance: members.get(name).map(|member| member.instance.clone()),
                hold,
            });
        }
        if !self.plan.targets.is_empty() {
            let (plan, asker) = (&self.plan, self.asker);
            let shared = [
                guards::no_other_run(world, plan),
                guards::not_hyperpods(world, plan),
                guards::held(world, plan, asker),
                guards::node_budget(world, plan, asker),
            ];
            self.plan.guards.extend(shared);
            let theirs = hostlist::compress(
                self.plan.targets.iter().filter(|it| it.hold.is_some()).map(|it| &it.node),
            );
            let erases =
                self.plan.request.runbook.built_in().is_some_and(|it| it != Runbook::TestNodes);
            if erases && !theirs.is_empty() {
                self.note(format!(
                    "This takes {theirs} from whoever drained it, and erases their reason."
                ));
            }
        }
        Ok(!self.plan.targets.is_empty())
    }

    pub(super) fn nodes(&self) -> String {
        hostlist::compress(self.plan.nodes())
    }

    /// The parameter that ends up in a node's reason, where Slurm, HyperPod and people's scripts read it.
    pub(super) fn reason(&self) -> Result<Option<String>, BadParams> {
        let Some(text) = self.param("reason").filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        match text.chars().find(|c| !is_plain(*c)) {
            Some(odd) => Err(BadParams(format!(
                "reason: it may hold letters, digits, spaces and {MARKS}, and not {odd:?}"
            ))),
            None if plain_reason(&text) != text => Err(BadParams(format!(
                "reason: it may have up to {MAX_REASON} characters, and no \"Action:\""
            ))),
            None => Ok(Some(text)),
        }
    }
}

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || c == ' ' || MARKS.contains(c)
}

/// The nearest that a reason may be to `text`.
pub fn plain_reason(text: &str) -> String {
    let plain: String =
        text.trim().chars().take(MAX_REASON).map(|c| if is_plain(c) { c } else { '_' }).collect();
    plain.replace("Action:", "Action_")
}
