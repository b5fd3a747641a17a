//! Reads the logs of one failure, and concludes from them all.

use std::collections::BTreeMap;
use std::io::{self, Read};

use headwarden_model::Cause;
use headwarden_model::diagnosis::{Blame, Clue, Diagnosis, Role, Sentence};

use crate::details::{self, Course};
use crate::flight::{Flight, is_a_dump};
use crate::lead::Lead;
use crate::rank::{Outcome, Standing, excuse_a_fallback, standings, weigh_together};
use crate::read::{Blocks, ReadError, decode, peek};
use crate::rules::Rules;
use crate::scan::scan;

/// What the rules of last words are called in a provisioning log.
pub(crate) const SCRIPT_ERROR: &str = "script-error";

/// The one mistake of a lifecycle script's that any script can have.
const CRLF: &str = "script-has-crlf";

/// A program that gives up says so in no more lines than this.
const LAST_WORDS: u64 = 10;

pub struct Inquiry<'r> {
    rules: &'r Rules,
    threads: usize,
    is_of_provisioning: bool,
    is_of_a_job: bool,
    seems_of_a_job: bool,
    has_failed: bool,
    last_attempt: u32,
    logs_read: usize,
    has_worked: bool,
    leads: BTreeMap<usize, Lead>,
    course: Course,
    flight: Flight,
}

/// torchrun keeps the logs of each attempt in a directory `attempt_N`.
fn attempt(path: &str) -> Option<u32> {
    path.rsplit('/').skip(1).find_map(|directory| directory.strip_prefix("attempt_")?.parse().ok())
}

/// A package that a job fails to install is no fault of the cluster's scripts.
fn as_the_jobs_own(clue: Clue) -> Clue {
    let advice = Sentence::plain(
        "The lines around it say whether a name or a version is wrong, or the network failed. It is safer to install what the job needs before you submit it.",
    );
    Clue { cause: Cause::JobEnvironment, advice, ..clue }
}

impl<'r> Inquiry<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        Self {
            rules,
            threads: 1,
            is_of_provisioning: false,
            is_of_a_job: false,
            seems_of_a_job: false,
            has_failed: false,
            last_attempt: 0,
            logs_read: 0,
            has_worked: false,
            leads: BTreeMap::new(),
            course: Course::default(),
            flight: Flight::default(),
        }
    }

    /// Shares out each log that is longer than one block.
    #[must_use]
    pub fn on_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Says that the logs are a lifecycle script's, which is otherwise guessed from what they hold.
    #[must_use]
    pub fn of_provisioning(self) -> Self {
        Self { is_of_provisioning: true, ..self }
    }

    /// Says that the logs are a job's output, which is otherwise guessed too.
    #[must_use]
    pub fn of_a_job(self) -> Self {
        Self { is_of_a_job: true, ..self }
    }

    /// Tells it the names of the logs to come, so that those of an earlier attempt are known for such.
    #[must_use]
    pub fn among(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let attempts = names.into_iter().filter_map(|name| attempt(name.as_ref()));
        Self { last_attempt: attempts.max().unwrap_or_default(), ..self }
    }

    /// Reads a log however it was saved, or a dump of the flight recorder. What came before an error still counts.
    pub fn read(&mut self, name: &str, stream: impl Read + Send) -> Result<(), ReadError> {
        let (start, stream) = peek(Box::new(stream));
        if is_a_dump(&start) {
            return self.flight.read(name, stream);
        }
        let mut blocks = Blocks::new(decode(stream)?);
        self.read_blocks(name, &mut blocks)?;
        if blocks.has_text || blocks.position.byte == 0 { Ok(()) } else { Err(ReadError::Binary) }
    }

    /// Takes the bytes for text, whatever they look like.
    pub fn read_plain(&mut self, name: &str, stream: impl Read + Send) -> io::Result<()> {
        self.read_blocks(name, &mut Blocks::new(Box::new(stream)))
    }

    pub fn read_text(&mut self, name: &str, text: &str) {
        // Reading memory cannot fail.
        let _ = self.read_plain(name, text.as_bytes());
    }

    /// Reads Slurm's record of a job that has failed, after the job's output.
    pub fn read_failure(&mut self, name: &str, record: &str) {
        let course = std::mem::take(&mut self.course);
        self.read_text(name, record);
        (self.course, self.has_failed) = (course, true);
    }

    fn read_blocks(&mut self, name: &str, blocks: &mut Blocks) -> io::Result<()> {
        let (tally, story) = scan(self.rules, blocks, self.threads).with_its_story(self.rules);
        let standings = standings(self.rules, &tally, &story, blocks.position);
        let is_earlier = attempt(name).is_some_and(|attempt| attempt < self.last_attempt);
        for ((rule, seen), standing) in tally.0.into_iter().zip(standings) {
            let first = (self.logs_read, seen.first);
            let earlier = Standing::of_an_earlier_attempt(&self.rules.all[rule]);
            let standing = if is_earlier { standing.min(earlier) } else { standing };
            let lead = self.leads.entry(rule).or_insert_with(|| Lead::new(standing, first));
            lead.has_a_sequel |= story.last_step > Some(seen.last)
                || story.sign_of_life.is_some_and(|at| at.line > seen.last.line)
                || story.epilogue.unwrap_or(blocks.position).line > seen.last.line + LAST_WORDS;
            let was_relaunched = story.relaunch.is_some_and(|at| at.line >= seen.last.line);
            lead.add(name, seen, standing, first);
            lead.was_relaunched &= was_relaunched || !standing.is_suspect();
            lead.is_beside_progress |= standing.is_suspect() && story.last_step.is_some();
        }
        if !is_earlier {
            self.has_worked |= match story.restart {
                Some(_) => story.last_step >= story.restart,
                None => story.at_work.is_some(),
            };
            self.course.add(name, &story);
        }
        self.seems_of_a_job |=
            story.is_of_a_job || name.rsplit('.').take(2).any(|it| ["out", "err"].contains(&it));
        self.logs_read += 1;
        blocks.ending.take().unwrap_or(Ok(()))
    }

    pub fn conclusion(&self) -> Diagnosis {
        let mut leads = Vec::from_iter(
            self.leads.iter().map(|(rule, lead)| (&self.rules.all[*rule], lead, lead.standing)),
        );
        // Whoever knows the job also knows whether it has wasted GPUs.
        if !self.is_of_a_job {
            excuse_a_fallback(&mut leads);
        }
        let Self { has_worked, has_failed, .. } = *self;
        let has_made_its_last_step = self.course.has_reached_its_end();
        weigh_together(&mut leads, Outcome { has_worked, has_made_its_last_step, has_failed });
        let has_a_job = self.is_of_a_job || self.seems_of_a_job;
        let in_lifecycle = self.is_of_provisioning
            || leads.iter().any(|(rule, _, standing)| {
                let is_a_jobs = rule.id == CRLF && has_a_job;
                rule.cause == Cause::LifecycleScript && standing.is_suspect() && !is_a_jobs
            });

        let is_a_jobs = has_a_job && !in_lifecycle;
        let exceptions = leads.iter().filter(|(rule, _, standing)| {
            (rule.cause, rule.role) == (Cause::JobException, Role::Root) && standing.is_suspect()
        });
        let last_exception = exceptions.filter_map(|(_, lead, _)| Some(lead.seen.death()?.1)).max();
        let is_raised = leads.first().is_some_and(|(_, lead, _)| lead.seen.is_raised());

        let mut diagnosis = Diagnosis::default();
        for (rule, lead, mut standing) in leads {
            let mut clue = lead.clue(rule, in_lifecycle, self.rules);
            if rule.id == CRLF && is_a_jobs {
                clue.cause = Cause::JobException;
            }
            if clue.cause == Cause::LifecyclePackages && is_a_jobs {
                clue = as_the_jobs_own(clue);
                // The program ran without the package, and died of something else.
                if standing.is_suspect() && last_exception > Some(lead.seen.last) {
                    standing = Standing::Outlived { may_return: false };
                }
            }
            // Python prints each exception that led to the last. Those of the user's add nothing to the cause.
            let is_a_link =
                is_raised && lead.seen.is_chained() && clue.cause.blame() == Blame::User;
            match standing {
                // A script's own last words say more than SageMaker's word that it failed.
                Standing::Suspect(_) if clue.rule == SCRIPT_ERROR && diagnosis.is_symptom() => {
                    diagnosis.findings[0] = Clue { read_next: None, ..clue };
                }
                Standing::Suspect(_)
                    if (rule.only_alone || is_a_link) && !diagnosis.findings.is_empty() => {}
                Standing::Suspect(_) => diagnosis.findings.push(clue),
                // A line that reports success is not one that looks alarming.
                Standing::Harmless if !rule.clears.is_empty() => {}
                // They were not the last words after all, and may still be the best that there is.
                _ if rule.only_alone && rule.within.is_some() => {
                    match diagnosis.findings.first_mut() {
                        Some(cause) => details::add_complaint(cause, &clue),
                        None if has_failed && !lead.has_a_sequel => diagnosis.findings.push(clue),
                        None => {}
                    }
                }
                Standing::Harmless | Standing::Recovered => diagnosis.harmless.push(clue),
                Standing::Outlived { .. } => {
                    diagnosis.harmless.push(Clue { outlived: true, ..clue })
                }
            }
        }
        details::add(&mut diagnosis, &self.course);
        self.flight.add_to(&mut diagnosis);
        if self.has_failed {
            details::add_last_words(&mut diagnosis.findings, &self.course);
        }
        diagnosis
    }
}
