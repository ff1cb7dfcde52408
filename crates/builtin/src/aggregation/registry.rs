//! From the stored APIServices to the list of aggregated API servers, and the tasks that look after them.

use std::collections::HashMap;
use std::sync::Arc;

use roadstead_api::Api;
use roadstead_kinds::roadstead::propagation::is_members_only;
use roadstead_model::{GroupVersion, Str, Value};
use roadstead_store::{Record, Revision, Scope, stored};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    API_SERVICES, AggregatedApi, Availability, DiscoveryPriority, OpenApi, ServerLink, aggregator, all, changed, check,
};

/// The [digest](Record::digest) of an APIService.
pub(super) struct ApiServiceOutline {
    /// The `spec`, if it names a Service that this server is to call.
    pub remote: Option<Value>,
    /// Whether its status already says that this server serves it.
    says_local: bool,
}

impl ApiServiceOutline {
    pub fn of(record: &Record) -> &Self {
        record.digest(|record| {
            let mut object = stored::decode(record).unwrap_or_default();
            let is_remote = object.has("spec.service") && !is_members_only(API_SERVICES, &object);
            Self {
                says_local: object.condition("Available").is_some_and(|it| it["reason"] == "Local"),
                remote: is_remote.then(|| object.take("spec")),
            }
        })
    }
}

/// What looks after one APIService, for as long as its `spec` stays the same.
struct Checker {
    remote: Option<Value>,
    link: Option<Arc<ServerLink>>,
    _running: DropGuard,
}

/// The checker of each APIService, by its uid.
type Checkers = HashMap<Str, Checker>;

/// Starts following the APIServices. Those that are stored now have their routes when this returns.
pub(super) fn start(api: &Api) {
    let (own, mut tasks) = (api.clone(), Checkers::new());
    let mut revision = follow(api, &mut tasks);
    api.spawn(async move {
        loop {
            changed(&own, Scope::resource(API_SERVICES), revision).await;
            revision = follow(&own, &mut tasks);
        }
    });
}

fn follow(api: &Api, tasks: &mut Checkers) -> Revision {
    let (snapshot, mut earlier) = (api.store().snapshot(), std::mem::take(tasks));
    for record in snapshot.scan(&Scope::resource(API_SERVICES), None) {
        let outline = ApiServiceOutline::of(&record);
        // In an import, an APIService stays as its origin had it, and serves nothing.
        let is_checked = if outline.remote.is_some() { !api.outbound().is_imported() } else { !outline.says_local };
        if is_checked {
            let kept = earlier.remove_entry(record.uid()).filter(|(_, task)| task.remote == outline.remote);
            tasks.extend([kept.unwrap_or_else(|| (record.uid().into(), begin(api, &record)))]);
        }
    }
    let is_wanted =
        |it: &&AggregatedApi| tasks.values().flat_map(|task| &task.link).any(|link| Arc::ptr_eq(link, &it.link));
    if !all(api).iter().all(|aggregated_api| is_wanted(&aggregated_api)) {
        aggregator(api).servers.rcu(|all| all.iter().filter(is_wanted).cloned().collect::<Vec<_>>());
    }
    snapshot.revision()
}

fn begin(api: &Api, record: &Record) -> Checker {
    let (remote, name) = (ApiServiceOutline::of(record).remote.clone(), record.key().name.clone());
    let aggregated_api = remote.as_ref().map_or(Err(Availability::Local), |spec| register(api, spec));
    let (link, stop, own) =
        (aggregated_api.as_ref().ok().map(|it| it.link.clone()), CancellationToken::new(), api.clone());
    let work = stop.clone().run_until_cancelled_owned(async move {
        match aggregated_api {
            Ok(aggregated_api) => check::repeat(&own, &name, aggregated_api).await,
            Err(availability) => check::declare(&own, &name, &availability).await,
        }
    });
    api.spawn(async { _ = work.await });
    Checker { remote, link, _running: stop.drop_guard() }
}

/// Lists an aggregated API server in place of any earlier one of its version, unless the server has that version compiled in.
fn register(api: &Api, spec: &Value) -> Result<AggregatedApi, Availability> {
    let version = GroupVersion::new(spec["group"].str(), spec["version"].str());
    if version.group.is_empty() || api.compiled_catalog().served().any(|it| it.form.version == version) {
        let message = format!("{version} is built in, and is served here for as long as --runtime-config leaves it on");
        return Err(Availability::Failed("BuiltIn", message));
    }
    let aggregated_api = AggregatedApi {
        version,
        priority: DiscoveryPriority {
            group: spec["groupPriorityMinimum"].int(),
            version: spec["versionPriority"].int(),
        },
        availability: Availability::Unchecked,
        resources: None,
        openapi: OpenApi::default(),
        link: Arc::new(ServerLink::new(spec)),
    };
    aggregator(api).servers.rcu(|all| {
        let mut all: Vec<_> =
            all.iter().filter(|it| it.version != aggregated_api.version).chain([&aggregated_api]).cloned().collect();
        all.sort_by(|a, b| a.version.group.cmp(&b.version.group));
        all
    });
    Ok(aggregated_api)
}

/// Makes new findings known, unless the aggregated API server has been replaced or removed since.
pub(super) fn publish(api: &Api, found: &AggregatedApi) {
    let is_outdated = |old: &AggregatedApi| {
        Arc::ptr_eq(&old.link, &found.link)
            && (old.availability != found.availability
                || old.resources != found.resources
                || old.openapi != found.openapi)
    };
    if all(api).iter().any(is_outdated) {
        aggregator(api)
            .servers
            .rcu(|all| all.iter().map(|it| if is_outdated(it) { found } else { it }).cloned().collect::<Vec<_>>());
    }
}
