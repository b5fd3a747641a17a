//! How a node or a pair did in an active test.

mod dcgm;
mod nccl;

use headwarden_model::run::{NodeTest, Score};

use crate::sections::{Section, Sections, Status};

/// `printed` has each node's output. The text is what a person would want to read of it.
pub fn score(test: &NodeTest, printed: &[&str]) -> (Score, String) {
    let sections = Vec::from_iter(printed.iter().map(|text| Sections::of(text)));
    let tasks = Vec::from_iter(sections.iter().map(|it| it.get("test")));
    let name = match test {
        NodeTest::Dcgm { .. } => "dcgmi",
        NodeTest::AllReduce => "all_reduce_perf",
        NodeTest::SiteGpu { .. } | NodeTest::SiteNetwork { .. } => "the site's test",
    };
    // A task that could not run leaves its partner waiting, which says nothing of either.
    let has_run = |task: &&&Section| matches!(task.status, Status::Exit(_) | Status::Hung);
    if let Some(task) = tasks.iter().find(|task| !has_run(task)) {
        return (Score::Unknown(format!("{name} {}", task.shortfall())), tail(task));
    }
    let failed = tasks.iter().find(|task| task.status != Status::Exit(0));
    let by_status = || match failed {
        Some(task) => (Score::Failed(format!("{name} {}", task.shortfall())), tail(task)),
        None => (Score::Passed, String::new()),
    };
    let not_understood = || {
        let task = failed.unwrap_or(&tasks[0]);
        (Score::Unknown(format!("{name} {}", task.shortfall())), tail(task))
    };
    let lines = || Vec::from_iter(tasks.iter().flat_map(|task| &task.lines).copied());
    match test {
        NodeTest::Dcgm { .. } => dcgm::score(tasks[0]).unwrap_or_else(not_understood),
        NodeTest::SiteGpu { .. } => dcgm::score(tasks[0]).unwrap_or_else(by_status),
        _ if failed.is_some() => by_status(),
        NodeTest::AllReduce => nccl::score(&lines()).unwrap_or_else(not_understood),
        NodeTest::SiteNetwork { .. } => nccl::score(&lines()).unwrap_or_else(by_status),
    }
}

fn tail(section: &Section) -> String {
    section.lines[section.lines.len().saturating_sub(3)..].join("\n")
}

#[cfg(test)]
mod tests;
