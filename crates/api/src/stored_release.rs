//! The release that a store is at, and what it takes to move it to another.

use roadstead_kinds::certificates::{SERVING_SIGNER, bundle_prefix};
use roadstead_kinds::roadstead::SIMULATED_LABEL;
use roadstead_model::schema::{self, Types};
use roadstead_model::{Features, Gate, Release, SettingsError, Value};
use roadstead_store::{Envelope, Expect, Key, Record, Scope, Snapshot, Txn, release_key, stored};

use crate::catalog::{Catalog, Resource};
use crate::crd::CRDS;

const FLAG: &str = "emulated-version";

/// The release of a store that has objects and records none. Any other is recorded as text.
const UNRECORDED: Release = Release::V1_34;

/// How many objects a refusal names.
const MAX_NAMED: usize = 20;

/// Whether the record is a trust bundle that the server publishes, and can publish again.
fn is_own_bundle(record: &Record) -> bool {
    record.key().name.starts_with(bundle_prefix(SERVING_SIGNER).as_str())
}

/// The release that a server is to run at: the one that it was asked for, or else its store's.
pub(crate) fn choose(snapshot: &Snapshot, asked: Option<Release>) -> Result<Release, SettingsError> {
    match (asked, recorded(snapshot)) {
        (Some(asked), _) => Ok(asked),
        (None, StoredRelease::New) => Ok(Release::NEWEST),
        (None, StoredRelease::Known(release)) => Ok(release),
        (None, StoredRelease::Later(release)) => Err(SettingsError::new(FLAG, too_new(&release))),
    }
}

/// The writes that bring a store to the release of `types`, whose resources `catalog` has. There are none if it is there
/// already. A lower release is refused if it would hide or drop anything.
pub(crate) fn switch(snapshot: &Snapshot, catalog: &Catalog, types: Types) -> Result<Txn, SettingsError> {
    let (mut txn, release) = (Txn::new(), types.release());
    match recorded(snapshot) {
        StoredRelease::Known(present) if present == release => return Ok(txn),
        StoredRelease::Known(present) if present > release => {
            let losses = lower(snapshot, catalog, types, &mut txn);
            if !losses.is_empty() {
                return Err(SettingsError::new(FLAG, refusal(present, release, &losses)));
            }
        }
        // Nothing here can tell what that release has stored.
        StoredRelease::Later(present) => return Err(SettingsError::new(FLAG, too_new(&present))),
        StoredRelease::New if release == UNRECORDED => return Ok(txn),
        // Another replica may be about to start the store at 1.34, which it does not record.
        StoredRelease::New => _ = txn.require(Key::new("namespaces", "", "default"), Expect::Absent),
        StoredRelease::Known(_) => {}
    }

    let seen = snapshot.get(&release_key()).map_or(Expect::Absent, |record| Expect::At(record.revision()));
    txn.require(release_key(), seen);
    if release == UNRECORDED {
        // That takes the store back to format 1.
        txn.delete(release_key());
    } else {
        txn.put(release_key(), Envelope { body: release.to_string().as_bytes(), ..Envelope::default() }.encode());
    }
    Ok(txn)
}

/// Logs each resource of Kubernetes that has objects and is not served, as after a start without its gate.
pub(crate) fn warn_of_hidden(snapshot: &Snapshot, catalog: &Catalog) {
    for (name, count) in snapshot.resources().filter(|(_, count)| *count > 0) {
        let Some(resource) = catalog.stored_as(name).filter(|it| is_newer(it, Release::OLDEST)) else { continue };
        let is_users = |record: Record| !is_own_bundle(&record);
        if catalog.versions_of(resource).next().is_none() && snapshot.scan(&Scope::resource(name), None).any(is_users) {
            tracing::warn!("{count} {name} are stored but not served: see --feature-gates and --runtime-config");
        }
    }
}

/// Whether a store is at this release.
pub(crate) fn is_at(snapshot: &Snapshot, release: Release) -> bool {
    matches!(recorded(snapshot), StoredRelease::Known(present) if present == release)
}

enum StoredRelease {
    /// No server has run on the store.
    New,
    Known(Release),
    /// A later Roadstead has raised it to a release that this one lacks.
    Later(String),
}

fn recorded(snapshot: &Snapshot) -> StoredRelease {
    match snapshot.get(&release_key()) {
        Some(record) => {
            let text = String::from_utf8_lossy(record.body());
            text.parse().map_or_else(|_| StoredRelease::Later(text.into_owned()), StoredRelease::Known)
        }
        None if snapshot.count(&Scope::resource("namespaces"), None) == 0 => StoredRelease::New,
        None => StoredRelease::Known(UNRECORDED),
    }
}

fn too_new(present: &str) -> String {
    format!("the store is at Kubernetes {present:?}, and this Roadstead ends at {}", Release::NEWEST)
}

/// Describes each object that a lower release would hide or drop a field of. An object whose only such fields are empty, or
/// the server's own reports, is written again without them, in `txn`.
fn lower(snapshot: &Snapshot, catalog: &Catalog, types: Types, txn: &mut Txn) -> Vec<String> {
    let mut losses = Vec::new();
    let resources = snapshot.resources().filter_map(|(name, _)| catalog.stored_as(name));
    for resource in resources.filter(|resource| resource.form.is_builtin()) {
        let is_hidden = is_newer(resource, types.release()) && catalog.versions_of(resource).next().is_none();
        for record in snapshot.scan(&Scope::resource(&resource.stored_as), None) {
            let loss = match is_hidden {
                true if is_own_bundle(&record) => None,
                true => Some("would be hidden".to_owned()),
                false if types == types.widened() => None,
                false => lost_fields(resource, &record, types, txn),
            };
            losses.extend(loss.map(|loss| format!("{} {loss}", name_of(&record))));
        }
    }
    losses
}

fn is_newer(resource: &Resource, release: Release) -> bool {
    let facts = schema::resources().iter().find(|facts| resource.name.is(facts.group, facts.plural));
    facts.is_some_and(|facts| facts.since > Some(release))
}

fn lost_fields(resource: &Resource, record: &Record, types: Types, txn: &mut Txn) -> Option<String> {
    let form = &resource.form;
    let shape = types.widened().of_kind(&form.version.group, &form.version.version, &form.kind)?;
    // A kind that the release has only in a beta version is stored with all its fields.
    types.of_kind(&form.version.group, &form.version.version, &form.kind)?;

    // A field whose gate is off is kept in an object that has it, so only those that the release lacks count.
    let all_gates = Gate::all().fold(Features::of(types.release()), |features, gate| features.with(gate, true));
    let stored: Value = stored::decode(record).ok()?;
    let mut lowered = stored.clone();
    let mut lost = schema::drop_disabled(&shape, &mut lowered, None, all_gates);
    // The server itself reports on these, and would write again what a user had removed.
    if resource.stored_as == CRDS || (resource.stored_as == "nodes" && record.label(SIMULATED_LABEL).is_some()) {
        lost.retain(|path| !path.starts_with("status."));
    }
    if !lost.is_empty() {
        return Some(format!("would lose {}", lost.join(", ")));
    }
    if lowered != stored {
        txn.put(record.key().clone(), form.encode(&lowered));
    }
    None
}

fn name_of(record: &Record) -> String {
    let Key { resource, namespace, name } = record.key();
    if namespace.is_empty() { format!("{resource}/{name}") } else { format!("{resource}/{name} in {namespace}") }
}

fn refusal(present: Release, wanted: Release, losses: &[String]) -> String {
    let mut named = losses[..losses.len().min(MAX_NAMED)].join("; ");
    if losses.len() > MAX_NAMED {
        named += &format!("; and {} more", losses.len() - MAX_NAMED);
    }
    format!("the store cannot go from {present} down to {wanted}: {named}. Start at {present}, and remove those first")
}
