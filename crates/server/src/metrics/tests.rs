use std::time::Duration;

use roadstead_api::metrics::MAX_SERIES;

use super::*;
use crate::route::Route;

fn lines(metrics: &ServerMetrics, prefix: &str) -> Vec<String> {
    encode(&[&metrics.registry]).lines().filter(|line| line.starts_with(prefix)).map(String::from).collect()
}

#[test]
fn a_path_can_neither_forge_a_line_nor_add_series_without_end() {
    let metrics = ServerMetrics::new(None);
    let get = |resource: &str| {
        metrics.requests.observe(Answered {
            series: Series::new("GET", ["", "v1", resource, ""], "cluster"),
            dry_run: "",
            code: 404,
            elapsed: Duration::ZERO,
            own_time: Some(Duration::ZERO),
            was_terminated: true,
        });
    };
    get("a\"}\nb");
    let wanted = r#"apiserver_request_total{code="404",dry_run="",component="apiserver",group="",resource="a_}_b",scope="cluster",subresource="",verb="GET",version="v1"} 1"#;
    assert_eq!(lines(&metrics, "apiserver_request_total"), [wanted]);

    (0..MAX_SERIES + 9).for_each(|number| get(&number.to_string()));
    for family in ["total", "sli_duration_seconds_count", "terminations_total"] {
        let series = lines(&metrics, &format!("apiserver_request_{family}"));
        assert_eq!(series.len(), MAX_SERIES + 1);
        assert!(series.iter().any(|line| line.contains(r#"resource="other""#) && line.ends_with(" 10")));
    }
}

#[test]
fn a_watch_counts_until_it_ends() {
    let metrics = ServerMetrics::new(None);
    let route = Route::default();
    let _open = metrics.requests.watching(&route);
    drop(metrics.requests.watching(&route));
    assert!(lines(&metrics, "apiserver_longrunning_requests")[0].ends_with(" 1"));
}

#[test]
fn a_backup_that_breaks_off_is_no_success() {
    let backups = Backups::default();
    backups.begin(10).advance(9);
    let mut page = MetricsPage::default();
    backups.add_to(&mut page);
    let text = encode(&[&page.0]);
    assert!(text.contains("\nroadstead_backups_aborted_total 1\n") && !text.contains("last_success"), "{text}");
}
