//! The site's own checks.

use headwarden_model::Cause;
use headwarden_model::node::ProbeFinding;

use super::{Reading, Seen};
use crate::sections::{Status, plain};

pub(super) fn judge(seen: &Seen, reading: &mut Reading) {
    for (name, check) in seen.context.site {
        let (what, cause) = (format!("the site's check {}", plain(name)), Cause::SlurmHealthCheck);
        let check = match check {
            Ok(_) if seen.context.as_job_user => {
                reading.add(ProbeFinding::unknown(
                    cause,
                    "not-seen",
                    format!("{what} runs only as root"),
                ));
                continue;
            }
            Ok(check) => check,
            Err(fault) => {
                let finding =
                    ProbeFinding::unknown(cause, "not-seen", format!("{what} is refused"));
                reading.add(finding.quoting(fault.in_full()));
                continue;
            }
        };
        let (section, cause) =
            (seen.sections.get(&format!("site:{name}")), check.cause.unwrap_or(cause));
        match section.status {
            Status::Exit(0) => {}
            Status::Exit(_) => {
                let finding =
                    ProbeFinding::fail(cause, &format!("site-{name}"), check.summary.trim());
                reading.add(finding.quoting(section.text()));
            }
            _ => reading.cannot_tell(section, cause, &what),
        }
    }
}
