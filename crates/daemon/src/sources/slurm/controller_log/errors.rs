//! Puts the controller's `error:` lines to the rules, and remembers those that tell of a lasting fault.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use headwarden_decide::facts::controller_log::{PAUSE, STATE_NOT_SAVED, is_followed, still_holds};
use headwarden_diagnose::{Rules, mask};
use headwarden_model::diagnosis::Finding;
use headwarden_model::slurm::{Burst, ControllerLog, LoggedError};
use headwarden_model::world::World;
use headwarden_model::{Captured, Cause, NodeName};
use jiff::{SignedDuration, Timestamp};

/// A poll puts no more new wordings to the rules, and takes in no more lines. A lasting fault is logged again.
const MAX_WORDINGS: usize = 200;
const MAX_LINES: usize = 20_000;
const MAX_REMEMBERED: usize = 4096;

/// munge's verdict and the line that gives the peer are written one after the other.
const SAME_MESSAGE: SignedDuration = SignedDuration::from_secs(1);

/// What is kept from one poll to the next.
#[derive(Default)]
pub struct Wordings {
    rules: Option<Arc<Rules>>,
    findings: HashMap<u64, Option<Arc<Finding>>>,
    /// Why the last credential was refused, and when.
    refusal: Option<(Timestamp, Finding)>,
}

/// One poll's reading of errors.
pub struct Errors<'a> {
    wordings: &'a mut Wordings,
    rules: Arc<Rules>,
    world: &'a World,
    hosts: OnceCell<HashMap<&'a str, &'a NodeName>>,
    new_wordings: usize,
    lines: usize,
}

impl<'a> Errors<'a> {
    pub fn new(wordings: &'a mut Wordings, rules: Arc<Rules>, world: &'a World) -> Self {
        let has_same_rules =
            wordings.rules.replace(rules.clone()).is_some_and(|it| Arc::ptr_eq(&it, &rules));
        if !has_same_rules || wordings.findings.len() > MAX_REMEMBERED {
            wordings.findings.clear();
        }
        Self { wordings, rules, world, hosts: OnceCell::new(), new_wordings: 0, lines: 0 }
    }

    /// `at` is asked for only if the line matters.
    pub fn take(&mut self, message: &str, at: impl FnOnce() -> Timestamp, log: &mut ControllerLog) {
        let Some(finding) = self.finding(message) else { return };
        let (at, line) = (at(), mask(message));
        let mut finding = Finding { evidence: Captured::new(&line), ..Finding::clone(&finding) };
        if finding.cause == Cause::SlurmAuth {
            match &self.wordings.refusal {
                _ if !message.contains(": [") => {
                    return self.wordings.refusal = Some((at, finding));
                }
                Some((when, why)) if at.duration_since(*when).abs() <= SAME_MESSAGE => {
                    let evidence = Captured::new(format!("{}\n{line}", why.evidence.reveal()));
                    finding = Finding { evidence, ..why.clone() };
                }
                _ => {}
            }
        }
        if !is_followed(&finding) {
            return;
        }

        let words = || message.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
        let named = words()
            .find_map(|word| self.node_called(word))
            .filter(|_| finding.rule != STATE_NOT_SAVED);
        let error = log.errors.entry(finding.rule.clone()).or_insert_with(|| LoggedError {
            finding: finding.clone(),
            nodes: Default::default(),
            nameless: None,
            came_through_head: false,
        });
        error.finding = finding;
        if let Some(node) = named {
            error.nodes.insert(node.clone(), at);
            return;
        }
        let going_on = error.nameless.filter(|burst| at.duration_since(burst.last) < PAUSE);
        error.nameless = Some(Burst { first: going_on.map_or(at, |burst| burst.first), last: at });
        error.came_through_head =
            words().any(|word| self.world.is_us(word) || word.starts_with("127."));
    }

    /// Lines that differ only in their figures have one finding.
    fn finding(&mut self, message: &str) -> Option<Arc<Finding>> {
        if self.lines >= MAX_LINES {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        message.as_bytes().split(u8::is_ascii_digit).for_each(|text| hasher.write(text));
        let finding = match self.wordings.findings.get(&hasher.finish()) {
            Some(known) => known.clone(),
            None if self.new_wordings >= MAX_WORDINGS => None,
            None => {
                self.new_wordings += 1;
                let found = self.rules.logged_error(message);
                let found = found
                    .filter(|it| it.cause == Cause::SlurmAuth || is_followed(it))
                    .map(Arc::new);
                self.wordings.findings.insert(hasher.finish(), found.clone());
                found
            }
        };
        self.lines += usize::from(finding.is_some());
        finding
    }

    /// By its name, its host name or its address.
    fn node_called(&self, word: &str) -> Option<&'a NodeName> {
        let hosts = self.hosts.get_or_init(|| {
            let addresses = self.world.usable_conf().into_iter().flat_map(|conf| conf.addresses());
            let names = self.world.nodes.last().into_iter().flat_map(|nodes| nodes.keys());
            let by_address = addresses.map(|(name, address)| (address.as_str(), name));
            by_address.chain(names.map(|name| (name.as_ref(), name))).collect()
        });
        hosts.get(word).or_else(|| hosts.get(word.split('.').next()?)).copied()
    }
}

/// Drops what has been mended since, or has stopped.
pub fn forget(log: &mut ControllerLog, world: &World) {
    let saved_at = world.state_dir.last().and_then(|dir| dir.saved_at);
    log.errors.retain(|rule, error| {
        error.nodes.retain(|name, at| still_holds(world, rule, name, *at));
        error.nameless.take_if(|burst| match rule.as_str() {
            STATE_NOT_SAVED => saved_at.is_some_and(|at| at > burst.last),
            _ => world.now.duration_since(burst.last) >= PAUSE,
        });
        error.nameless.is_some() || !error.nodes.is_empty()
    });
}
