//! The APIServices of what this server serves itself. They tell clients so, and no route depends on them.

use std::collections::BTreeMap;
use std::time::Duration;

use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Api, CRDS, Call, DeleteOptions, Result, Target};
use roadstead_model::{GroupVersion, value};
use roadstead_store::{Record, Scope, Snapshot};

use super::registry::ApiServiceOutline;
use super::{API_SERVICES, RETRY, changed};
use crate::bootstrap::{self, BootstrapObject};

/// The label of an APIService that the server looks after: [`AT_START`] or [`ALWAYS`].
const MANAGED: &str = "kube-aggregator.kubernetes.io/automanaged";
const AT_START: &str = "onstart";
const ALWAYS: &str = "true";

/// Lets a burst of CRDs share one write.
const GATHERING: Duration = Duration::from_millis(100);
/// How much longer changes are gathered for each CRD, up to a limit, since each round looks at all of them.
const GATHERING_FOR_EACH: Duration = Duration::from_micros(250);
const LONGEST_GATHERING: Duration = Duration::from_secs(5);
/// How many APIServices are written in one transaction. They fit etcd's limit with room to spare.
const AT_ONCE: usize = 32;

/// kube-apiserver's priorities, by `apiVersion`: of the group, and of the version.
const BUILT_IN: &[(&str, i64, i64)] = &[
    ("v1", 18000, 1),
    (REGISTRATION, 18000, 15),
    ("apps/v1", 17800, 15),
    ("events.k8s.io/v1", 17750, 15),
    ("authentication.k8s.io/v1", 17700, 15),
    ("authorization.k8s.io/v1", 17600, 15),
    ("autoscaling/v2", 17500, 30),
    ("autoscaling/v1", 17500, 15),
    ("batch/v1", 17400, 15),
    ("certificates.k8s.io/v1", 17300, 15),
    ("certificates.k8s.io/v1beta1", 17300, 9),
    ("networking.k8s.io/v1", 17200, 15),
    ("networking.k8s.io/v1beta1", 17200, 9),
    ("policy/v1", 17100, 15),
    ("rbac.authorization.k8s.io/v1", 17000, 15),
    ("storage.k8s.io/v1", 16800, 15),
    ("storage.k8s.io/v1beta1", 16800, 9),
    ("admissionregistration.k8s.io/v1", 16700, 15),
    ("admissionregistration.k8s.io/v1beta1", 16700, 12),
    ("apiextensions.k8s.io/v1", 16700, 15),
    ("scheduling.k8s.io/v1", 16600, 15),
    ("coordination.k8s.io/v1", 16500, 15),
    ("node.k8s.io/v1", 16300, 15),
    ("discovery.k8s.io/v1", 16200, 15),
    ("resource.k8s.io/v1", 16200, 21),
    ("resource.k8s.io/v1beta2", 16200, 15),
    ("resource.k8s.io/v1beta1", 16200, 9),
    ("flowcontrol.apiserver.k8s.io/v1", 16100, 21),
    ("storagemigration.k8s.io/v1", 15800, 15),
    ("storagemigration.k8s.io/v1beta1", 15800, 9),
];

/// The one version that has no APIService.
const REGISTRATION: &str = "apiregistration.k8s.io/v1";

/// A group version's place in discovery. The higher comes first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DiscoveryPriority {
    /// The priority among the groups. A group has the highest of its versions'.
    pub group: i64,
    /// The priority among the versions of its group.
    pub version: i64,
}

impl DiscoveryPriority {
    /// The priority of a group version that this server serves itself.
    pub fn of_local(api_version: &str) -> Self {
        let listed = BUILT_IN.iter().find(|entry| entry.0 == api_version);
        listed.map_or(Self { group: 1000, version: 100 }, |&(_, group, version)| Self { group, version })
    }
}

pub(super) fn bootstrap_objects(api: &Api) -> Vec<BootstrapObject> {
    wanted(api).iter().map(|(name, (version, managed))| bootstrap_object(name, version, managed)).collect()
}

/// The local APIServices that should exist, by name, each with its version and its value of [`MANAGED`].
fn wanted(api: &Api) -> BTreeMap<String, (GroupVersion, &'static str)> {
    let (catalog, mut wanted) = (api.catalog(), BTreeMap::new());
    for resource in catalog.served().filter(|it| it.form.api_version != REGISTRATION) {
        let (version, managed) =
            (&resource.form.version, if resource.crd_name().is_some() { ALWAYS } else { AT_START });
        wanted.entry(format!("{}.{}", version.version, version.group)).or_insert_with(|| (version.clone(), managed));
    }
    wanted
}

fn bootstrap_object(name: &str, version: &GroupVersion, managed: &str) -> BootstrapObject {
    let priority = DiscoveryPriority::of_local(&version.to_string());
    let spec = value!({
        "group": &version.group,
        "version": &version.version,
        "groupPriorityMinimum": priority.group,
        "versionPriority": priority.version,
    });
    let object = value!({"metadata": {"name": name, "labels": {MANAGED: managed}}, "spec": spec});
    BootstrapObject { resource: API_SERVICES, object, kept: false }
}

/// Keeps the local APIServices in step with the CRDs. Those of compiled-in versions are written only at the start, as
/// replicas may disagree about them.
pub(super) async fn keep(api: Api) {
    let mut is_start = true;
    loop {
        let snapshot = api.store().snapshot();
        let revision = snapshot.revision();
        if let Err(error) = reconcile(&api, snapshot, is_start).await {
            tracing::warn!(error = ?error.message, "the server's own APIServices cannot be brought up to date yet");
            tokio::time::sleep(RETRY).await;
            continue;
        }
        is_start = false;
        tokio::select! {
            () = changed(&api, Scope::resource(CRDS), revision) => {}
            () = changed(&api, Scope::resource(API_SERVICES), revision) => {}
        }
        let crds = api.store().snapshot().count(&Scope::resource(CRDS), None);
        let gathering = GATHERING_FOR_EACH.saturating_mul(crds.try_into().unwrap_or(u32::MAX));
        tokio::time::sleep(gathering.clamp(GATHERING, LONGEST_GATHERING)).await;
    }
}

async fn reconcile(api: &Api, snapshot: Snapshot, is_start: bool) -> Result<()> {
    let wanted = wanted(api);
    let is_missing = |name: &str, managed| managed == ALWAYS && snapshot.find(API_SERVICES, "", name).is_none();
    let missing = wanted.iter().filter(|(name, (_, managed))| is_missing(name, *managed));
    let missing: Vec<_> = missing.map(|(name, (version, managed))| bootstrap_object(name, version, managed)).collect();
    for some in missing.chunks(AT_ONCE) {
        bootstrap::ensure(api, some).await?;
    }
    let is_ours = |it: &Record| it.label(MANAGED) == Some(ALWAYS) || (is_start && it.label(MANAGED) == Some(AT_START));
    let is_spare = |it: &Record| {
        is_ours(it)
            && !wanted.contains_key(&*it.key().name)
            && !it.is_deleting()
            && ApiServiceOutline::of(it).remote.is_none()
    };
    let spare: Vec<_> = snapshot.scan(&Scope::resource(API_SERVICES), None).filter(is_spare).collect();
    for record in spare {
        let target = Target::new(api.builtin(API_SERVICES), "", &record.key().name);
        let resource_version = Some(record.revision().to_string().into());
        let options = DeleteOptions { resource_version, ..DeleteOptions::default() };
        api.submit(Call::by_server(), &target, WriteVerb::Delete(options)).await?;
    }
    Ok(())
}
