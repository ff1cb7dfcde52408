use roadstead_model::{Features, Release};

use crate::testing::{Kind, Written};

const STARTED: &str = "startTime: '2024-12-31T23:58:00Z'";
const ENDED: &str = "completionTime: '2024-12-31T23:59:00Z'";

fn job_with(metadata: &str, spec: &str) -> Written {
    let pod = "{metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}";
    Kind("batch", "v1", "Job")
        .create(&format!("{{metadata: {{name: a, uid: u, {metadata}}}, spec: {{template: {pod}, {spec}}}}}"))
}

fn job(spec: &str) -> Written {
    job_with("", spec)
}

fn report(job: &Written, conditions: &[&str], status: &str) -> Written {
    let conditions: Vec<_> = conditions.iter().map(|kind| format!("{{type: {kind}, status: 'True'}}")).collect();
    job.update_part("status", &format!("status: {{conditions: [{}], {status}}}", conditions.join(", ")))
}

#[test]
fn only_a_job_without_labels_takes_the_generated_ones() {
    assert_eq!(job("").check(&[]).object.label("job-name"), Some("a"));
    assert_eq!(job_with("labels: {app: a}", "").check(&[]).object.label("job-name"), None);
}

#[test]
fn a_selector_of_ones_own_must_be_declared_manual() {
    job("selector: {matchLabels: {app: a}}").check(&["Invalid spec.selector"]);
    let manual = job("selector: {matchLabels: {app: a}}, manualSelector: true");
    assert_eq!(manual.check(&[]).cell("Selector"), "app=a");
}

#[test]
fn scheduling_may_change_only_before_a_suspended_job_starts() {
    let (held, steer) = (job("suspend: true"), "spec: {template: {spec: {nodeSelector: {pool: a}}}}");
    held.update(steer).check(&[]);
    held.update("spec: {template: {spec: {hostname: b}}}").check(&["Invalid spec.template"]);
    report(&held, &[], STARTED).update(steer).check(&["Invalid spec.template"]);
    job("").update(steer).check(&["Invalid spec.template"]);
}

#[test]
fn scheduling_and_resources_may_change_whenever_a_suspended_job_is_at_rest_from_1_36() {
    const STEER: &str = "spec: {template: {spec: {nodeSelector: {pool: a}}}}";
    const RESIZE: &str = "spec: {template: {spec: {containers: [{name: a, image: a, resources: {limits: {cpu: 1}}}]}}}";
    const REFUSED: &[&str] = &["Invalid spec.template"];
    job("suspend: true").under(Features::of(Release::V1_35)).update(RESIZE).check(REFUSED);

    let held = job("suspend: true").under(Features::of(Release::V1_36));
    held.update("spec: {template: {spec: {hostname: b}}}").check(&["Invalid spec.template.spec"]);
    for change in [STEER, RESIZE] {
        held.update(change).check(&[]);
        report(&held, &["Suspended"], STARTED).update(change).check(&[]);
        report(&held, &[], STARTED).update(change).check(REFUSED);
        report(&held, &["Suspended"], "active: 1").update(change).check(REFUSED);
        held.update("spec: {suspend: false}").update(change).check(REFUSED);
    }
}

#[test]
fn only_a_suspended_job_may_lose_its_start_time() {
    let running = report(&job("").under(Features::of(Release::V1_36)), &[], STARTED);
    report(&running, &[], "startTime: null").check(&["Invalid status.startTime"]);
    report(&running.update("spec: {suspend: true}"), &["Suspended"], "startTime: null").check(&[]);
}

#[test]
fn an_indexed_job_scales_both_numbers_together() {
    let indexed = report(&job("completionMode: Indexed, completions: 9, parallelism: 9"), &[], "completedIndexes: '8'");
    indexed.update("spec: {completions: 5}").check(&["Invalid spec.completions"]);
    let smaller = indexed.update("spec: {completions: 5, parallelism: 5}");
    report(smaller.check(&[]), &[], "active: 1").check(&[]);
    report(&smaller, &[], "completedIndexes: '1,8'").check(&["Invalid status.completedIndexes"]);
}

#[test]
fn an_outcome_is_announced_and_then_reached() {
    let running = report(&job(""), &[], &format!("{STARTED}, active: 1"));
    let ended = format!("{ENDED}, active: 0");
    for (conditions, status, faults) in [
        (&["SuccessCriteriaMet"][..], "", &[][..]),
        (&["SuccessCriteriaMet", "Complete"], &*ended, &[]),
        (&["FailureTarget", "Failed"], "active: 0", &[]),
        (&["Complete"], &ended, &["Invalid status.conditions"]),
        (&["SuccessCriteriaMet", "FailureTarget"], "", &["Invalid status.conditions"]),
        (&["SuccessCriteriaMet", "Complete"], "", &["Invalid status.active", "Required status.completionTime"]),
        (&["FailureTarget", "Failed"], &ended, &["Invalid status.completionTime"]),
        (&[], "startTime: null", &["Required status.startTime"]),
    ] {
        report(&running, conditions, status).check(faults);
    }
    report(&report(&running, &["FailureTarget"], ""), &[], "").check(&["Invalid status.conditions"]);
}

#[test]
fn a_row_shows_progress_and_duration() {
    let row = |job: &Written| ["Status", "Completions", "Duration"].map(|column| job.cell(column));
    let queue = job("parallelism: 3");
    assert_eq!(row(&queue), ["Running", "0/1 of 3", ""]);
    assert_eq!(row(&report(&job("completions: 2"), &["Suspended"], STARTED)), ["Suspended", "0/2", "2m"]);
    let done = report(&queue, &["SuccessCriteriaMet", "Complete"], &format!("{STARTED}, {ENDED}, succeeded: 3"));
    assert_eq!(row(&done), ["Complete", "3/1 of 3", "60s"]);
}
