//! The labels and the selector that keep a Job's pods apart from all others.

use roadstead_model::{Cursor, Selector, Value};

const UID_LABEL: &str = "batch.kubernetes.io/controller-uid";
const LEGACY_UID_LABEL: &str = "controller-uid";

const POD_LABELS: &str = "spec.template.metadata.labels";

fn generated_labels(job: &Value) -> [(&'static str, &str); 4] {
    let name = job.name();
    let uid = job.uid();
    [(UID_LABEL, uid), ("batch.kubernetes.io/job-name", name), (LEGACY_UID_LABEL, uid), ("job-name", name)]
}

/// Adds the labels and the selector. What the client has put in their place is left for [`validate`] to refuse.
pub(super) fn generate(job: &mut Value) {
    if job.at("spec.manualSelector").is_true() {
        return;
    }
    let labels = generated_labels(job).map(|(key, value)| (key, Value::from(value)));
    for (path, labels) in [(POD_LABELS, &labels[..]), ("spec.selector.matchLabels", &labels[..1])] {
        let present = job.entry(path).make_object();
        for (key, value) in labels {
            if !present.contains_key(key) {
                present.insert(key, value);
            }
        }
    }
}

/// Takes the selector and the labels with its uid out of a stored Job, so that it can be created again under a new uid.
pub fn strip_generated_selector(job: &mut Value) {
    if job.at("spec.manualSelector").is_true() {
        return;
    }
    job.take("spec.selector");
    for path in ["metadata.labels", POD_LABELS] {
        job.entry(path).make_object().retain(|label, _| ![UID_LABEL, LEGACY_UID_LABEL].contains(&label));
    }
}

/// Unless the selector is manual, the pods have the generated labels and the selector asks for no others.
pub(super) fn validate(job: Cursor<'_>, old: Option<&Value>) {
    let selector = job.field("spec.selector");
    let labels = job.field(POD_LABELS);
    if job.at("spec.manualSelector").is_true() || selector.is_null() {
        return;
    }
    // A Job from before the labels had a domain keeps its template.
    let all = generated_labels(&job);
    let has_prefixed = |old: &Value| all[..2].iter().all(|(key, _)| old.at(POD_LABELS)[*key].is_set());
    let expected = if old.is_none_or(has_prefixed) { &all[..] } else { &all[2..] };
    for &(key, value) in expected {
        let label = labels.key(key);
        let rule = format_args!("must be '{value}'");
        if label.needed_set(rule) {
            label.holding(&labels).check(*label == value, rule);
        }
    }
    if let Ok(read) = Selector::from_label_selector(&selector) {
        let label = |wanted: &str| expected.iter().find(|(key, _)| *key == wanted).map(|(_, value)| *value);
        selector.check(read.matches_by(label), "`selector` not auto-generated");
    }
}
