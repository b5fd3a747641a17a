//! Until when a job was at work, and how far it got.
//!
//! Most of a log is progress, and only the last of it matters. So the end of the log is read line
//! by line, and of each earlier block only a sample.

mod latest;
mod samples;
mod starts;
mod step;
mod torchrun;

use regex_automata::meta::Regex;

pub use self::latest::StepFormats;
pub(crate) use self::samples::Samples;
pub(crate) use self::starts::{Starts, opening};
pub(crate) use self::step::{Count, Step, time_of_day};
pub(crate) use self::torchrun::{FirstFailure, Restarts};
use self::torchrun::{first_failures, parting_words};
use crate::judge::writer;
use crate::pattern;
use crate::read::{Block, Position};
use crate::rules::Pattern;

/// Other ranks get this far before they miss one that has died, and a dying bar is drawn once more.
const STEPS_OF_WORK: usize = 5;

/// Enough to tell a pace by, and to look behind the bar of an evaluation.
const STEPS_READ: usize = 60;

/// A step is named early in its line.
const LINE_BYTES: usize = 400;

pattern! {
    CHECKPOINT =
        r"\bsav(?:ed|ing) (?:the |a |best )?(?:model |latest )?(?:checkpoint|model (?:to|at))|checkpoint (?:was )?saved"
}

pattern! {
    /// How the summary starts that many sites append to each job's output.
    EPILOGUE =
        r"^\W*(?:job statistics|(?:begin )?slurm (?:job )?epilog|resources? (?:used|usage)|job (?:feedback|report|summary)|job id: \d+\s+(?:array job|cluster))"
}

pattern! {
    /// What a program prints once it is running, even if it shows no steps.
    SIGN_OF_LIFE =
        r"\.py:\d+: \w*Warning: |(?:it/s|s/it)[\],]|\| \S+ \[\d\d:\d\d<|^wandb: (?:Sync|Run|Tracking)|^\[NbConvertApp\] Writing"
        r"|: [IW] (?:tensorflow|external)/|^(?-i:INFO):[\w.]+:|^WARNING:tensorflow:|^GPU available: |^Device set to use "
        r"|^\[I [\d:. -]+ \w+App\] "
}

pattern! {
    /// Slurm's words, and those of a user's own environment.
    OF_A_JOB =
        r"slurm_script: line|^(?:slurmstepd\S*: error|srun: (?:error|job))|\bslurm.job.?id\W{1,3}\d"
        r"|/\.conda/envs/|Defaulting to user installation|^Lmod |have been reloaded with a version change"
        r#"|File "/(?:home|scratch|gpfs|users|work)\w*/|A newer version of conda exists"#
        r"|-packages/(?:torch|tensorflow|keras|transformers|jax)\w*/\S+\.py"
}

pattern!(OF_SLURM = r"\A(?:srun|slurmstepd\S*|\[[\dT:.-]+\] error):");

pattern! {
    /// What libraries go on printing, whatever has become of the program.
    NOISE = r"warn|(?-i:\b[WI]\d{3,4} \d\d:|NCCL INFO|: [IW] \w+/)"
}

/// So many of a log's last lines show whether it ends in noise.
const LAST_LINES: usize = 200;

pub(crate) const DAY: f64 = 86_400.0;

const EPILOGUE_BYTES: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct Story {
    /// Where the job's own output ends.
    pub epilogue: Option<Position>,
    pub last_step: Option<Position>,
    /// The task that printed it, if srun labels its lines.
    pub worker: Option<u32>,
    /// Several steps follow this, so the job has survived whatever came before it.
    pub at_work: Option<Position>,
    /// The last attempt starts here, and has died.
    pub restart: Option<Position>,
    pub sign_of_life: Option<Position>,
    /// Many of its last lines are warnings, which show no work however many they are.
    pub ends_in_noise: bool,
    pub first_failures: Vec<FirstFailure>,
    pub parting_words: Option<Vec<u8>>,
    /// torchrun did not give up after this failure.
    pub relaunch: Option<Position>,
    pub is_of_a_job: bool,
    pub reached: Option<Step>,
    pub checkpoint: Option<Position>,
    /// The job's own last line.
    pub last_words: Option<(Position, Vec<u8>)>,
    pub ends_in_a_step: bool,
    /// Only if it is a step, since a job that has printed more may have gone on to other work.
    pub beat: Option<Beat>,
}

/// When the last step was printed, and the longest pause before that, in seconds of the day.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Beat {
    pub last: f64,
    pub longest_pause: f64,
}

impl Beat {
    /// `steps` has the last first.
    fn of(steps: &[(Position, Step)]) -> Option<Self> {
        let times = Vec::from_iter(steps.iter().map_while(|(_, step)| step.time));
        let pauses = times.windows(2).map(|two| (two[0] - two[1]).rem_euclid(DAY));
        let longest_pause = pauses.reduce(f64::max).filter(|_| times.len() >= STEPS_OF_WORK)?;
        Some(Self { last: times[0], longest_pause })
    }
}

/// The lines of a text with their offsets, the last first. Each redrawing of a bar is one.
fn lines_back(text: &[u8]) -> impl Iterator<Item = (usize, Vec<u8>)> {
    let mut end = text.len() + 1;
    text.rsplit(|byte| matches!(byte, b'\n' | b'\r')).map(move |line| {
        end -= line.len() + 1;
        (end, line.iter().copied().filter(|byte| *byte != 0).take(LINE_BYTES).collect())
    })
}

/// Those that a block answers for.
fn own_lines_back(block: &Block) -> impl Iterator<Item = (usize, Vec<u8>)> {
    lines_back(&block.text[block.own.clone()]).map(|(at, line)| (block.own.start + at, line))
}

fn last_match(tail: &[Block], pattern: &Regex) -> Option<Position> {
    tail.iter().rev().find_map(|block| {
        Some(block.position(pattern.find_iter(&block.text[..block.own.end]).last()?.start()))
    })
}

fn ends_in_noise(tail: &[Block]) -> bool {
    let lines = tail.iter().rev().flat_map(own_lines_back).filter(|(_, line)| !line.is_empty());
    // Python follows each warning with its line of source.
    lines.take(LAST_LINES).filter(|(_, line)| NOISE.is_match(line)).count() > LAST_LINES * 2 / 5
}

impl Story {
    /// `tail` has the last blocks in order, and `earlier` is the latest sample from before them.
    pub fn of(tail: &[Block], earlier: Option<(Position, Step)>, site: &[Pattern]) -> Self {
        let mut steps = Vec::<(Position, Step)>::new();
        let (mut diverged, mut worker) = (None, None);
        for block in tail.iter().rev() {
            for (at, line) in own_lines_back(block) {
                if steps.len() == STEPS_READ {
                    break;
                }
                let is_new = |step: &Step| {
                    let is_same = |(_, later): &(_, Step)| {
                        (later.count, later.epoch) == (step.count, step.epoch)
                    };
                    step.count.is_none() || !steps.iter().rev().take(STEPS_OF_WORK).any(is_same)
                };
                let step = Step::of(&line, site).filter(is_new);
                if step::has_diverged(&line) {
                    diverged = diverged.or(step.filter(|_| steps.is_empty()));
                    continue;
                }
                if steps.is_empty() && step.is_some() {
                    worker = writer(&line);
                }
                steps.extend(step.map(|step| (block.position(at), step)));
            }
        }
        let at_work = steps.get(STEPS_OF_WORK - 1).map(|(at, _)| *at).or(earlier.map(|(at, _)| at));
        steps.extend(earlier.filter(|_| steps.is_empty()));
        let last_step = steps.first().map(|(at, _)| *at);
        let epilogue = tail.last().and_then(|block| {
            let from = block.text.len().saturating_sub(EPILOGUE_BYTES);
            Some(block.position(from + EPILOGUE.find(&block.text[from..])?.start()))
        });
        let last_words = tail.last().and_then(|block| {
            let lines = own_lines_back(block).map(|(at, line)| (block.position(at), line));
            let mut own = lines.skip_while(|(at, _)| epilogue.is_some_and(|start| *at >= start));
            own.find(|(_, it)| it.iter().any(u8::is_ascii_alphabetic) && !OF_SLURM.is_match(it))
        });
        let ends_in_a_step =
            last_words.as_ref().is_none_or(|(_, line)| Step::untimed(line, site).is_some());
        let failures = Vec::from_iter(tail.iter().flat_map(|block| first_failures(block, at_work)));
        Self {
            beat: Beat::of(&steps).filter(|_| ends_in_a_step),
            ends_in_a_step,
            last_words,
            epilogue,
            last_step,
            worker,
            at_work,
            restart: None,
            reached: reached(&Vec::from_iter(
                diverged.into_iter().chain(steps.into_iter().map(|it| it.1)),
            )),
            parting_words: failures.first().and_then(|_| parting_words(tail, at_work)),
            first_failures: failures,
            relaunch: None,
            checkpoint: last_match(tail, &CHECKPOINT),
            is_of_a_job: epilogue.is_some()
                || tail.iter().any(|block| OF_A_JOB.is_match(&block.text)),
            sign_of_life: last_match(tail, &SIGN_OF_LIFE),
            ends_in_noise: ends_in_noise(tail),
        }
    }
}

/// The step that says most of how far the job got. `steps` has the last first.
fn reached(steps: &[Step]) -> Option<Step> {
    let is_unfinished = |step: &&Step| step.count.is_some_and(|it| Some(it.done) < it.total);
    let last = steps.iter().find(|step| step.count.or(step.epoch).is_some())?;
    // The bar of an evaluation is shorter than that of the training around it.
    let longest =
        steps.iter().rev().filter(is_unfinished).max_by_key(|step| step.count.map(|it| it.total));
    let step = *longest
        .filter(|it| it.count.map(|it| it.total) > last.count.map(|it| it.total))
        .unwrap_or(last);
    let by_the_clock = || {
        let (now, time) = (step.count?, step.time?);
        let run = steps.iter().filter_map(|it| Some((it.count?, it.time?, it.epoch)));
        let mut run = run.filter(|(then, _, epoch)| {
            (then.total, *epoch) == (now.total, step.epoch) && then.done < now.done
        });
        let (then, since, _) = run.next_back()?;
        let pace = (time - since).rem_euclid(DAY) / (now.done - then.done) as f64;
        Some((now.total? - now.done) as f64 * pace)
    };
    Some(Step { seconds_left: step.seconds_left.or_else(by_the_clock), ..step })
}
