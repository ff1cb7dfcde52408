//! Protects stored objects from changes to conversion: a change to a Conversion or its CRD is tried on the objects
//! before it is stored.

use std::sync::Arc;

use roadstead_kinds::roadstead::conversion::{self, ALLOW_LOSS, Stored};
use roadstead_model::{Fault, FaultReason, Report, Status, Value};
use roadstead_store::{Expect, Key, Record, Revision, Scope, Txn, stored};

use crate::admission::{Operation, Request};
use crate::crd::{CONVERSIONS, CRDS, CrdConverter, ServedCrd, unpack};
use crate::{Pending, Resource, Result, Target, WriteHook};

/// How many passes are made over the stored objects. Those that are written during one pass are tried in the next,
/// which is shorter.
const PASSES: usize = 3;

/// Refuses the write of a Conversion or a CRD that would lose fields of stored objects.
pub(super) struct ConversionGuard;

impl WriteHook for ConversionGuard {
    fn applies(&self, target: &Target) -> bool {
        [CONVERSIONS, CRDS].contains(&target.resource.stored_as.as_str()) && target.subresource.is_none()
    }

    fn after_validation<'a>(
        &'a self,
        request: &'a Request<'a>,
        object: &'a mut Value,
        txn: &'a mut Txn,
    ) -> Pending<'a> {
        let is_conversion = request.target.resource.stored_as == CONVERSIONS;
        match request.operation {
            Operation::Delete if is_conversion => Some(Box::pin(delete_conversion(request, txn))),
            Operation::Delete => None,
            _ if request.old.is_some_and(|old| old["spec"] == object["spec"]) => None,
            _ if is_conversion => Some(Box::pin(write_conversion(request, object, txn))),
            _ => Some(Box::pin(write_crd(request, object, txn))),
        }
    }
}

async fn write_conversion(request: &Request<'_>, conversion: &Value, txn: &mut Txn) -> Result<()> {
    let Some(crd) = partner(request, CRDS, conversion.name(), txn)? else {
        request.call.warn("no CustomResourceDefinition has this name yet, so the rules were not checked against one");
        return Ok(());
    };
    let (rules, faults) = compile(&crd, conversion);
    if !faults.is_empty() {
        return Err(invalid(request, conversion, &faults));
    }
    if has_webhook(&crd) {
        request.call.warn("the definition has a conversion webhook, which takes precedence");
        return Ok(());
    }
    let Some(objects) = StoredObjects::of(request, conversion.name()) else { return Ok(()) };
    let previous = objects.rules().filter(|_| !allows_loss(conversion));
    let objection = objects.first_objection(|stored| {
        rules.first_failure(stored).or_else(|| Some(with_advice(rules.first_loss(stored, previous?, stored)?)))
    });
    refuse_spec(request, conversion, objection.await?)
}

async fn delete_conversion(request: &Request<'_>, txn: &mut Txn) -> Result<()> {
    let name = &request.target.name;
    let crd = partner(request, CRDS, name, txn)?.filter(|_| !request.old.is_some_and(allows_loss));
    let (Some(crd), Some(objects)) = (crd, StoredObjects::of(request, name)) else { return Ok(()) };
    let Some(previous) = objects.rules() else { return Ok(()) };
    let by_name = compile(&crd, &Value::Null).0;
    let objection = objects.first_objection(|stored| {
        let bare = Stored { object: stored.object.clone(), kept: Value::Null };
        by_name.first_loss(&bare, previous, stored).map(with_advice)
    });
    let conflict =
        |why| Status::conflict(&request.target.resource.name, name, format_args!("it is still needed: {why}"));
    match objection.await? {
        Some(why) => Err(conflict(why)),
        None => Ok(()),
    }
}

/// Checks the write of a CRD that has a Conversion. Its schema may drop fields as in Kubernetes; only a change that
/// breaks one of the Conversion's rules is looked into.
async fn write_crd(request: &Request<'_>, crd: &Value, txn: &mut Txn) -> Result<()> {
    let Some(conversion) = partner(request, CONVERSIONS, crd.name(), txn)? else { return Ok(()) };
    if has_webhook(crd) {
        request
            .call
            .warn("the webhook takes precedence over the Conversion, and is not shown the fields kept for that");
        return Ok(());
    }
    let (rules, faults) = compile(crd, &conversion);
    if faults.is_empty() {
        return Ok(());
    }
    let misfit = format!("its Conversion does not fit: {}", Fault::join(&faults));
    if let Some(objects) = StoredObjects::of(request, crd.name()).filter(|_| !allows_loss(&conversion))
        && let Some(previous) = objects.rules()
    {
        let objection = objects.first_objection(|stored| rules.first_loss(stored, previous, stored).map(with_advice));
        refuse_spec(request, crd, objection.await?.map(|why| format!("{misfit}; and {why}")))?;
    }
    request.call.warn(format!("{misfit}; such rules are left out"));
    Ok(())
}

/// Reads a Conversion's CRD or a CRD's Conversion, and makes the write conditional on it being unchanged.
fn partner(request: &Request<'_>, resource: &str, name: &str, txn: &mut Txn) -> Result<Option<Value>> {
    let record = request.snapshot.find(resource, "", name);
    txn.require(Key::new(resource, "", name), record.map_or(Expect::Absent, |it| Expect::At(it.revision())));
    record.map(stored::decode).transpose()
}

fn compile(crd: &Value, conversion: &Value) -> (conversion::Converter, Vec<Fault>) {
    let report = Report::default();
    (conversion::Converter::new(crd, conversion, &report), report.take_faults())
}

fn has_webhook(crd: &Value) -> bool {
    crd.at("spec.conversion.strategy") == "Webhook"
}

fn allows_loss(conversion: &Value) -> bool {
    conversion.annotation(ALLOW_LOSS) == Some("true")
}

fn with_advice(loss: String) -> String {
    format!("{loss} (to accept that, annotate the Conversion with {ALLOW_LOSS}=true)")
}

fn refuse_spec(request: &Request<'_>, object: &Value, objection: Option<String>) -> Result<()> {
    let Some(why) = objection else { return Ok(()) };
    Err(invalid(request, object, &[Fault::new(FaultReason::Forbidden, "spec", why)]))
}

fn invalid(request: &Request<'_>, object: &Value, faults: &[Fault]) -> Status {
    Status::invalid(&request.target.form().group_kind(), object.name(), faults)
}

/// The stored objects of a CRD.
struct StoredObjects<'a> {
    request: &'a Request<'a>,
    resource: Arc<Resource>,
    crd: Arc<ServedCrd>,
}

impl<'a> StoredObjects<'a> {
    /// `None` if the CRD is not served, or its objects are about to go.
    fn of(request: &'a Request<'a>, name: &str) -> Option<Self> {
        let resource = request.api.catalog().stored_as(name)?.clone();
        let crd = resource.custom.as_ref()?.crd.clone();
        (!crd.record.is_deleting()).then_some(Self { request, resource, crd })
    }

    /// The rules that convert the objects now, if the CRD has a Conversion.
    fn rules(&self) -> Option<&conversion::Converter> {
        let CrdConverter::Declarative(declared) = &self.crd.epoch.converter else { return None };
        Some(declared.rules(&self.crd))
    }

    async fn first_objection(&self, objects_to: impl Fn(&Stored) -> Option<String>) -> Result<Option<String>> {
        let (scope, mut tried) = (Scope::resource(&self.resource.stored_as), Revision::default());
        for _ in 0..PASSES {
            let snapshot = self.request.api.snapshot();
            for record in snapshot.scan(&scope, None).filter(move |record| record.revision() > tried) {
                if let Some(why) = objects_to(&unpack(&self.crd, &record)?) {
                    return Ok(Some(self.explain(&record, &why)));
                }
                tokio::task::consume_budget().await;
            }
            tried = snapshot.revision();
        }
        Ok(None)
    }

    /// The message for an object that fails the check. `why` may quote the object, so only a caller who may get it is
    /// told.
    fn explain(&self, record: &Record, why: &str) -> String {
        let (key, kind) = (record.key(), &self.crd.kind);
        let target = Target::new(self.resource.clone(), &key.namespace, &key.name);
        if !self.request.api.allows(&self.request.call.user, &target.attributes("get")) {
            return format!("a stored {kind} stands in the way; details need the right to get it");
        }
        let slash = if key.namespace.is_empty() { "" } else { "/" };
        format!("the {kind} {}{slash}{} {why}", key.namespace, key.name)
    }
}
