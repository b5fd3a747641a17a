//! What is wrong with headwarden itself.

use headwarden_model::{Blind, Cause, World};

use super::{CLEAR, Report, Verdict};
use crate::words::list;

pub fn breaker(world: &World) -> Result<Verdict, Blind> {
    let breaker = &world.controls.breaker;
    if breaker.tripped_at.is_none() {
        return CLEAR;
    }
    let summary = format!(
        "the breaker has tripped after {} failed, so repairs no longer start by themselves",
        list(&breaker.runs)
    );
    Report::new(Cause::HeadwardenBreaker, "breaker-tripped", world.head(), summary)
        .try_this("See why they failed.", "headwarden breaker show")
        .try_this("Once that is mended, reset it.", "headwarden breaker reset")
        .alone()
}
