//! The records that `kubectl apply` of some objects would leave on the hub.
//!
//! The objects go through the real verbs, as the caller, on a handle that stages its writes and commits none.

use std::collections::BTreeMap;

use roadstead_api::{
    Answer, Api, Call, DeleteOptions, FieldValidation, Object, Patch, Result, Target, client_side_handover,
};
use roadstead_model::{GroupVersion, Status, Value, value};
use roadstead_store::{Record, Snapshot};

use crate::hub::HubView;
use crate::kind::NAMESPACES;

const KUBECTL: &str = "kubectl";

/// How much the objects may take once they are applied, as in a change set.
const MAX_STAGED_BYTES: usize = 128 << 20;

/// What a plan's writes would leave.
pub(super) struct Rehearsed {
    /// The hub's store after them.
    pub snapshot: Snapshot,
    /// The applied objects as they would be.
    pub applied: Vec<Record>,
    /// The deleted objects as they are.
    pub deleted: Vec<Record>,
}

pub(super) async fn rehearse(
    hub: &HubView,
    caller: &Call,
    spec: &mut Value,
    notes: &mut Vec<String>,
) -> Result<Rehearsed> {
    let mut objects = std::mem::take(spec.take("objects").make_array());
    let namespace = spec["namespace"].str();
    let manager = Some(spec["fieldManager"].str()).filter(|name| !name.is_empty()).unwrap_or(KUBECTL);
    let mut call = Call::new(caller.user.clone(), manager);
    call.dry_run = true;
    call.field_validation = FieldValidation::Strict;
    let rehearsal = Rehearsal { api: hub.api.stage().await?, call };

    // An object needs its namespace, wherever in the files that is.
    objects.sort_by_key(|object| object["kind"] != "Namespace");

    let definitions: Vec<_> = objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition").collect();
    let (mut records, mut bytes) = (BTreeMap::new(), 0);
    for object in &objects {
        let api_version = object["apiVersion"].str();
        let kind = object["kind"].str();
        let Some(resource) = hub.catalog.of_kind(api_version, kind).filter(|it| it.served && it.allows("watch")) else {
            if !definitions.iter().any(|crd| defines(crd, object)) {
                return Err(Status::bad_request(format_args!("the hub stores no kind {kind:?} in {api_version:?}")));
            }
            notes.push(format!("the {kind} {:?} is left out until its definition is on the hub", object.name()));
            continue;
        };
        let namespace = [object.namespace(), namespace].into_iter().find(|it| !it.is_empty());
        let namespace = namespace.filter(|_| resource.namespaced);
        let target = Target::new(resource.clone(), namespace.unwrap_or(""), object.name());

        let mut object = object.clone();
        object.set("metadata.namespace", namespace);
        let record = rehearsal.apply(&target, object).await?;
        bytes += record.body().len();
        if bytes > MAX_STAGED_BYTES {
            return Err(Status::too_large(format_args!("the objects of a plan may have {MAX_STAGED_BYTES} bytes")));
        }
        records.insert(record.key().clone(), record);
    }
    let records: Vec<_> = records.into_values().collect();

    let mut deleted = Vec::new();
    for reference in spec["deleted"].items() {
        let (api_version, kind) = (reference["apiVersion"].str(), reference["kind"].str());
        let Some(resource) = hub.catalog.of_kind(api_version, kind) else {
            notes.push(format!("the hub stores no kind {kind:?} in {api_version:?}"));
            continue;
        };
        let namespace = [reference["namespace"].str(), namespace].into_iter().find(|it| !it.is_empty());
        let namespace = namespace.filter(|_| resource.namespaced).unwrap_or("");
        let target = Target::new(resource.clone(), namespace, reference["name"].str());
        match rehearsal.delete(&target).await? {
            Some(record) => deleted.push(record),
            None => notes.push(format!("{}: the hub has no such object to delete", target.key())),
        }
    }

    // The orders to remove copies are no objects, so only the staged store has them.
    let snapshot =
        if deleted.is_empty() { hub.snapshot.with(records.iter().cloned()) } else { rehearsal.api.snapshot() };
    Ok(Rehearsed { snapshot, applied: records, deleted })
}

/// Whether `crd` is the CustomResourceDefinition of the object's kind.
fn defines(crd: &Value, object: &Value) -> bool {
    let group = GroupVersion::parse(object["apiVersion"].str()).unwrap_or_default().group;
    *crd.at("spec.names.kind") == object["kind"] && *crd.at("spec.group") == group.as_str()
}

struct Rehearsal {
    api: Api,
    call: Call,
}

impl Rehearsal {
    async fn apply(&self, target: &Target, object: Value) -> Result<Record> {
        // Before the look at the store, or the refusal would tell whether the object exists.
        self.api.authorize(&self.call.user, &target.attributes("get"))?;
        let answer = match self.api.snapshot().get(&target.key()) {
            Some(live) => self.change(target, &live, object).await?,
            None => self.create(target, object).await?,
        };
        match answer.object {
            Object::Stored(record) => Ok(record),
            Object::Made(object) => Err(Status::bad_request(format_args!("{:?} would not be stored", object.name()))),
        }
    }

    /// Returns the object as it was, if there is one.
    async fn delete(&self, target: &Target) -> Result<Option<Record>> {
        self.api.authorize(&self.call.user, &target.attributes("get"))?;
        self.api.authorize(&self.call.user, &target.attributes("delete"))?;
        let Some(live) = self.api.snapshot().get(&target.key()) else { return Ok(None) };
        self.api.delete(&self.call, target, &DeleteOptions::default()).await?;
        Ok(Some(live))
    }

    async fn create(&self, target: &Target, object: Value) -> Result<Answer> {
        let collection = Target { name: Default::default(), ..target.clone() };
        self.api.authorize(&self.call.user, &collection.attributes("create"))?;
        let answer = self.api.create(&self.call, &collection, object.into()).await?;
        if target.resource.stored_as == NAMESPACES {
            self.add_default_account(&target.name).await?;
        }
        Ok(answer)
    }

    /// Pods need the account that a controller gives each new namespace, and no controller sees a staged one.
    async fn add_default_account(&self, namespace: &str) -> Result<()> {
        let accounts = Target::new(self.api.builtin("serviceaccounts"), namespace, "");
        let account = value!({"metadata": {"name": "default"}});
        let mut txn = Default::default();
        self.api.stage_unadmitted(&Call::by_server(), &accounts, &self.api.snapshot(), account, &mut txn)?;
        self.api.commit_bookkeeping(txn).await
    }

    async fn change(&self, target: &Target, live: &Record, object: Value) -> Result<Answer> {
        self.api.authorize(&self.call.user, &target.attributes("patch"))?;
        if let Some(handover) = client_side_handover(&self.call, target, live).await? {
            self.api.patch(&self.call, target, Patch::Merge, handover.into()).await?;
        }
        let applied = self.api.patch(&self.call, target, Patch::Apply { force: true }, object.into()).await;
        // Kubernetes answers an apply that does not fit the schema with a 500, which would read as the plan's own
        // failure.
        applied.map_err(|error| match error.message.starts_with("failed to create typed patch") {
            true => Status::bad_request(&error.message),
            false => error,
        })
    }
}
