//! A new VirtualCluster: its defaults, what it starts from, and the contents that are stored with it.

use std::sync::Arc;

use roadstead_api::admission::Request;
use roadstead_api::{Result, commit_failure};
use roadstead_model::{FaultReason, Status, Value, schema};
use roadstead_store::guest::{Guest, Image, LayerId};
use roadstead_store::{Key, Payload, Revision, Scope, Txn, stored};

use super::furnish::Furnishing;
use super::invalid;
use crate::import::{self, ImportStage};
use crate::kind::{self, INHERITED, Origin, Spec, VIRTUAL_CLUSTERS};
use crate::lifecycle::{Instance, process_id};
use crate::stored::{ClusterState, Idle, Progress};
use crate::{ClusterKeys, VirtualCluster, VirtualClusters};

const DEFAULT_QUOTA: &str = "1Gi";

/// What a new cluster starts from.
struct Source {
    /// The template or the origin, of which `image` is a capture. An import starts from nothing.
    guest: Option<Arc<Guest>>,
    image: Arc<Image>,
    is_imported: bool,
    /// Whether it was at another release.
    changes_release: bool,
    /// What is known to have been done in `image`.
    progress: Progress,
}

/// Completes a new VirtualCluster, and adds its contents to its transaction.
pub(super) async fn create(
    clusters: &VirtualClusters,
    request: &Request<'_>,
    object: &mut Value,
    txn: &mut Txn,
) -> Result<()> {
    // The verb goes on to refuse a name that is taken.
    let is_taken = request.snapshot.find(VIRTUAL_CLUSTERS, object.namespace(), object.name()).is_some();
    if is_taken && request.call.in_place_of.is_none() {
        return Ok(());
    }
    check_count(clusters, request, object)?;

    let origin = Origin::of(object);
    if let Origin::Member(name) = &origin {
        import::check_member(request, object, name)?;
    }
    let forked = find_origin(clusters, request, object, &origin).await?;
    fill_in_defaults(clusters, object, forked.as_ref())?;
    let spec = Spec::of(object).ok_or_else(|| Status::internal("a valid spec cannot be read"))?;
    let source = match (&forked, &origin) {
        (Some(origin), _) => capture(clusters, origin, &spec, object).await?,
        (None, Origin::Empty) => from_template(clusters, &spec).await?,
        (None, _) => Source::nothing(),
    };
    if spec.quota.is_some_and(|quota| source.image.used_bytes() > quota) {
        let why = format!("must hold the {} bytes that the cluster starts with", source.image.used_bytes());
        return Err(invalid(object, "spec.storageQuota", FaultReason::Invalid, why));
    }

    let keys = ClusterKeys::generate()?;
    let furnishing = Furnishing::of(request, source.image.snapshot(), &origin, &keys)?;
    let furnished = source.image.with(furnishing.records.iter().cloned());
    describe(request, object, &origin, &furnished);
    if request.call.dry_run {
        return Ok(());
    }

    let mut state = ClusterState {
        uid: object.uid().into(),
        creator: request.call.user.clone(),
        keys,
        overlay: None,
        is_imported: source.is_imported,
        is_importing: source.guest.is_none(),
        import_stage: ImportStage::default(),
        progress: source.progress.clone(),
    };
    if furnishing.leaves_work {
        state.progress.idle = None;
    }
    // Every replica must find a cluster, so where there are several, an ephemeral one is stored like any other.
    if object.at("spec.ephemeral").is_true() && !request.api.store().is_shared() {
        let key = Key::new(VIRTUAL_CLUSTERS, object.namespace(), object.name());
        clusters.add_ephemeral(key, &state, furnished, source.changes_release, &spec).await?;
    } else {
        let overlay = store(clusters, object.namespace(), &source, furnishing.records, &spec, txn).await?;
        state.overlay = Some(overlay);
    }
    txn.put(ClusterState::key(object.namespace(), object.name()), state.encode());
    Ok(())
}

fn check_count(clusters: &VirtualClusters, request: &Request<'_>, object: &Value) -> Result<()> {
    let most = clusters.0.settings.max_clusters;
    if request.snapshot.count(&Scope::resource(VIRTUAL_CLUSTERS), None) < most {
        return Ok(());
    }
    let why =
        format!("too many virtual clusters: the server takes {most}; delete one, or raise --max-virtual-clusters");
    Err(request.forbid(object, &why).with_cause(FaultReason::Forbidden.as_str(), "metadata.name", why))
}

/// Checks the caller's right to read the origin, and returns it if it is a virtual cluster.
async fn find_origin(
    clusters: &VirtualClusters,
    request: &Request<'_>,
    object: &Value,
    origin: &Origin,
) -> Result<Option<VirtualCluster>> {
    const FIELD: &str = "spec.from.virtualCluster";
    let (user, namespace) = (&request.call.user, object.namespace());
    let Origin::Fork(name) = origin else { return Ok(None) };
    let forbid = |refusal: Status| match refusal.code {
        403 => {
            let why = format!("a fork needs the right to enter its origin and to read everything in it: {refusal}");
            request.forbid(object, format_args!("{FIELD}: {why}")).with_cause(
                FaultReason::Forbidden.as_str(),
                FIELD,
                why,
            )
        }
        _ => refusal,
    };
    request.api.authorize(user, &VirtualClusters::entry_attributes(namespace, name)).map_err(forbid)?;

    let found =
        VirtualCluster::find(request.committed_snapshot(), namespace, name).map_err(|failure| match failure.code {
            404 => invalid(object, FIELD, FaultReason::NotFound, ""),
            _ => failure,
        })?;
    if found.state().is_importing {
        return Err(invalid(object, FIELD, FaultReason::Invalid, "its import has not finished"));
    }
    clusters.require_everything(user, &found, &["get", "list"]).await.map_err(forbid)?;
    Ok(Some(found))
}

fn fill_in_defaults(clusters: &VirtualClusters, object: &mut Value, origin: Option<&VirtualCluster>) -> Result<()> {
    if let Some(origin) = origin {
        let origin = stored::decode_lean(origin.record())?;
        for path in INHERITED {
            object.set_default(path, origin.at(path));
        }
    }
    object.set_default("spec.emulatedVersion", clusters.default_release().to_string());
    object.set_default("spec.simulatedNodes", 0);
    object.set_default("spec.controllers", "*");
    object.set_default("spec.storageQuota", DEFAULT_QUOTA);
    Ok(())
}

/// One revision of an origin, which shows every write that was acknowledged before.
async fn capture(clusters: &VirtualClusters, origin: &VirtualCluster, spec: &Spec, object: &Value) -> Result<Source> {
    let instance: Arc<Instance> = clusters.open(origin).await?;
    instance.note_use();
    let (image, progress) = instance.capture();
    let changes_release = spec.setup.release != origin.spec.setup.release;
    if changes_release {
        let tried = clusters.try_release(image.clone(), &spec.setup, origin.keys()).await?;
        tried.map_err(|error| invalid(object, "spec.emulatedVersion", FaultReason::Invalid, error.problem()))?;
    }
    Ok(Source {
        guest: Some(instance.guest.clone()),
        image,
        is_imported: origin.state().is_imported,
        changes_release,
        progress: if changes_release { Progress::default() } else { progress },
    })
}

async fn from_template(clusters: &VirtualClusters, spec: &Spec) -> Result<Source> {
    let template = clusters.template(&spec.setup).await?;
    let idle = Idle { last_write: Revision::default(), setup: spec.setup.to_string().into(), until: None };
    Ok(Source {
        guest: Some(template.guest.clone()),
        image: template.image.clone(),
        is_imported: false,
        changes_release: false,
        progress: Progress { established_by: process_id().into(), idle: template.is_idle.then_some(idle) },
    })
}

impl Source {
    fn nothing() -> Self {
        Self {
            guest: None,
            image: Image::empty(),
            is_imported: true,
            changes_release: false,
            progress: Progress::default(),
        }
    }
}

/// Sets the status of a new VirtualCluster.
fn describe(request: &Request<'_>, object: &mut Value, origin: &Origin, contents: &Image) {
    let (is_ready, reason) = match origin {
        Origin::Empty => (true, "Created"),
        Origin::Fork(_) => (true, "Forked"),
        Origin::Member(_) | Origin::Upload => (false, "Importing"),
    };
    kind::set_ready(object, is_ready, reason, "", request.now);
    kind::set_size(object, contents.snapshot(), contents.used_bytes());
    object.set("status.creator", &request.call.user.name);
    schema::canonicalize(&request.target.form().shape, object);
}

/// Adds the layers of a durable cluster to its transaction, and returns its overlay.
async fn store(
    clusters: &VirtualClusters,
    namespace: &str,
    source: &Source,
    furnishings: Vec<(Key, Payload)>,
    spec: &Spec,
    txn: &mut Txn,
) -> Result<LayerId> {
    let guests = &clusters.0.guests;
    let shared = match &source.guest {
        Some(guest) => Some(guests.save(guest, &source.image, spec.setup.release).await.map_err(commit_failure)?),
        None => None,
    };
    let own = guests.stage_image(namespace, shared, furnishings, txn).await.map_err(commit_failure)?;
    Ok(guests.stage_overlay(namespace, Some(own), txn))
}
