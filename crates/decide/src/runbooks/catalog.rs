//! The runbooks that there are: the built-in ones, and the site's.

use headwarden_model::run::{Mode, Runbook};
use headwarden_model::world::World;
use headwarden_model::{Fault, RunbookName, VariantArray};

use super::{Reach, definition, site};
use crate::guards::STARTS;

pub struct Entry {
    pub name: RunbookName,
    pub about: String,
    pub params: Vec<String>,
    pub required: Vec<String>,
    pub mode: Mode,
    pub works_on: Reach,
    /// How often it may start by itself in ten minutes.
    pub starts: usize,
    /// Why the site's file is refused.
    pub fault: Option<Fault>,
}

pub fn catalog(world: &World) -> Vec<Entry> {
    let own = world.runbooks.last().into_iter().flat_map(|all| all.keys().cloned());
    let names = Runbook::VARIANTS
        .iter()
        .map(|runbook| RunbookName::from(*runbook))
        .chain(own.filter(|name| name.built_in().is_none()));
    names.filter_map(|name| entry(world, &name)).collect()
}

pub fn entry(world: &World, name: &RunbookName) -> Option<Entry> {
    let policy = &world.policy;
    let blank = Entry {
        name: name.clone(),
        about: String::new(),
        params: Vec::new(),
        required: Vec::new(),
        mode: Mode::Off,
        works_on: Reach::Nodes,
        starts: 0,
        fault: None,
    };
    let entry = match name.built_in().map(definition) {
        Some(it) => Entry {
            about: it.about.to_owned(),
            params: it.params.iter().map(|&param| param.to_owned()).collect(),
            required: it.required.iter().map(|&param| param.to_owned()).collect(),
            mode: policy.modes.get(name).copied().unwrap_or(it.default_mode),
            works_on: it.works_on,
            starts: policy.starts.get(name).copied().unwrap_or(STARTS),
            ..blank
        },
        None => match world.runbooks.fresh().ok()?.get(name)? {
            Ok(it) => Entry {
                about: it.about.clone(),
                params: it.params.keys().cloned().collect(),
                required: it
                    .params
                    .iter()
                    .filter(|(_, param)| site::default(param).is_none())
                    .map(|(key, _)| key.clone())
                    .collect(),
                mode: it.mode.unwrap_or(Mode::Ask),
                starts: it.budget.unwrap_or(STARTS),
                ..blank
            },
            Err(fault) => {
                Entry { about: fault.message.clone(), fault: Some(fault.clone()), ..blank }
            }
        },
    };
    let is_held_off = policy.observe_only && entry.works_on != Reach::Nothing;
    Some(Entry { mode: if is_held_off { Mode::Off } else { entry.mode }, ..entry })
}
