//! The progress in what a running job has just written.

use headwarden_model::job::Steps;

use super::{CHECKPOINT, STEPS_OF_WORK, Step, lines_back};
use crate::read::blank_escapes;
use crate::rules::Rules;

/// A job that prints more than this after each step has no rhythm worth the search.
const LINES_READ: usize = 200;

impl Rules {
    pub fn steps_in(&self, mut text: Vec<u8>) -> Steps {
        blank_escapes(&mut text);
        let steps = lines_back(&text)
            .take(LINES_READ)
            .filter_map(|(_, line)| Step::of(&line, &self.progress));
        let steps = Vec::from_iter(steps.take(STEPS_OF_WORK));
        Steps {
            lines: steps.len() as u32,
            last: steps.first().and_then(|step| step.count).map(|count| count.done),
            has_checkpoint: CHECKPOINT.is_match(&text),
            written: None,
        }
    }
}
