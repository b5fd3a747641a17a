//! Expands the `%` patterns of `sbatch --output`, which no Slurm command does in full.

use headwarden_model::job::{Batch, JobDetails};

/// Stands for a part that cannot be known for sure. No path can hold it.
pub(crate) const UNSURE: char = '\0';

/// What slurmd prints for the task of a job that is in no array.
const NO_TASK: u64 = 4_294_967_294;

const MAX_WIDTH: usize = 10;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub likely: String,
    /// The same with [`UNSURE`] for each guess.
    pub shape: String,
}

/// Standard output, and standard error if that is another file.
pub(crate) fn places(job: &JobDetails, batch: &Batch) -> Vec<Place> {
    let dir = batch.work_dir.reveal().trim_end_matches('/');
    let default = if job.array_task().is_some() { "slurm-%A_%a.out" } else { "slurm-%j.out" };
    // squeue before 24.05 makes this name up, even for an array's task.
    let made_up = format!("{dir}/slurm-{}.out", job.status.attempt.id);
    let patterns =
        [&batch.stdout, &batch.stderr].map(|path| path.as_ref().map(|path| path.reveal()));
    let [stdout, stderr] = patterns.map(|pattern| pattern.filter(|pattern| *pattern != made_up));

    let place = |pattern| expand(pattern, job, batch, Writer::Script).within(dir);
    let mut places: Vec<_> =
        [stdout.or(Some(default)), stderr].into_iter().flatten().map(place).collect();
    places.dedup();
    places
}

/// Each may be many files: one for each step, node or task.
pub(crate) fn places_of_steps(job: &JobDetails, batch: &Batch) -> Vec<Place> {
    let dir = batch.work_dir.reveal().trim_end_matches('/');
    batch
        .of_steps
        .iter()
        .map(|it| expand(it.reveal(), job, batch, Writer::Step).within(dir))
        .collect()
}

impl Place {
    fn within(self, dir: &str) -> Self {
        let absolute =
            |path: String| if path.starts_with('/') { path } else { format!("{dir}/{path}") };
        Self { likely: absolute(self.likely), shape: absolute(self.shape) }
    }
}

#[derive(PartialEq)]
enum Writer {
    Script,
    Step,
}

fn expand(pattern: &str, job: &JobDetails, batch: &Batch, writer: Writer) -> Place {
    if pattern.contains('\\') {
        let parts: Vec<_> = pattern.split(r"\\").map(|part| part.replace('\\', "")).collect();
        return Place { likely: parts.join(r"\"), shape: parts.join(r"\") };
    }
    let id = job.status.attempt.id;
    let (array, task) =
        job.array_task().map_or((id, NO_TASK), |(array, task)| (array, task.into()));
    let mut place = Place { likely: String::new(), shape: String::new() };
    let mut rest = pattern;
    while let Some((text, after)) = rest.split_once('%') {
        let spec = after.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &after[..after.len() - spec.len()];
        let width =
            if digits.is_empty() { 0 } else { digits.parse().unwrap_or(MAX_WIDTH).min(MAX_WIDTH) };
        let number = |n: u64| format!("{n:0width$}");
        let mut letters = spec.chars();
        let (value, is_sure) = match letters.next() {
            Some('%') => ("%".to_owned(), true),
            Some('J') if writer == Writer::Step => (format!("{}.{UNSURE}", number(id)), true),
            Some('n' | 't' | 's') if writer == Writer::Step => (number(0), false),
            Some('A') => (number(array), true),
            Some('a') => (number(task), true),
            Some('b') => (number(task % 10), true),
            Some('J' | 'j') => (number(id), true),
            Some('n' | 't') => (number(0), true),
            Some('s') => ("batch".to_owned(), true),
            Some('u') => (job.user_name.clone(), true),
            // A job can be renamed after its file was made.
            Some('x') => (job.name.reveal().to_owned(), false),
            // It is the machine's own name, which need not be the node's.
            Some('N') => (batch.host.as_ref().map(ToString::to_string).unwrap_or_default(), false),
            Some('r') => (number(job.restarts.unwrap_or(0).into()), false),
            other => (
                format!("%{digits}{}", other.map(String::from).unwrap_or_default()),
                other != Some('S'),
            ),
        };
        place.likely.extend([text, &value]);
        place.shape.extend([text, if is_sure { &value } else { "\0" }]);
        rest = letters.as_str();
    }
    Place { likely: place.likely.replace(UNSURE, "0") + rest, shape: place.shape + rest }
}

#[cfg(test)]
mod tests {
    use headwarden_model::Captured;

    use super::*;

    fn paths(label: &str, stdout: Option<&str>, stderr: Option<&str>) -> Vec<String> {
        let job = JobDetails { label: label.into(), ..JobDetails::example(17, "/w/".as_ref()) };
        let [stdout, stderr] = [stdout, stderr].map(|path| path.map(Captured::whole));
        let batch = Batch { stdout, stderr, ..job.batch.clone().unwrap() };
        places(&job, &batch).into_iter().map(|place| place.likely).collect()
    }

    #[test]
    fn every_pattern_expands_as_slurmd_expands_it() {
        for (label, pattern, expected) in [
            (
                "9_23",
                "%A %a %b %j %J %N %n %r %s %t %u %x",
                "/w/9 23 3 17 17 n1 0 0 batch 0 ann train",
            ),
            ("17", "/o/%A-%a", "/o/17-4294967294"),
            ("17", "%4j %99j %3x %%j %q 5%", "/w/0017 0000000017 train %j %q 5%"),
            ("17", r"a\%j\\%j", r"/w/a%j\%j"),
        ] {
            assert_eq!(paths(label, Some(pattern), None), [expected]);
        }
    }

    #[test]
    fn the_default_is_an_arrays_own_and_one_file_is_read_once() {
        assert_eq!(paths("17", None, Some("e")), ["/w/slurm-17.out", "/w/e"]);
        assert_eq!(
            paths("9_2", Some("/w/slurm-17.out"), Some("/w/slurm-17.out")),
            ["/w/slurm-9_2.out"]
        );
        assert_eq!(paths("17", Some("o-%j"), Some("/w/o-17")), ["/w/o-17"]);
    }
}
