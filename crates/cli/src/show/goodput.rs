use headwarden_wire::{Goodput, Loss, Losses};

use super::text::{STRONG, paint, paragraph, table};

pub fn goodput(title: &str, all: &[Goodput]) -> String {
    let sum = |part: fn(&Goodput) -> f64| all.iter().map(part).sum::<f64>();
    let total = sum(|it| it.total);
    if total < 0.005 {
        return String::new();
    }
    let parts = [
        ("making steps", sum(|it| it.making_steps)),
        ("starting up", sum(|it| it.starting_up)),
        ("hung", sum(|it| it.hung)),
        ("work lost since a checkpoint", sum(|it| it.lost_work)),
        ("waiting to restart", sum(|it| it.waiting_to_restart)),
        ("not known", sum(|it| it.not_known)),
    ];
    let row = |(name, hours): (&str, f64)| {
        [name.to_owned(), format!("{hours:.2}"), format!("{:.0}%", 100.0 * hours / total)]
    };
    let rows = parts.into_iter().filter(|(_, hours)| *hours > 0.0).map(row);
    format!(
        "\n{}\n{}",
        paint(STRONG, &format!("{title}: {total:.2}")),
        table(["SPENT", "GPU-HOURS", "SHARE"], rows, "")
    )
}

pub fn losses(losses: &Losses) -> String {
    let mut text = goodput("GPU-hours of jobs", &[losses.goodput]);
    for (name, list) in [
        ("CAUSE", &losses.lost_by_cause),
        ("NODE", &losses.lost_by_node),
        ("USER", &losses.lost_by_user),
        ("ACCOUNT", &losses.lost_by_account),
        ("JOB", &losses.lost_by_job),
    ] {
        let row = |loss: &Loss| [loss.name.clone(), format!("{:.2}", loss.gpu_hours)];
        text.extend(
            (!list.is_empty()).then(|| {
                format!("\n{}", table([name, "GPU-HOURS LOST"], list.iter().map(row), ""))
            }),
        );
    }
    text.extend(
        losses
            .fix_first
            .as_ref()
            .map(|advice| format!("\n{}\n{}", paint(STRONG, "Fix first"), paragraph(advice))),
    );
    text
}
