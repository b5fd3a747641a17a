use std::collections::BTreeMap;
use std::time::Duration;

use headwarden_model::Fault;
use headwarden_model::host::{Service, Unit, UnitState, UnitVerb, Units};

use crate::{Command, Runner};

/// The names that each service may go by.
pub type UnitNames = BTreeMap<Service, Vec<String>>;

pub fn default_unit_names() -> UnitNames {
    let names: [(Service, &[&str]); 6] = [
        (Service::Slurmctld, &["slurmctld"]),
        // HyperPod's scripts rename the head's unit, which can still be started.
        (Service::Slurmd, &["slurmd", "slurmd_DO_NOT_START_ON_CONTROLLER"]),
        (Service::Slurmdbd, &["slurmdbd"]),
        (Service::Munge, &["munge"]),
        (Service::Database, &["mariadb", "mysql", "mysqld"]),
        (Service::Agent, &["sagemaker-cluster-agent", "cluster-agent"]),
    ];
    names
        .into_iter()
        .map(|(service, names)| (service, names.iter().map(|&name| name.to_owned()).collect()))
        .collect()
}

pub(crate) async fn units(runner: &dyn Runner, names: &UnitNames) -> Result<Units, Fault> {
    let show = ["show", "--property=LoadState,ActiveState,SubState", "--"].into_iter();
    let args = show.chain(names.values().flatten().map(String::as_str));
    let text = runner
        .run(Command::new("systemctl", args, Duration::from_secs(10)))
        .await?
        .checked("systemctl show")?;
    parse(&text, names)
        .ok_or_else(|| Fault::unreachable("cannot understand systemctl show").quoting(&text))
}

/// `text` has one paragraph for each name, in order.
fn parse(text: &str, names: &UnitNames) -> Option<Units> {
    let mut paragraphs = text.split("\n\n");
    let mut units = Units::new();
    for (service, name) in
        names.iter().flat_map(|(service, names)| names.iter().map(move |name| (service, name)))
    {
        let shown = paragraphs.next()?;
        let state = match (property(shown, "ActiveState")?, property(shown, "SubState")?) {
            ("inactive", _) if property(shown, "LoadState")? == "not-found" => continue,
            ("failed", _) | (_, "auto-restart") => UnitState::Failed,
            ("active", _) => UnitState::Running,
            ("inactive", _) => UnitState::Stopped,
            _ => UnitState::Changing,
        };
        // Of two installed names, the one that is in use matters.
        if units.get(service).is_none_or(|first| life(state) > life(first.state)) {
            let (name, steady_for) = (name.clone(), Duration::ZERO);
            units.insert(*service, Unit { name, state, steady_for, fatal: None });
        }
    }
    Some(units)
}

fn life(state: UnitState) -> u8 {
    match state {
        UnitState::Stopped => 0,
        UnitState::Failed => 1,
        UnitState::Changing => 2,
        UnitState::Running => 3,
    }
}

pub(crate) async fn main_pid(runner: &dyn Runner, unit: &str) -> Result<Option<u32>, Fault> {
    let args = ["show", "--property=MainPID", "--", unit];
    let shown = runner.run(Command::new("systemctl", args, Duration::from_secs(10))).await?;
    let text = shown.checked("systemctl show")?;
    Ok(property(&text, "MainPID").and_then(|pid| pid.parse().ok()).filter(|pid| *pid != 0))
}

/// From what `systemctl show` prints of one unit.
pub(crate) fn property<'a>(shown: &'a str, name: &str) -> Option<&'a str> {
    shown.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
}

pub(crate) async fn command(runner: &dyn Runner, verb: UnitVerb, unit: &str) -> Result<(), Fault> {
    // Just over the 90 s that systemd itself allows a unit to stop, and again to start.
    let timeout = Duration::from_secs(if verb == UnitVerb::Restart { 190 } else { 100 });
    let command = Command::new("systemctl", [&verb.to_string(), "--", unit], timeout);
    runner.run(command).await?.checked(&format!("systemctl {verb} {unit}")).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_in_use_wins_and_a_restart_loop_counts_as_failed() {
        let names =
            [(Service::Slurmd, vec!["a".into(), "b".into()]), (Service::Agent, vec!["c".into()])]
                .into();
        let text = "LoadState=loaded\nActiveState=inactive\nSubState=dead\n\n\
            LoadState=loaded\nActiveState=activating\nSubState=auto-restart\n\n\
            LoadState=not-found\nActiveState=inactive\nSubState=dead\n";
        let units: Vec<_> = parse(text, &names)
            .unwrap()
            .into_values()
            .map(|unit| (unit.name, unit.state))
            .collect();
        assert_eq!(units, [("b".to_owned(), UnitState::Failed)]);
        assert_eq!(parse("", &names), None, "no output is not a machine without units");
    }

    #[test]
    fn a_failed_unit_does_not_hide_a_running_one() {
        let names = [(Service::Database, vec!["a".into(), "b".into()])].into();
        let text = "ActiveState=failed\nSubState=failed\n\nActiveState=active\nSubState=running\n";
        assert_eq!(parse(text, &names).unwrap()[&Service::Database].name, "b");
    }
}
