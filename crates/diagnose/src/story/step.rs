//! One line of a job's progress, in the formats of the usual frameworks.

use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;

use crate::pattern;
use crate::rules::Pattern;

pattern! {
    /// tqdm, and with it Hugging Face, Lightning and NeMo; Keras; MetricLogger; tqdm through a logger.
    BAR =
        r"(?<step>\d[\d.]*k?)/(?<total>\d[\d.]*k?) \[[\d:]+<|\A *(?<step2>\d+)/(?<total2>\d+) (?:\[[=>.]+\]|━)"
        r"|%\|[^|]*\| *(?<step3>\d+)/(?<total3>\d+)|\b(?<step4>\d+)it \[|\[ *(?<step5>\d+)/ *(?<total5>\d+)\] +eta"
        r"|\b(?<step6>\d[\d.]*k?)it/(?<total6>\d[\d.]*k?)it "
}

pattern! {
    /// A bar of these shows that the job is starting, and not that it works.
    PREPARING =
        r"\b(?:(?:down)?load|fetch|resolv|extract|tokeniz|scann|captur|compil|sanity|map\b|filter\b|generating \w+ split)"
        r"|[kMG]i?B/s"
}

pattern! {
    /// Megatron, torchtitan, DeepSpeed, and what people write themselves.
    COUNTER =
        r"\b(?:global[ _]?step|step|iter(?:ation)?|(?:mini)?batch|update|tick|round|episode)[\s:=#'\x22\[(]{1,12}"
        r"(?<step>\d+)(?:\]? ?(?:/|of) *(?<total>\d+))?"
}

pattern!(EPOCH = r"\bepoch[\s:=#'\x22\[(]{1,6}(?<step>\d+)(?: ?(?:/|of) ?(?<total>\d+))?");

pattern! {
    /// It tells a counter of work from one in a list of instructions.
    MEASURE =
        r"loss|\b(?:lr|acc(?:uracy)?|reward|ppl|perplexity|elapsed|mfu|tps|kimg)\b|tok(?:ens)?/s|error \d|(?:step|epoch)\W{1,3}[\d/]+ *\z"
}

pattern! {
    /// Weights & Biases sums up the measures of a run that has ended, however it did.
    SUMMARY = r"\bwandb: "
}

pattern!(LOSS = r"loss\w*(?: \(\w+\))?(?:[\s:='\x22]{1,6}| +\| )-?\d+\.\d");
pattern! {
    /// Hugging Face logs a loss that is no number as 0.
    NO_NUMBER = r"(?:\b|train_)loss[\s:='\x22]{1,6}(?:-?(?:nan|inf)\b|0\.0, 'grad_norm': nan)"
}

pattern!(LEFT = r"(?:[\d:]<|\beta\W{1,3}|remaining\W{1,3})(?<clock>\d+(?::\d\d){1,2})\b");
pattern!(PACE = r"time per iteration \(ms\): *(?<ms>[\d.]+)");
pattern!(TIME = r"\A.{0,60}?(?:\b|T)(?<clock>\d\d:\d\d:\d\d)\b");

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Count {
    pub done: u64,
    pub total: Option<u64>,
}

/// A line with only a loss has none of these.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Step {
    pub count: Option<Count>,
    pub epoch: Option<Count>,
    pub seconds_left: Option<f64>,
    /// When it was printed, in seconds of the day.
    pub time: Option<f64>,
}

impl Step {
    /// `site` has the patterns of a site's own formats.
    pub fn of(line: &[u8], site: &[Pattern]) -> Option<Self> {
        let step = Self::untimed(line, site)?;
        let by_pace = || {
            let Count { done, total } = step.count?;
            let milliseconds: f64 = group(&captures(&PACE, line)?, "ms", line)?.parse().ok()?;
            Some(total?.saturating_sub(done) as f64 * milliseconds / 1000.0)
        };
        Some(Self {
            seconds_left: seconds(&LEFT, line).or_else(by_pace),
            time: time_of_day(line).filter(|_| !BAR.is_match(line)),
            ..step
        })
    }

    pub fn untimed(line: &[u8], site: &[Pattern]) -> Option<Self> {
        let of_site =
            site.iter().filter_map(|it| it.whole.regex().ok()).find(|it| it.is_match(line));
        let (count, epoch) = match of_site {
            Some(regex) => (count(regex, line), None),
            None if BAR.is_match(line) => {
                let bar = count(&BAR, line).filter(|it| it.done > 0 && !PREPARING.is_match(line));
                (Some(bar?), count(&EPOCH, line))
            }
            None if MEASURE.is_match(line) && !SUMMARY.is_match(line) => {
                (count(&COUNTER, line), count(&EPOCH, line))
            }
            None => return None,
        };
        (of_site.is_some() || count.or(epoch).is_some() || LOSS.is_match(line)).then(|| Self {
            count,
            epoch,
            ..Self::default()
        })
    }
}

pub(crate) fn time_of_day(line: &[u8]) -> Option<f64> {
    seconds(&TIME, line)
}

/// The job goes on from such a line, and it is no sign that all is well.
pub(crate) fn has_diverged(line: &[u8]) -> bool {
    NO_NUMBER.is_match(line)
}

fn captures(regex: &Regex, line: &[u8]) -> Option<Captures> {
    regex.captures_iter(line).next()
}

/// A name can be used only once in a pattern, so alternatives number theirs.
fn group<'a>(found: &Captures, name: &str, line: &'a [u8]) -> Option<&'a str> {
    let names = found.group_info().pattern_names(found.pattern()?).flatten();
    let span =
        names.filter(|it| it.starts_with(name)).find_map(|it| found.get_group_by_name(it))?;
    str::from_utf8(&line[span]).ok()
}

fn count(regex: &Regex, line: &[u8]) -> Option<Count> {
    let found = captures(regex, line)?;
    let number = |name| {
        let text = group(&found, name, line)?;
        let (digits, unit) = text.strip_suffix('k').map_or((text, 1.0), |digits| (digits, 1000.0));
        Some((digits.parse::<f64>().ok()? * unit) as u64)
    };
    let done = number("step")?;
    Some(Count { done, total: number("total").filter(|total| *total >= done.max(1)) })
}

fn seconds(regex: &Regex, line: &[u8]) -> Option<f64> {
    let mut parts = group(&captures(regex, line)?, "clock", line)?.split(':');
    parts.try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_frameworks_line_gives_its_step_and_the_time_that_is_left() {
        for (line, expected) in [
            (
                " 37%|###  | 1106/3000 [32:02<47:40, 1.51s/it, loss=2.1]",
                (Some((1106, Some(3000))), Some(2860.0)),
            ),
            (
                "Epoch 2:  50%|#| 100/200 [1:02:18<1:02:18, v_num=0]",
                (Some((100, Some(200))), Some(3738.0)),
            ),
            ("2994it [35:34, 7.00s/it]", (Some((2994, None)), None)),
            (
                " iteration   60/  100 | consumed samples: 9 | elapsed time per iteration (ms): 1500.0 |",
                (Some((60, Some(100))), Some(60.0)),
            ),
            (
                "[rank0]:[titan] 2026-01-02 03:04:05 - INFO - step: 12  loss: 11.31  tps: 759",
                (Some((12, None)), None),
            ),
            ("[Rank 0] step=40, skipped=0, lr=[5e-05], mom=[0.9]", (Some((40, None)), None)),
            (
                "Epoch: [3]  [ 100/5004]  eta: 0:10:00  loss: 2.0",
                (Some((100, Some(5004))), Some(600.0)),
            ),
            (
                "Progress on: 5.5kit/20kit rate:3.2s/it remaining:01:00:00",
                (Some((5500, Some(20000))), Some(3600.0)),
            ),
            ("{'loss': 4.06, 'grad_norm': 5.38, 'epoch': 0.0008}", (None, None)),
            ("|    value_loss           | 0.0312      |", (None, None)),
        ] {
            let step = Step::of(line.as_bytes(), &[]).expect(line);
            assert_eq!(
                (step.count.map(|it| (it.done, it.total)), step.seconds_left),
                expected,
                "{line}"
            );
        }
    }

    #[test]
    fn loading_a_bar_that_never_moved_and_a_list_of_instructions_are_no_progress() {
        for line in [
            "Loading checkpoint shards:  50%|##  | 2/4 [00:03<00:03, 1.5s/it]",
            "  0%|          | 0/1000 [00:29<?, ?it/s]",
            "Step 2: install the packages",
            "    loss = model(batch)",
            "wandb:   train/loss 0.71",
        ] {
            assert_eq!(Step::of(line.as_bytes(), &[]), None, "{line}");
        }
    }
}
