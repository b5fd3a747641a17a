//! The table of nccl-tests. Its columns vary, and its average over all sizes is no measure.

use headwarden_model::run::Score;

/// Without the label of `srun -l` or of mpirun.
fn unlabelled(line: &str) -> &str {
    let line = line.split_once("<stdout>:").map_or(line, |(_, rest)| rest).trim_start();
    line.split_once(": ")
        .filter(|(label, _)| label.parse::<u32>().is_ok())
        .map_or(line, |(_, rest)| rest)
}

/// `None` if there is no table, or it has no end.
pub fn score(lines: &[&str]) -> Option<(Score, String)> {
    let lines = Vec::from_iter(lines.iter().map(|line| unlabelled(line).trim()));
    let header = lines.iter().find(|line| line.starts_with('#') && line.contains("busbw"))?;
    let columns = Vec::from_iter(header.split_whitespace().skip(1));
    let column = columns.iter().position(|name| *name == "busbw")?;
    let row = |line: &&str| {
        let cells = Vec::from_iter(line.split_whitespace());
        let (size, bandwidth) =
            (cells.first()?.parse::<u64>().ok()?, cells.get(column)?.parse::<f64>().ok()?);
        (cells.len() >= columns.len()).then_some((size, bandwidth))
    };
    let (_, bandwidth) = lines.iter().filter_map(row).max_by_key(|(size, _)| *size)?;

    let end = lines.iter().find(|line| line.starts_with("# Out of bounds values"))?;
    if !end.ends_with(" OK") {
        return Some((
            Score::Failed("the all-reduce gave wrong values".to_owned()),
            (*end).to_owned(),
        ));
    }
    // Each rank is listed once. Tasks that MPI has not joined each list a rank 0, and use no network.
    let is_first_rank = |line: &&&str| line.split_whitespace().take(3).eq(["#", "Rank", "0"]);
    if lines.iter().filter(is_first_rank).count() > 1 {
        let why = "the two tasks did not find each other, so the network was not tested";
        return Some((Score::Unknown(why.to_owned()), String::new()));
    }
    (bandwidth > 0.0)
        .then(|| (Score::Bandwidth((bandwidth * 1000.0).round() as u32), String::new()))
}
