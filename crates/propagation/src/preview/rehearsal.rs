//! The records that `kubectl apply` of some objects would leave on the hub.

use roadstead_api::authz::Attributes;
use roadstead_api::{Call, FieldValidation, Object, Resource, Result, Target};
use roadstead_kinds::Context;
use roadstead_model::ownership::{Unconvertible, Versions, Writer};
use roadstead_model::schema::Shape;
use roadstead_model::time::Timestamp;
use roadstead_model::{Cursor, GroupVersion, Report, Status, Value};
use roadstead_store::{Record, Revision};

use crate::hub::Hub;
use crate::kind::NAMESPACES;
use crate::policy::Policy;
use crate::render::defaulted;

const KUBECTL: &str = "kubectl";

pub(super) async fn rehearse(
    hub: &Hub,
    caller: &Call,
    objects: Vec<Value>,
    namespace: &str,
    notes: &mut Vec<String>,
) -> Result<Vec<Record>> {
    let mut call = Call::new(caller.user.clone(), KUBECTL);
    (call.dry_run, call.field_validation) = (true, FieldValidation::Strict);
    let of_kind = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);
    let new_namespaces: Vec<_> =
        of_kind("Namespace").map(Value::name).filter(|it| hub.snapshot.find(NAMESPACES, "", it).is_none()).collect();

    let mut records = Vec::new();
    for object in &objects {
        let (api_version, kind) = (object["apiVersion"].str(), object["kind"].str());
        let Some(resource) = hub.catalog.of_kind(api_version, kind).filter(|it| it.served && it.allows("watch")) else {
            let group = GroupVersion::parse(api_version).unwrap_or_default().group;
            let defines = |it: &Value| *it.at("spec.names.kind") == kind && *it.at("spec.group") == group.as_str();
            if !of_kind("CustomResourceDefinition").any(defines) {
                return Err(Status::bad_request(format_args!("the hub stores no kind {kind:?} in {api_version:?}")));
            }
            notes.push(format!("the {kind} {:?} is left out until its definition is on the hub", object.name()));
            continue;
        };
        let namespace =
            [object.namespace(), namespace].into_iter().find(|it| !it.is_empty()).filter(|_| resource.namespaced);
        let (target, mut object) =
            (Target::new(resource.clone(), namespace.unwrap_or(""), object.name()), object.clone());
        object.set("metadata.namespace", namespace);
        // Before the look at the store, or the refusal would tell whether the object exists.
        hub.api.authorize(&call.user, &Attributes::of("get", &target))?;
        let rehearsal = Rehearsal { hub, call: &call, target: &target };
        records.push(match hub.snapshot.get(&target.key()) {
            Some(live) => rehearsal.change(&live, object).await?,
            None => rehearsal.create(object, new_namespaces.contains(&target.namespace.as_str())).await?,
        });
    }
    Ok(records)
}

struct Rehearsal<'a> {
    hub: &'a Hub,
    call: &'a Call,
    target: &'a Target,
}

/// Managers that wrote in another version are of no account in a rehearsal.
struct OneVersion;

impl Versions for OneVersion {
    fn convert(&self, _: &Value, _: &str, _: &str) -> Result<(Value, Shape), Unconvertible> {
        Err(Unconvertible::Gone)
    }
}

fn writer(resource: &Resource) -> Writer<'_> {
    let (api_version, shape) = (&resource.form.api_version, &resource.form.shape);
    Writer {
        manager: KUBECTL,
        api_version,
        subresource: "",
        shape,
        now: Timestamp::now(),
        unowned: &["status"],
        versions: &OneVersion,
    }
}

fn stored(object: Object) -> Result<Record> {
    match object {
        Object::Stored(record) => Ok(record),
        Object::Made(object) => Err(Status::bad_request(format_args!("{:?} would not be stored", object.name()))),
    }
}

impl Rehearsal<'_> {
    async fn create(&self, object: Value, is_namespace_new: bool) -> Result<Record> {
        let (api, collection) = (&self.hub.api, Target { name: Default::default(), ..self.target.clone() });
        api.authorize(&self.call.user, &Attributes::of("create", &collection))?;
        if is_namespace_new {
            return self.imagine(&object).await;
        }
        stored(api.create(self.call, &collection, object.into()).await?.object)
    }

    /// A dry run needs its namespace, so an object in one that is new is only completed, without admission.
    async fn imagine(&self, object: &Value) -> Result<Record> {
        let (resource, key, now) = (&self.target.resource, self.target.key(), Timestamp::now());
        let mut object =
            defaulted(resource, object).map_err(|why| Status::bad_request(format_args!("{key}: {why}")))?;
        writer(resource).record_update(None, &mut object);
        object.set("metadata.uid", key.to_string());
        object.set("metadata.creationTimestamp", now);
        let (user, version) = (&*self.call.user, &resource.form.version);
        let context = Context { now, user, version, allow_privileged: true, came_unlabelled: false };
        resource.form.strategy.prepare_create(&mut object, &context);
        let record = Record::new(key, Revision::default(), resource.encode(&object).await?);

        let report = Report::default();
        if Policy::of(&record).is_some() {
            resource.form.strategy.validate(Cursor::new(&object, &report), None, &context);
        }
        let faults = report.take_faults();
        if faults.is_empty() {
            Ok(record)
        } else {
            Err(Status::invalid(&resource.form.group_kind(), object.name(), &faults))
        }
    }

    async fn change(&self, live: &Record, object: Value) -> Result<Record> {
        let (api, resource) = (&self.hub.api, &self.target.resource);
        api.authorize(&self.call.user, &Attributes::of("patch", self.target))?;
        let mut live = resource.read(live).await?;
        // A field that the file no longer has is removed, whichever way kubectl applied it.
        for entry in
            live.each_mut("metadata.managedFields").iter_mut().filter(|it| it["manager"] == "kubectl-client-side-apply")
        {
            entry.set("manager", KUBECTL);
            entry.set("operation", "Apply");
        }
        let applied = writer(resource).apply(Some(&live), object, true);
        let mut applied = applied.map_err(|error| Status::bad_request(&error.message))?;
        loop {
            // Its status may be written at any moment.
            let present = api.latest().await?.get(&self.target.key()).map(|record| record.revision());
            applied.set("metadata.resourceVersion", present.map(|revision| revision.to_string()));
            match api.update(self.call, self.target, applied.clone().into()).await {
                Err(error)
                    if error.is_conflict()
                        && api.store().snapshot().get(&self.target.key()).map(|it| it.revision()) != present => {}
                outcome => return stored(outcome?.object),
            }
        }
    }
}
