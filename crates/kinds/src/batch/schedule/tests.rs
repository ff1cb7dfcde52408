use super::*;

/// The runs of `schedule` that follow the first instant are the other ones.
#[track_caller]
fn check(schedule: &str, zone: &str, instants: &[&str]) {
    let (schedule, zone) = (Schedule::parse(schedule).unwrap(), time_zone(zone).unwrap());
    for pair in instants.windows(2) {
        assert_eq!(schedule.next_after(pair[0].parse().unwrap(), &zone), Some(pair[1].parse().unwrap()));
    }
}

#[test]
fn syntax_is_that_of_kubernetes() {
    let good = [
        "* * * * *",
        " 0\t0  ? JAN-dec mon,Fri ",
        "1,,2 +3 05 * *",
        ", * * * *",
        "*-x 5/2 1-31/40 * *",
        "@midnight",
        "@every 90s",
        "@every -1h",
    ];
    let bad = [
        "",
        "* * * *",
        "* * * * * *",
        "60 * * * *",
        "* * 0 * *",
        "* * * * 7",
        "5-1 * * * *",
        "1-2-3 * * * *",
        "0--0 * * * *",
        "*/0 * * * *",
        "*/-1 * * * *",
        "*/2/2 * * * *",
        "* * L * *",
        "* * * january *",
        "@reboot",
        " @daily",
        "@every 1d",
        "TZ=UTC * * * * *",
        "CRON_TZ=UTC",
    ];
    good.iter().for_each(|text| assert!(Schedule::parse(text).is_ok(), "{text:?} is refused"));
    bad.iter().for_each(|text| assert!(Schedule::parse(text).is_err(), "{text:?} is accepted"));
}

#[test]
fn runs_follow_the_calendar() {
    check("*/20 23 * * *", "UTC", &["2025-12-31T23:20:00.5Z", "2025-12-31T23:40Z", "2026-01-01T23:00Z"]);
    check("50/5 * * * *", "UTC", &["2025-01-01T00:50Z", "2025-01-01T00:55Z", "2025-01-01T01:50Z"]);
    check("0 0 29 feb *", "UTC", &["2092-03-01T00:00Z", "2096-02-29T00:00Z", "2104-02-29T00:00Z"]);
    check("@weekly", "Asia/Kolkata", &["2025-01-01T00:00Z", "2025-01-04T18:30Z"]);
    check("@every 1m30.9s", "UTC", &["2025-01-01T00:00:01.5Z", "2025-01-01T00:01:31Z"]);
}

#[test]
fn two_restricted_day_fields_are_alternatives() {
    check("0 0 13 * fri", "UTC", &["2025-01-09T00:00Z", "2025-01-10T00:00Z", "2025-01-13T00:00Z"]);
    check("0 0 */10 * fri", "UTC", &["2025-01-09T00:00Z", "2025-01-10T00:00Z", "2025-01-11T00:00Z"]);
    check("0 0 */1 * fri", "UTC", &["2025-01-10T00:00Z", "2025-01-17T00:00Z"]);
}

#[test]
fn a_skipped_hour_has_no_run_and_a_repeated_one_has_two() {
    check("30 2 * * *", "Europe/Berlin", &["2025-03-29T01:30Z", "2025-03-31T00:30Z"]);
    let autumn = ["2025-10-26T00:10Z", "2025-10-26T00:40Z", "2025-10-26T01:10Z", "2025-10-26T01:40Z"];
    check("10,40 2 * * *", "Europe/Berlin", &autumn);
}

#[test]
fn some_schedules_never_run() {
    for (text, time) in
        [("0 0 30 2 *", Timestamp::UNIX_EPOCH), ("@daily", Timestamp::MAX), ("@every 1s", Timestamp::MAX)]
    {
        assert_eq!(Schedule::parse(text).unwrap().next_after(time, &TimeZone::UTC), None);
    }
}

#[test]
fn zones_are_spelled_exactly() {
    for name in ["", "Local", "utc", "europe/berlin", "Europe", "Etc/Unknown", "../UTC", "+01:00"] {
        assert!(time_zone(name).is_none(), "{name:?} is accepted");
    }
}
