use headwarden_model::run::NodeTest;
use headwarden_model::run::Score::{self, *};
use serde_json::{Value, json};

use super::score;

fn task(text: &str, status: &str) -> String {
    String::from_iter(text.lines().map(|line| format!("test> {line}\n")))
        + &format!("test= {status}\n")
}

fn dcgm(top: &str, results: &Value, status: &str) -> Score {
    let report = json!({ top: { "test_categories": [{ "tests": [{ "name": "pcie", "results": results }] }] } });
    score(&NodeTest::Dcgm { level: 2 }, &[&task(&format!("Warning: slow\n{report:#}"), status)]).0
}

#[test]
fn dcgm_3_and_4_fail_a_node_for_its_hardware_and_not_for_its_setup() {
    let failure = |category, severity| {
        json!([{ "status": "Pass" }, { "status": "Fail", "warnings": [
            { "warning": "text", "error_category": category, "error_severity": severity }
        ] }])
    };
    for top in ["DCGM GPU Diagnostic", "DCGM Diagnostic"] {
        assert_eq!(dcgm(top, &json!([{ "status": "Pass" }, { "status": "Warn" }]), "0"), Passed);
        assert_eq!(dcgm(top, &failure(12, 2), "226"), Failed("it fails DCGM's pcie test".into()));
        for (results, status) in [
            (failure(3, 5), "226"),
            (json!([{ "status": "Skip" }]), "0"),
            (json!([{ "status": "Pass" }, { "status": "Odd" }]), "0"),
            (json!([{ "status": "Pass" }]), "1"),
        ] {
            assert!(matches!(dcgm(top, &results, status), Unknown(_)), "{results}");
        }
    }
    for status in ["0", "127", "hung", "too-long"] {
        let scored = score(&NodeTest::Dcgm { level: 1 }, &[&task("{ \"DCGM Diag", status)]);
        assert!(matches!(scored.0, Unknown(_)), "{status}");
    }
}

const TABLE: &str = "\
#  Rank  0 Group  0 Pid 11 on a device  0 [0x10] NVIDIA H100
#  Rank  1 Group  0 Pid 12 on b device  0 [0x10] NVIDIA H100
#   size   count   type  redop  root   time   algbw   busbw #wrong   time   algbw   busbw #wrong
#    (B) (elements)                    (us)  (GB/s)  (GB/s)          (us)  (GB/s)  (GB/s)
       8       2  float    sum    -1   70.1    0.00    0.00      0   70.2    0.00    0.00      0
a:11:11 [0] NCCL WARN something
 1048576  262144  float    sum    -1   40.0   26.21   48.50      0   41.0   25.57   47.25      0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 24.25";

fn pair(table: &str, partner: &str) -> Score {
    score(&NodeTest::AllReduce, &[&task(table, "0"), partner]).0
}

#[test]
fn a_pairs_bandwidth_is_that_of_the_largest_size_whatever_the_columns_and_labels() {
    let labelled = |label| String::from_iter(TABLE.lines().map(|line| format!("{label}{line}\n")));
    let without_root = TABLE.replace("root", "").replace("-1", "");
    for table in [TABLE.to_owned(), labelled(" 0: "), labelled("[1,0]<stdout>:"), without_root] {
        assert_eq!(pair(&table, "test= 0\n"), Bandwidth(48_500), "{table}");
    }
}

#[test]
fn a_pair_fails_by_an_error_or_a_hang_and_is_unknown_if_it_did_not_test_the_network() {
    for (table, partner) in [
        (&*TABLE.replace("0 OK", "2 FAILED"), "test= 0\n"),
        (TABLE, "test= 3\n"),
        ("", "test= hung\n"),
    ] {
        assert!(matches!(pair(table, partner), Failed(_)), "{table}{partner}");
    }
    let cut_short = TABLE.split("# Out").next().unwrap();
    for (table, partner) in
        [(cut_short, "test= 0\n"), (TABLE, ""), (TABLE, "test= 127\n"), (TABLE, &task(TABLE, "0"))]
    {
        assert!(matches!(pair(table, partner), Unknown(_)), "{table}{partner}");
    }
}

#[test]
fn a_sites_test_is_judged_by_its_table_or_else_by_its_exit_status() {
    let test = NodeTest::SiteNetwork { argv: Vec::new() };
    let scored = |text, status| score(&test, &[&task(text, status), "test= 0\n"]).0;
    assert_eq!((scored(TABLE, "0"), scored("fine", "0")), (Bandwidth(48_500), Passed));
    assert!(matches!(scored("fine", "1"), Failed(_)));
}
