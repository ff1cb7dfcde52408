use std::sync::Arc;

use roadstead_kinds::settled::{self, Standing};
use roadstead_model::{Features, GroupVersion, Release, Value, value};
use roadstead_store::{Key, Store};

use super::{ClusterPart, StatusSummary, Summarize, claim, job, workload};
use crate::copy::ObservedCopy;
use crate::copy_status::{CopyStatus, Phase};
use crate::kind::RemoteKind;
use crate::marks;
use crate::policy::ParsedPolicy;
use crate::timeline::Signer;

fn deployment(replicas: i64, status: Value) -> Value {
    let metadata = value!({"name": "web", "generation": 4});
    value!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": replicas}, "status": status})
}

/// A current copy that wants some replicas and has so many present, updated and available.
fn current(wanted: i64, [present, updated, available]: [i64; 3]) -> CopyStatus {
    let status = value!({
        "observedGeneration": 4, "replicas": present, "updatedReplicas": updated, "readyReplicas": available, "availableReplicas": available,
    });
    reporting(wanted, status)
}

/// A current copy with any status.
fn reporting(wanted: i64, status: Value) -> CopyStatus {
    let mut kind = RemoteKind::named(GroupVersion::new("apps", "v1"), "Deployment", "deployments", true);
    kind.replicas = Some("spec.replicas".into());
    let (mut object, key) = (deployment(wanted, status), Key::new(&kind.stored_as, "", "web"));
    marks::add(&mut object, "hub", &key, "", &ParsedPolicy::new(&key, &Value::Null));
    let signer = Signer::new(&Store::in_memory(Default::default()).snapshot(), "hub", "eu");
    CopyStatus::current(Arc::new(ObservedCopy::read(&kind, &signer, object).unwrap()))
}

fn summed(replicas: i64, parts: &[ClusterPart]) -> Value {
    let standing = CopyStatus::standing(parts.iter().map(|part| ("eu", &part.copy_status)));
    let source = deployment(replicas, Value::Null);
    let (now, features) = Default::default();
    let status = workload::status(&StatusSummary { source: &source, parts, standing: &standing, now, features });
    deployment(replicas, status.unwrap())
}

/// The status that a hub at this release gives a source which is divided among copies with these statuses.
fn summed_at(release: Release, summarize: Summarize, source: &Value, statuses: &[&Value]) -> Value {
    let part = |status: &&Value| ClusterPart { copy_status: reporting(1, (*status).clone()), share: Some(1) };
    let parts: Vec<_> = statuses.iter().map(part).collect();
    let (now, features) = (Default::default(), Features::of(release));
    summarize(&StatusSummary { source, parts: &parts, standing: &Standing::Settled, now, features }).unwrap()
}

#[test]
fn terminating_pods_are_summed_if_the_hub_and_every_copy_count_them() {
    let [one, two, silent] = [Some(1), Some(2), None].map(|count| value!({"terminatingReplicas": count}));
    let terminating = |release, statuses: &[&Value]| {
        summed_at(release, workload::status, &deployment(2, Value::Null), statuses)["terminatingReplicas"].as_int()
    };
    assert_eq!(terminating(Release::V1_35, &[&one, &two]), Some(3));
    assert_eq!(terminating(Release::V1_35, &[&one, &silent]), None);
    assert_eq!(terminating(Release::V1_34, &[&one, &two]), None);
}

#[test]
fn a_claim_is_unused_since_its_last_copy_is() {
    let [long, lately, used] = [("True", 1), ("True", 2), ("False", 1)].map(|(status, day)| {
        let since = format!("2030-01-0{day}T00:00:00Z");
        value!({"conditions": [{"type": "Unused", "status": status, "lastTransitionTime": since}]})
    });
    let conditions =
        |release, statuses: &[&Value]| summed_at(release, claim, &Value::Null, statuses).take("conditions");
    assert_eq!(conditions(Release::V1_37, &[&lately, &long]), lately["conditions"]);
    assert_eq!(conditions(Release::V1_37, &[&long, &used]), used["conditions"]);
    assert_eq!(conditions(Release::V1_37, &[&long, &Value::Null]), Value::Null);
    assert_eq!(conditions(Release::V1_36, &[&long, &lately]), Value::Null);
}

#[test]
fn a_job_loses_its_start_time_once_every_copy_is_suspended() {
    let running = value!({"startTime": "2030-01-01T00:00:00Z"});
    let suspended = value!({"conditions": [{"type": "Suspended", "status": "True"}]});
    let source = value!({"spec": {"suspend": true}, "status": &running});
    let has_started =
        |release, statuses: &[&Value]| summed_at(release, job::status, &source, statuses).has("startTime");
    assert!(!has_started(Release::V1_36, &[&suspended, &suspended]));
    assert!(has_started(Release::V1_36, &[&suspended, &running]));
    assert!(has_started(Release::V1_35, &[&suspended, &suspended]));
}

#[test]
fn counters_are_summed_when_divided_and_the_least_when_duplicated() {
    let available = |source: Value| source.at("status.availableReplicas").int();
    let parts = [(6, 6), (2, 1)]
        .map(|(share, up)| ClusterPart { copy_status: current(share, [share, share, up]), share: Some(share) });
    assert_eq!(available(summed(8, &parts)), 7);
    let parts = [3, 1, 2].map(|up| ClusterPart { copy_status: current(3, [3, 3, up]), share: None });
    assert_eq!(available(summed(3, &parts)), 1);
}

#[test]
fn a_source_looks_rolled_out_exactly_when_every_copy_is() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..5000 {
        let (is_divided, nominal) = (random.bool(), random.i64(0..4));
        let part = |_| {
            let share = is_divided.then(|| random.i64(0..4));
            let wanted = if random.u8(..4) == 0 { random.i64(0..6) } else { share.unwrap_or(nominal) };
            let present = if random.u8(..4) == 0 { random.i64(0..6) } else { wanted };
            let [updated, available] =
                [(); 2].map(|()| if random.u8(..5) == 0 { random.i64(0..=present) } else { present });
            let mut copy_status = current(wanted, [present, updated, available]);
            if random.u8(..8) == 0 {
                copy_status = CopyStatus {
                    copy: copy_status.copy.filter(|_| random.bool()),
                    ..CopyStatus::new(Phase::Unreachable, "")
                };
            }
            ClusterPart { copy_status, share }
        };
        let parts: Vec<_> = (0..3).map(part).collect();
        let replicas = if is_divided { parts.iter().filter_map(|part| part.share).sum() } else { nominal };
        let (source, is_ready) =
            (summed(replicas, &parts), parts.iter().all(|part| part.copy_status.phase == Phase::Ready));
        assert_eq!(settled::standing(&source, None) == Standing::Settled, is_ready, "{source}");
        assert_eq!(source.condition_holds("Reconciling"), !is_ready, "{source}");
        let [present, updated, available] =
            ["replicas", "updatedReplicas", "availableReplicas"].map(|it| source["status"][it].int());
        assert!(updated <= present && available <= present && (!is_ready || present == replicas), "{source}");
    }
}
