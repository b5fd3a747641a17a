//! What systemd's commands print and do.

use headwarden_host::Output;
use headwarden_model::host::disarming_drop_in;

use crate::commands::{failed, printed};
use crate::head::State;
use crate::{Head, lock};

const SLURMD: &str = "slurmd.service";

impl Head {
    pub(crate) fn systemd(&self, words: &[&str]) -> Option<Output> {
        Some(match words {
            ["systemctl", "list-unit-files", ..] => printed(format!("{SLURMD} disabled enabled\n")),
            ["systemctl", "show", _, "--", SLURMD] => printed(self.show_slurmd()),
            ["systemctl", "show", _, "--", units @ ..] => {
                printed(show_units(&lock(&self.state), units))
            }
            ["systemctl", "stop", .., unit] => {
                self.stop(unit);
                printed("")
            }
            ["systemctl", "start", "--", unit] if self.is_active(unit) => printed(""),
            ["systemctl", "start" | "restart", "--", unit] => self
                .start(unit)
                .map_or_else(|error| failed("systemctl", &error.to_string()), |()| printed("")),
            ["systemd-run", .., path] if *path == disarming_drop_in(SLURMD) => {
                lock(&self.state).is_disarmed = true;
                printed("")
            }
            // A site's command is never run here.
            ["systemd-run", ..] => printed("simulated\n"),
            ["systemctl", "daemon-reload"] => printed(""),
            _ => return None,
        })
    }

    fn show_slurmd(&self) -> String {
        let (conf, state) = (self.slurm_conf(), lock(&self.state));
        format!(
            "Id={SLURMD}\n{}ExecStartPre={{ path=/bin/rm ; argv[]=/bin/rm -f {} ; ignore_errors=no }}\nDropInPaths={}\n",
            show_units(&state, &["slurmd"]),
            conf.display(),
            if state.is_disarmed { disarming_drop_in(SLURMD) } else { String::new() }
        )
    }
}

fn show_units(state: &State, units: &[&str]) -> String {
    let show = |unit: &&str| match state.units.get(*unit) {
        Some(true) => "LoadState=loaded\nActiveState=active\nSubState=running\n",
        Some(false) => "LoadState=loaded\nActiveState=inactive\nSubState=dead\n",
        None => "LoadState=not-found\nActiveState=inactive\nSubState=dead\n",
    };
    units.iter().map(show).collect::<Vec<_>>().join("\n")
}
