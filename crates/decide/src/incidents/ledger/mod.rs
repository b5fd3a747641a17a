//! Keeps incidents in step with what the checks find.

mod nodes;
mod resolution;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use headwarden_model::IncidentId;
use headwarden_model::incident::{End, Incident, Problem, Resolution, Severity};
use headwarden_model::world::World;
use jiff::{SignedDuration, Timestamp};

use self::resolution::{reconsider, resolution};
use crate::checks::{self, Verdict};

/// What happened to an incident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Opened,
    /// Its fault has come back soon after it was resolved.
    Reopened,
    /// Its details changed, which is not worth an event.
    Updated,
    /// It turned out to have another cause or rule.
    Reclassified,
    Paged,
    Resolved,
}

type Changes = Vec<(Change, Arc<Incident>)>;

/// The open incidents, the dismissed ones whose problem holds, and those that have only just been resolved.
#[derive(Debug)]
pub struct Ledger {
    /// Shared with the world, since one of them can have thousands of nodes.
    incidents: Vec<Arc<Incident>>,
    last_id: IncidentId,
    pub hold_down: SignedDuration,
    /// The pages that maintenance is putting off.
    excused: BTreeSet<IncidentId>,
}

impl Ledger {
    pub fn new(
        mut incidents: Vec<Incident>,
        last_id: IncidentId,
        hold_down: SignedDuration,
    ) -> Self {
        incidents.iter_mut().filter(|it| it.holds).for_each(nodes::fill_in);
        let incidents = incidents.into_iter().map(Arc::new).collect();
        Self { incidents, last_id, hold_down, excused: BTreeSet::new() }
    }

    /// The worst first, and among equals the oldest.
    pub fn open(&self) -> Vec<Arc<Incident>> {
        let mut open: Vec<_> =
            self.incidents.iter().filter(|incident| incident.is_open()).cloned().collect();
        open.sort_by_key(|incident| (std::cmp::Reverse(incident.problem.severity), incident.id));
        open
    }

    /// What goes in [`World::incidents`].
    pub fn holding(&self) -> Arc<[Arc<Incident>]> {
        self.incidents.iter().filter(|incident| incident.holds).cloned().collect()
    }

    /// Runs every check, and returns each incident that changed as it now is.
    pub fn review(&mut self, world: &World) -> Changes {
        let world = &World { incidents: self.holding(), ..world.clone() };
        let mut changes = Vec::new();
        for (check, mut verdict) in checks::run(world) {
            self.follow_dismissed(check, &mut verdict, world, &mut changes);
            self.follow_open(check, &mut verdict, world, &mut changes);
            for problem in verdict.problems {
                changes.push(self.open_one(check, problem, world));
            }
        }
        self.page(world, &mut changes);
        for incident in &mut self.incidents {
            if reconsider(incident, world) {
                changes.push((Change::Updated, incident.clone()));
            }
        }
        self.incidents
            .retain(|it| it.holds || (it.has_cleared() && !it.recurrence.is_forgotten(world.now)));
        self.excused.retain(|id| self.incidents.iter().any(|it| it.id == *id && it.holds));
        changes
    }

    /// The clock has stepped, and each hold-down is to last as long as it would have.
    pub fn shift(&mut self, step: SignedDuration) {
        for at in self.incidents.iter_mut().filter_map(|it| Arc::make_mut(it).pages_at.as_mut()) {
            *at = at.saturating_add(step).unwrap_or(*at);
        }
    }

    /// For a person's word on it.
    pub fn get_mut(&mut self, id: IncidentId) -> Option<&mut Incident> {
        self.incidents.iter_mut().find(|incident| incident.id == id).map(Arc::make_mut)
    }

    /// Takes out the problems that a dismissal covers. It covers no new node, and nothing more severe.
    fn follow_dismissed(
        &mut self,
        check: &str,
        verdict: &mut Verdict,
        world: &World,
        changes: &mut Changes,
    ) {
        let is_dismissed = |it: &Incident| it.check == check && it.holds && !it.is_open();
        for shared in self.incidents.iter_mut().filter(|it| is_dismissed(it)) {
            let mut incident = Incident::clone(shared);
            let same = verdict.problems.iter().filter(|problem| {
                problem.is(&incident.problem) && nodes::overlap(&incident, problem)
            });
            let same = Vec::from_iter(same);
            if same.is_empty() && verdict.unsure.contains(&incident.problem.subject) {
                continue;
            }
            let present = same.iter().flat_map(|problem| &problem.nodes);
            let its_own = present.filter(|name| incident.affected_node(name, world.now).is_some());
            let its_own = BTreeSet::from_iter(its_own);
            nodes::follow(&mut incident, &its_own, world);
            if same.is_empty() {
                incident.recurrence.miss(world.now);
            } else {
                incident.recurrence.see(world.now);
            }
            // What was dismissed as a filling disk must not hide a full one.
            let is_worse = same.iter().any(|problem| problem.severity > incident.problem.severity);
            incident.holds = !is_worse && !is_over(&incident, world);
            replace(shared, incident, Change::Updated, changes);
        }
        verdict.problems.retain(|problem| {
            let dismissed =
                self.incidents.iter().filter(|it| is_dismissed(it) && problem.is(&it.problem));
            !nodes::cover(&Vec::from_iter(dismissed.map(Arc::as_ref)), problem, world.now)
        });
    }

    /// Takes out the problems that open incidents are about, and resolves the incidents that have none.
    fn follow_open(
        &mut self,
        check: &str,
        verdict: &mut Verdict,
        world: &World,
        changes: &mut Changes,
    ) {
        let problems = &mut verdict.problems;
        let open = self.incidents.iter_mut().filter(|it| it.check == check && it.is_open());
        let matched: Vec<_> = open
            .map(|incident| {
                let same = problems.extract_if(.., |problem| problem.is(&incident.problem)).next();
                (incident, same)
            })
            .collect();

        for (shared, same) in matched {
            let mut incident = Incident::clone(shared);
            let successor =
                || problems.extract_if(.., |it| continues(it, &incident.problem)).next();
            let change = match same.or_else(successor) {
                Some(problem) => {
                    let is_same = problem.is(&incident.problem);
                    update(&mut incident, problem, world, self.hold_down);
                    if is_same { Change::Updated } else { Change::Reclassified }
                }
                None if verdict.unsure.contains(&incident.problem.subject) => continue,
                None => clear(&mut incident, world),
            };
            replace(shared, incident, change, changes);
        }
    }

    /// A fault that was resolved a short while ago gets its old incident back.
    fn open_one(
        &mut self,
        check: &str,
        problem: Problem,
        world: &World,
    ) -> (Change, Arc<Incident>) {
        let pages_at = (problem.severity == Severity::Page).then(|| world.now + self.hold_down);
        let mut ours = self.incidents.iter_mut().rev().filter(|it| it.check == check);
        if let Some(shared) = ours.find(|it| has_relapsed(it, &problem, world)) {
            let incident = Arc::make_mut(shared);
            (incident.end, incident.holds, incident.care.ack) = (None, true, None);
            update(incident, problem, world, self.hold_down);
            incident.pages_at = pages_at;
            incident.recurrence.relapsed_at = Some(world.now);
            return (Change::Reopened, shared.clone());
        }
        self.last_id.0 += 1;
        let mut incident = Incident {
            id: self.last_id,
            check: check.to_owned(),
            since: world.now,
            pages_at,
            end: None,
            holds: true,
            care: Default::default(),
            recurrence: Default::default(),
            nodes: Default::default(),
            problem: problem.clone(),
        };
        update(&mut incident, problem, world, self.hold_down);
        let incident = Arc::new(incident);
        self.incidents.push(incident.clone());
        (Change::Opened, incident)
    }

    /// Lets each page through whose hold-down has passed.
    fn page(&mut self, world: &World, changes: &mut Changes) {
        for incident in self.incidents.iter_mut().filter(|incident| incident.is_open()) {
            pull_back(incident, world.now, self.hold_down);
            if incident.pages_at.is_none() || incident.has_cleared() {
                continue;
            }
            if world.controls.excuses(&incident.problem.nodes, world.now) {
                self.excused.insert(incident.id);
            } else if self.excused.remove(&incident.id) {
                // The repairs that maintenance held back get their turn first.
                Arc::make_mut(incident).pages_at = Some(world.now + self.hold_down);
                changes.push((Change::Updated, incident.clone()));
            } else if incident.pages_at <= Some(world.now) {
                Arc::make_mut(incident).pages_at = None;
                changes.push((Change::Paged, incident.clone()));
            }
        }
    }
}

fn replace(shared: &mut Arc<Incident>, new: Incident, change: Change, changes: &mut Changes) {
    if **shared != new {
        *shared = Arc::new(new);
        changes.push((change, shared.clone()));
    }
}

/// A clock that was set back must not put off the telling.
fn pull_back(shared: &mut Arc<Incident>, now: Timestamp, hold_down: SignedDuration) {
    let is_ahead = shared.opened_at().max(shared.since) > now
        || shared.pages_at > Some(now + hold_down)
        || shared.nodes.values().any(|node| node.since > now);
    if is_ahead {
        let incident = Arc::make_mut(shared);
        incident.since = incident.since.min(now);
        incident.recurrence.relapsed_at = incident.recurrence.relapsed_at.min(Some(now));
        incident.nodes.values_mut().for_each(|node| node.since = node.since.min(now));
        incident.pages_at = incident.pages_at.min(Some(now + hold_down));
    }
}

/// The check has found the incident's fault, as `problem`.
fn update(incident: &mut Incident, problem: Problem, world: &World, hold_down: SignedDuration) {
    // Only the time for which a fault is there counts towards its hold-down.
    let gap = incident.recurrence.see(world.now).unwrap_or_default();
    incident.pages_at = match problem.severity {
        same if same == incident.problem.severity => incident.pages_at.map(|at| at + gap),
        other => (other == Severity::Page).then(|| world.now + hold_down),
    };
    incident.problem = problem;
    let present = incident.problem.nodes.clone();
    nodes::follow(incident, &BTreeSet::from_iter(&present), world);
}

/// The check no longer finds the incident's fault.
fn clear(incident: &mut Incident, world: &World) -> Change {
    incident.recurrence.miss(world.now);
    nodes::follow(incident, &BTreeSet::new(), world);
    let resolution = resolution(incident, world);
    // Nothing can flap that a run has mended, or that has ended some other way.
    let is_final = resolution != Resolution::Repaired || was_run_on(incident, world);
    if !is_final && !is_over(incident, world) {
        return Change::Updated;
    }
    let at = incident.recurrence.cleared_at.unwrap_or(world.now);
    (incident.end, incident.holds) = (Some(End { at, resolution }), false);
    Change::Resolved
}

fn is_over(incident: &Incident, world: &World) -> bool {
    match incident.nodes.is_empty() {
        true => incident.recurrence.is_over(world.now),
        false => incident.affected(world.now).next().is_none(),
    }
}

/// A fault that returns after a run is a new incident, and the guards ask whether to repeat the run.
fn was_run_on(incident: &Incident, world: &World) -> bool {
    world.runs.iter().any(|run| run.incident == Some(incident.id))
}

fn has_relapsed(incident: &Incident, problem: &Problem, world: &World) -> bool {
    incident.end.is_some_and(|end| end.resolution == Resolution::Repaired)
        && problem.is(&incident.problem)
        && problem.severity > Severity::Info
        && nodes::overlap(incident, problem)
        && !was_run_on(incident, world)
        && !world.controls.excuses(&problem.nodes, world.now)
}

/// Whether `new` is `old` better understood, such as a stopped controller once its log is read.
fn continues(new: &Problem, old: &Problem) -> bool {
    let shares_a_node =
        || !BTreeSet::from_iter(&old.nodes).is_disjoint(&BTreeSet::from_iter(&new.nodes));
    // A node that is given another reason has another fault, which is news.
    let has_another_reason =
        old.condition.is_some() && !old.evidence.iter().any(|line| new.evidence.contains(line));
    new.subject == old.subject && (old.nodes.is_empty() || shares_a_node()) && !has_another_reason
}
