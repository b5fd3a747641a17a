//! What the daemon does about an incident when nobody has asked.

use headwarden_model::{Mode, POLICY, Plan, Run, RunState};
use jiff::{SignedDuration, Timestamp};

/// A repair that is needed this often is being undone, and a person should look.
pub const BUDGET: usize = 5;
pub const BUDGET_WINDOW: SignedDuration = SignedDuration::from_mins(10);

/// Keeps a repair that fails at once from spending its whole budget in a second.
const RETRY_AFTER: SignedDuration = SignedDuration::from_secs(5);

/// A waiting run is prepared again after this, so that nobody approves yesterday's guards.
const APPROVAL_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Leave,
    /// The runbook cannot go ahead, for this reason.
    HoldBack(String),
    /// The waiting run is no longer what would be done.
    Expire,
    Propose,
    Start,
}

/// Decides on `plan`, the incident's fix.
///
/// `last` is the incident's latest run, and `recent` the runbook's runs within [`BUDGET_WINDOW`].
pub fn decide(
    plan: &Plan,
    mode: Mode,
    last: Option<&Run>,
    recent: &[Run],
    now: Timestamp,
) -> Decision {
    if last.is_some_and(|run| run.state == RunState::Running) {
        return Decision::Leave;
    }
    let same = last.filter(|run| run.plan.digest() == plan.digest());
    let waiting = last.filter(|run| run.state == RunState::WaitingApproval);
    // A guard may pass again, so it alone does not end a waiting run. Other steps do.
    let is_outdated = waiting.is_some() && same.is_none() && !plan.steps.is_empty();
    if let Some(guard) = plan.blocker(&[]).filter(|_| !is_outdated) {
        return Decision::HoldBack(guard.detail.clone());
    }
    if let Some(waiting) = waiting {
        let is_current =
            same.is_some() && now.duration_since(waiting.created_at) < APPROVAL_LIFETIME;
        return if is_current { Decision::Leave } else { Decision::Expire };
    }

    // A person's no stands, and an answer that was read needs no second reading.
    let is_settled = |run: &Run| run.state == RunState::Cancelled || !plan.changes_something();
    let just_tried = |run: &Run| {
        let since = run.finished_at.map(|at| now.duration_since(at).abs());
        run.state != RunState::Expired && since.is_some_and(|since| since < RETRY_AFTER)
    };
    if plan.steps.is_empty() || same.is_some_and(|run| is_settled(run) || just_tried(run)) {
        return Decision::Leave;
    }

    let unattended = |run: &&Run| {
        run.requested_by == POLICY && run.approved_by.is_none() && !run.journal.is_empty()
    };
    let spent = plan.changes_something() && recent.iter().filter(unattended).count() >= BUDGET;
    if mode == Mode::Auto && !plan.needs_approval && !spent {
        Decision::Start
    } else {
        Decision::Propose
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runbooks;
    use crate::scene::{Scene, healthy};
    use headwarden_model::{Runbook, StepRecord, StepState};

    const LATER: Timestamp = Timestamp::constant(60, 0);

    fn restore(mode: Mode) -> Plan {
        runbooks::plan(&healthy().deleted(), &Runbook::RestoreSlurmConf.into(), mode).unwrap()
    }

    fn run(state: RunState) -> Run {
        let at = Timestamp::UNIX_EPOCH;
        let step = StepRecord {
            state: StepState::Succeeded,
            started_at: at,
            deadline: at,
            finished_at: None,
            output: None,
        };
        Run {
            state,
            finished_at: state.is_final().then_some(at),
            journal: vec![step],
            ..Run::new(restore(Mode::Auto), POLICY, None, at)
        }
    }

    #[test]
    fn the_mode_says_who_starts_a_run() {
        let decided = |mode| decide(&restore(mode), mode, None, &[], LATER);
        assert_eq!(decided(Mode::Auto), Decision::Start);
        assert_eq!(decided(Mode::Ask), Decision::Propose);
        assert!(matches!(decided(Mode::Off), Decision::HoldBack(_)));
    }

    #[test]
    fn a_repair_that_keeps_being_undone_asks() {
        let decided = |n| {
            decide(
                &restore(Mode::Auto),
                Mode::Auto,
                None,
                &vec![run(RunState::Succeeded); n],
                LATER,
            )
        };
        assert_eq!(decided(BUDGET - 1), Decision::Start);
        assert_eq!(decided(BUDGET), Decision::Propose);
    }

    #[test]
    fn a_cancelled_plan_is_not_proposed_again_but_a_failed_one_is_retried() {
        let after =
            |state, now| decide(&restore(Mode::Auto), Mode::Auto, Some(&run(state)), &[], now);
        assert_eq!(after(RunState::Cancelled, LATER), Decision::Leave);
        assert_eq!(after(RunState::Failed, Timestamp::UNIX_EPOCH), Decision::Leave);
        assert_eq!(after(RunState::Failed, LATER), Decision::Start);
    }

    #[test]
    fn a_waiting_run_expires_when_its_plan_changes_or_ages() {
        let waiting = run(RunState::WaitingApproval);
        let decided = |plan: &Plan, now| decide(plan, Mode::Ask, Some(&waiting), &[], now);
        assert_eq!(decided(&waiting.plan, LATER), Decision::Leave);
        let mut blocked = restore(Mode::Off);
        assert!(matches!(decided(&blocked, LATER), Decision::HoldBack(_)));
        blocked.steps.remove(0);
        assert_eq!(decided(&blocked, LATER), Decision::Expire);
        assert_eq!(decided(&waiting.plan, LATER + APPROVAL_LIFETIME), Decision::Expire);
        assert_eq!(
            decided(&Plan { steps: vec![], ..waiting.plan.clone() }, LATER),
            Decision::Expire
        );
    }
}
