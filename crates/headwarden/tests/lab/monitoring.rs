//! The metrics, alert rules and dashboard, judged by Prometheus's own promtool.

use serde_json::{Value, json};

use crate::lab::{DEPLOY, Lab, words};

#[test]
#[ignore = "needs the lab"]
fn promtool_accepts_them_all_and_they_name_only_metrics_that_exist() {
    let lab = Lab::boot();
    lab.configure("incidents.hold_down = '0s'\nnotify.'odd\"name' = { kind = 'slack', url = 'http://127.0.0.1:9' }");
    lab.sh("chmod 600 /etc/headwarden/config.toml");
    lab.start_daemon();
    lab.sh("systemctl stop munge");
    lab.until_works(r#"curl -s 127.0.0.1:7311/metrics | grep -Fx 'headwarden_incidents_by_cause{cluster="ml-cluster",cause="slurm.auth",severity="page"} 1'"#);
    lab.sh("systemctl start munge; scontrol update node=ip-127-1-1-11 state=drain reason='Kill task failed'");
    lab.until_works(r#"curl -s 127.0.0.1:7311/metrics | grep -Fx 'headwarden_nodes{cluster="ml-cluster",state="out-of-service"} 1'"#);
    let metrics = lab.sh(
        "curl -s 127.0.0.1:7311/metrics | tee /root/metrics; promtool check metrics </root/metrics",
    );
    assert!(
        !metrics.contains("ip-127")
            && metrics.contains(r#"headwarden_blind{cluster="ml-cluster"} 0"#),
        "{metrics}"
    );
    lab.bring(&["monitoring/alerts.yml", "monitoring/alerts.test.yml"]);
    lab.sh("promtool test rules /root/alerts.test.yml");

    let read = |name| std::fs::read_to_string(format!("{DEPLOY}/monitoring/{name}")).unwrap();
    let dashboard: Value = serde_json::from_str(&read("dashboard.json")).unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries: Vec<_> = targets.map(|target| words(target, ["expr"])).collect();
    assert!(
        queries.len() > 10 && queries.iter().all(|query| query.contains(r#"cluster="$cluster""#))
    );
    let rules: Vec<_> = (0..)
        .zip(&queries)
        .map(|(n, query)| json!({ "record": format!("query{n}"), "expr": query }))
        .collect();
    std::fs::write(
        lab.path("/root/queries.yml"),
        json!({ "groups": [{ "name": "dashboard", "rules": rules }] }).to_string(),
    )
    .unwrap();
    lab.sh("promtool check rules /root/queries.yml");

    let all = read("alerts.yml") + &dashboard.to_string();
    for name in all
        .split(|c: char| !c.is_ascii_lowercase() && c != '_')
        .filter(|word| word.starts_with("headwarden_"))
    {
        // SageMaker cannot be read in the lab.
        assert!(
            metrics.contains(&format!("# TYPE {name} gauge")) || name == "headwarden_instances",
            "{name}"
        );
    }
}
