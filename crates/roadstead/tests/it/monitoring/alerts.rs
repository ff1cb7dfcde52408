//! The alert rules in `monitoring/`, as promtool sees them.

use std::fs;
use std::process::Command;

use super::*;
use crate::harness::{Process, peer, run};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../monitoring");

fn promtool(words: &[&str]) -> Command {
    let mut command = Command::new(peer("promtool"));
    command.current_dir(FOLDER).args(words);
    command
}

#[test]
fn each_alert_fires_when_its_test_says() {
    run(&mut promtool(&["check", "rules", "alerts.yaml"])).ok();
    run(&mut promtool(&["test", "rules", "alerts.test.yaml"])).ok();

    let [rules, tests] =
        ["alerts.yaml", "alerts.test.yaml"].map(|it| fs::read_to_string(format!("{FOLDER}/{it}")).unwrap());
    for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(tests.contains(&format!("alertname=\"{alert}\"")), "{alert} has no test");
    }
}

#[test]
fn the_rules_read_only_what_is_served_and_prometheus_can_parse_that() {
    let (server, member) = (busy_server(), Server::start_with(&["--controllers=none"]));
    server.join("eu", &member, Value::object());
    let page = Page::of(&server);

    let rules = fs::read_to_string(format!("{FOLDER}/alerts.yaml")).unwrap();
    let words = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let is_metric = |word: &&str| ["roadstead_", "apiserver_", "process_"].iter().any(|start| word.starts_with(start));
    for name in words.filter(is_metric) {
        assert!(page.samples(name, &[]).next().is_some(), "{name} is not served");
    }

    // Two of kube-apiserver's own names break Prometheus' conventions.
    let lint = Process::spawn_with_input(&mut promtool(&["check", "metrics"]), &page.0).finish();
    let is_inherited = |line: &str| line.starts_with("apiserver_admission_webhook_") && line.contains("_count ");
    assert!(lint.status.code() == Some(3) && lint.stderr.lines().all(is_inherited), "{lint:#?}");
}
