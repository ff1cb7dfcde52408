//! The create or the update by which one object gets an earlier state.

use std::sync::Arc;

use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Catalog, Object, Resource, Result, Target};
use roadstead_kinds::roadstead::APPLY_SET_LABEL;
use roadstead_model::{Status, Value};
use roadstead_store::{Key, Record};

use super::{Undo, adapt};
use crate::CLAIMS;
use crate::recreation::{self, EarlierManagers, services};

/// Whether the same write may succeed later: it lost a race, or something that it needs is down or full.
pub(super) fn may_pass(failure: &Status) -> bool {
    matches!(failure.code, 409 | 429 | 500..)
}

/// An earlier state on its way back, in one version.
struct Draft {
    resource: Arc<Resource>,
    /// The state as it was.
    earlier: Value,
    /// The object that it is to replace, or null.
    live: Value,
    /// What is to be written.
    object: Value,
}

impl Undo<'_> {
    /// Writes a state in place of `live` if that has not changed, or creates it if there is none.
    pub(super) async fn put_back(&self, state: &Record, live: Option<&Record>) -> Result<()> {
        let mut live = live.cloned();
        for resource in versions_for(&self.api.catalog(), state, live.as_ref())? {
            let draft = self.draft(resource, state, live.as_ref()).await?;
            if draft.object != draft.live
                && let Object::Stored(written) = self.write(state.key(), draft).await?
            {
                live = Some(written);
            }
        }
        Ok(())
    }

    /// Whether the live object already is what would be written.
    pub(super) async fn is_back(&self, state: &Record, live: &Record) -> Result<bool> {
        for resource in versions_for(&self.api.catalog(), state, Some(live))? {
            let draft = self.draft(resource, state, Some(live)).await?;
            if draft.object != draft.live {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn draft(&self, resource: Arc<Resource>, state: &Record, live: Option<&Record>) -> Result<Draft> {
        let earlier = resource.read(state).await?;
        let mut object = earlier.clone();

        let Some(live) = live else {
            recreation::prepare(state.key(), &mut object, &self.api.catalog(), &self.api.snapshot())?;
            // Its set may have pruned it, and would do so again.
            if state.key() == self.target && state.label(APPLY_SET_LABEL).is_some() {
                object.entry("metadata.labels").make_object().remove(APPLY_SET_LABEL);
            }
            return Ok(Draft { resource, earlier, live: Value::Null, object });
        };
        let live = resource.read(live).await?;
        recreation::find_owners(state.key(), &mut object, &self.api.catalog(), &self.api.snapshot());
        adapt::for_update(&resource.stored_as, &mut object, &live);
        Ok(Draft { resource, earlier, live, object })
    }

    async fn write(&self, key: &Key, Draft { resource, earlier, live, mut object }: Draft) -> Result<Object> {
        if key.resource == CLAIMS && live.is_null() {
            self.prepare_volume(&earlier).await?;
        }
        let hook = Arc::new(EarlierManagers(adapt::managers(&earlier, &live)));
        let target = Target::new(resource, &key.namespace, live.name());
        let verb = if live.is_null() { WriteVerb::Create } else { WriteVerb::Update };

        loop {
            let mut call = self.sponsor.call();
            call.hook = Some(hook.clone());
            match self.api.submit(call, &target, verb(object.clone())).await {
                Err(refusal) if services::give_up_refused(&mut object, &refusal) => {}
                outcome => return outcome.map(|answer| answer.object),
            }
        }
    }
}

/// The versions through which to write a state, in order. The one in which it was stored is enough, unless a Conversion
/// keeps fields out of that version's sight. Those can only be written through the others.
fn versions_for(catalog: &Catalog, state: &Record, live: Option<&Record>) -> Result<Vec<Arc<Resource>>> {
    let gone = |why: &str| Status::new(404, "NotFound", why);
    let no_kind = || gone("its kind is no longer served; bring its CustomResourceDefinition back first");

    let storage = catalog.stored_as(&state.key().resource).ok_or_else(no_kind)?;
    if storage.crd_name().is_some() && catalog.of_kind(state.version(), &storage.form.kind).is_none() {
        return Err(gone(&format!("it was stored as {}, which its definition no longer has", state.version())));
    }

    let mut served: Vec<_> = catalog.versions_of(storage).cloned().collect();
    served.sort_by_key(|resource| resource.form.api_version == state.version());
    let last = served.len().checked_sub(1).ok_or_else(no_kind)?;
    let hides_fields = live.into_iter().chain([state]).any(|record| !record.hidden().is_empty());
    Ok(served.split_off(if hides_fields { 0 } else { last }))
}
