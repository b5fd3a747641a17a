//! Keeps incidents in step with what the checks find.

use std::collections::BTreeSet;

use headwarden_model::{
    End, Incident, IncidentId, Problem, Resolution, Severity, SubjectKind, World,
};
use jiff::SignedDuration;

use crate::checks::{self, Verdict};

/// What happened to an incident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Opened,
    /// Its details changed, which is not worth an event.
    Updated,
    /// It turned out to have another cause or rule.
    Reclassified,
    Paged,
    Resolved,
}

/// The incidents whose problem holds: the open ones, and those dismissed while it does.
#[derive(Debug)]
pub struct Ledger {
    incidents: Vec<Incident>,
    last_id: IncidentId,
    hold_down: SignedDuration,
    /// The pages that maintenance is putting off.
    excused: BTreeSet<IncidentId>,
}

impl Ledger {
    pub fn new(incidents: Vec<Incident>, last_id: IncidentId, hold_down: SignedDuration) -> Self {
        Self { incidents, last_id, hold_down, excused: BTreeSet::new() }
    }

    /// The worst first, and among equals the oldest.
    pub fn open(&self) -> Vec<Incident> {
        let mut open: Vec<_> =
            self.incidents.iter().filter(|incident| incident.is_open()).cloned().collect();
        open.sort_by_key(|incident| (std::cmp::Reverse(incident.problem.severity), incident.id));
        open
    }

    /// Runs every check, and returns each incident that changed as it now is.
    pub fn review(&mut self, world: &World) -> Vec<(Change, Incident)> {
        let mut changes = Vec::new();
        for check in checks::ALL {
            if let Ok(verdict) = (check.run)(world) {
                self.apply(check.name, verdict, world, &mut changes);
            }
        }
        for incident in self.incidents.iter_mut().filter(|incident| incident.is_open()) {
            // A clock that was set back must not put off the telling.
            incident.since = incident.since.min(world.now);
            incident.pages_at = incident.pages_at.map(|at| at.min(world.now + self.hold_down));
            if incident.pages_at.is_some()
                && world.controls.excuses(&incident.problem.nodes, world.now)
            {
                self.excused.insert(incident.id);
            } else if self.excused.remove(&incident.id) && incident.pages_at.is_some() {
                // The repairs that maintenance held back get their turn first.
                incident.pages_at = Some(world.now + self.hold_down);
                changes.push((Change::Updated, incident.clone()));
            } else if incident.pages_at.take_if(|at| *at <= world.now).is_some() {
                changes.push((Change::Paged, incident.clone()));
            }
        }
        self.excused.retain(|id| {
            self.incidents.iter().any(|incident| incident.id == *id && incident.holds)
        });
        self.incidents.retain(|incident| incident.holds);
        changes
    }

    /// The clock has stepped, and each hold-down is to last as long as it would have.
    pub fn shift(&mut self, step: SignedDuration) {
        for at in self.incidents.iter_mut().filter_map(|incident| incident.pages_at.as_mut()) {
            *at = at.saturating_add(step).unwrap_or(*at);
        }
    }

    /// For a person's word on it. One that is ended so returns only if its problem clears first, or gets more severe.
    pub fn get_mut(&mut self, id: IncidentId) -> Option<&mut Incident> {
        self.incidents.iter_mut().find(|incident| incident.id == id)
    }

    fn apply(
        &mut self,
        check: &str,
        verdict: Verdict,
        world: &World,
        changes: &mut Vec<(Change, Incident)>,
    ) {
        let Verdict { mut problems, unsure } = verdict;
        let page_time = |problem: &Problem| {
            (problem.severity == Severity::Page).then(|| world.now + self.hold_down)
        };
        let ours = self.incidents.iter_mut().filter(|incident| incident.check == check);
        let matched: Vec<_> = ours
            .map(|incident| {
                let same = problems.extract_if(.., |problem| problem.is(&incident.problem)).next();
                (incident, same)
            })
            .collect();

        for (incident, same) in matched {
            let successor = || {
                let open = incident.is_open();
                problems
                    .extract_if(.., |problem| open && continues(problem, &incident.problem))
                    .next()
            };
            match same.or_else(successor) {
                // What was dismissed as one dead node must not hide a dead cluster.
                Some(problem)
                    if !incident.is_open() && problem.severity > incident.problem.severity =>
                {
                    incident.holds = false;
                    changes.push((Change::Updated, incident.clone()));
                    problems.push(problem);
                }
                Some(problem) if problem == incident.problem || !incident.is_open() => {}
                Some(problem) => {
                    let change = if problem.is(&incident.problem) {
                        Change::Updated
                    } else {
                        Change::Reclassified
                    };
                    if problem.severity != incident.problem.severity {
                        incident.pages_at = page_time(&problem);
                    }
                    incident.problem = problem;
                    changes.push((change, incident.clone()));
                }
                None if unsure.contains(&incident.problem.subject) => {}
                None => {
                    let change =
                        if incident.is_open() { Change::Resolved } else { Change::Updated };
                    let resolution = resolution(&incident.problem, world);
                    incident.end.get_or_insert(End { at: world.now, resolution });
                    incident.holds = false;
                    changes.push((change, incident.clone()));
                }
            }
        }

        for problem in problems {
            self.last_id.0 += 1;
            let incident = Incident {
                id: self.last_id,
                check: check.to_owned(),
                since: world.now,
                pages_at: page_time(&problem),
                end: None,
                holds: true,
                care: Default::default(),
                problem,
            };
            changes.push((Change::Opened, incident.clone()));
            self.incidents.push(incident);
        }
    }
}

/// Whether `new` is `old` better understood, such as a stopped controller once its log is read.
fn continues(new: &Problem, old: &Problem) -> bool {
    let shares_a_node =
        || !BTreeSet::from_iter(&old.nodes).is_disjoint(&BTreeSet::from_iter(&new.nodes));
    new.subject == old.subject && (old.nodes.is_empty() || shares_a_node())
}

fn resolution(problem: &Problem, world: &World) -> Resolution {
    let nodes_gone = world
        .nodes
        .last()
        .is_some_and(|now| problem.nodes.iter().all(|node| !now.contains_key(node)));
    let instances_gone = world
        .fleet
        .last()
        .is_some_and(|now| problem.instances.iter().all(|id| !now.instances.contains_key(id)));
    let job_gone = problem.subject.kind == SubjectKind::Job
        && (world.running_jobs.last())
            .is_some_and(|jobs| jobs.iter().all(|job| job.family() != problem.subject.id));
    if job_gone
        || (!problem.nodes.is_empty() && nodes_gone)
        || (!problem.instances.is_empty() && instances_gone)
    {
        Resolution::SubjectGone
    } else {
        Resolution::Repaired
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::health;
    use crate::scene::{Scene, disk, healthy};
    use headwarden_model::{Cause, Health, NoAnswerReason, Service};

    const HOLD_DOWN: SignedDuration = SignedDuration::from_mins(2);

    fn ledger() -> Ledger {
        Ledger::new(Vec::new(), IncidentId(0), HOLD_DOWN)
    }

    fn changes(ledger: &mut Ledger, world: &World) -> Vec<Change> {
        ledger.review(world).into_iter().map(|(change, _)| change).collect()
    }

    #[test]
    fn a_page_waits_out_its_hold_down() {
        let (mut ledger, mut world) = (ledger(), healthy().controller_dead());
        assert_eq!(changes(&mut ledger, &world), [Change::Opened]);
        assert_eq!(health(&world, &ledger.open()), Health::Degraded);
        assert_eq!(changes(&mut ledger, &world), []);
        world.now += HOLD_DOWN;
        assert_eq!(changes(&mut ledger, &world), [Change::Paged]);
        assert_eq!(health(&world, &ledger.open()), Health::Failing);
    }

    #[test]
    fn a_clock_that_steps_neither_hastens_a_page_nor_puts_it_off() {
        let (mut ledger, mut world) = (ledger(), healthy().controller_dead());
        let hour = SignedDuration::from_hours(1);
        ledger.review(&world);
        world.now += hour;
        ledger.shift(hour);
        assert_eq!(changes(&mut ledger, &world), []);
        // As across a restart, when nobody sees the step.
        world.now -= hour * 5;
        assert_eq!(changes(&mut ledger, &world), []);
        world.now += HOLD_DOWN;
        assert_eq!(changes(&mut ledger, &world), [Change::Paged]);
        assert_eq!(world.now.duration_since(ledger.open()[0].since), HOLD_DOWN);
    }

    #[test]
    fn going_blind_resolves_nothing() {
        let mut ledger = ledger();
        ledger.review(&healthy().controller_dead().node("n1", "down", "Not responding"));
        assert_eq!(changes(&mut ledger, &World::default()), []);
        assert_eq!(changes(&mut ledger, &healthy()), [Change::Resolved, Change::Resolved]);
    }

    #[test]
    fn a_hung_controller_that_is_then_stopped_is_one_incident() {
        let mut ledger = ledger();
        ledger.review(&healthy().silent(NoAnswerReason::Other, 60));
        assert_eq!(changes(&mut ledger, &healthy().controller_dead()), [Change::Updated]);
        assert_eq!(
            changes(&mut ledger, &healthy().controller_dead().fatal(Cause::SlurmState)),
            [Change::Reclassified]
        );
        assert_eq!(ledger.open()[0].id, IncidentId(1));
    }

    #[test]
    fn a_node_that_left_the_cluster_was_not_repaired() {
        let mut ledger = ledger();
        ledger.review(&healthy().node("n9", "down", "Not responding"));
        let (_, incident) = ledger.review(&healthy()).remove(0);
        assert_eq!(incident.end.unwrap().resolution, Resolution::SubjectGone);
    }

    #[test]
    fn a_dismissed_ticket_does_not_swallow_a_page() {
        let filling = |free_mib| healthy().with(|world| world.disks = disk(free_mib));
        let mut ledger = ledger();
        ledger.review(&filling(2000));
        assert_eq!(ledger.open()[0].problem.severity, Severity::Ticket);
        let end = End { at: filling(2000).now, resolution: Resolution::Dismissed };
        ledger.get_mut(IncidentId(1)).unwrap().end = Some(end);
        assert_eq!(changes(&mut ledger, &filling(1900)), []);
        assert_eq!(changes(&mut ledger, &filling(1)), [Change::Updated, Change::Opened]);
        assert_eq!(ledger.open()[0].problem.severity, Severity::Page);
    }

    #[test]
    fn a_dismissed_incident_reopens_only_after_its_problem_cleared() {
        let (mut ledger, broken) = (ledger(), healthy().stopped(Service::Agent));
        ledger.review(&broken);
        let end = End { at: broken.now, resolution: Resolution::Dismissed };
        ledger.get_mut(IncidentId(1)).unwrap().end = Some(end);
        assert_eq!(changes(&mut ledger, &broken), []);
        ledger.review(&healthy());
        assert_eq!(changes(&mut ledger, &broken), [Change::Opened]);
    }
}
