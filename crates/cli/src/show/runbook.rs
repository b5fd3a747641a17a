use headwarden_wire::Runbook;

use super::text::{block, quote, table};

pub fn runbooks(runbooks: &[Runbook]) -> String {
    let row = |runbook: &Runbook| {
        let params: String = runbook
            .params
            .iter()
            .map(|param| {
                if runbook.required.contains(param) {
                    format!(" {param}=...")
                } else {
                    format!(" [{param}=...]")
                }
            })
            .collect();
        [format!("{}{params}", runbook.name), runbook.mode.to_string(), runbook.about.clone()]
    };
    table(["RUNBOOK", "MODE", "WHAT"], runbooks.iter().map(row), "No runbooks.")
        + &runbooks
            .iter()
            .filter_map(|it| {
                Some(
                    block("", &format!("\n{}.toml:", it.name))
                        + &quote("  ", it.evidence.as_ref()?),
                )
            })
            .collect::<String>()
}
