//! Changes to a quota's status. Each is worked out from the quota as the commit finds it, so that charges and recounts
//! build on one another instead of conflicting.

use futures_util::future::BoxFuture;
use roadstead_api::in_process::CustomUpdate;
use roadstead_api::{Answer, Api, Attempt, Call, Object, Resource, Result, Target};
use roadstead_model::ownership::{Unconvertible, Versions, Writer};
use roadstead_model::schema::Shape;
use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Value};
use roadstead_store::{Key, Payload, Record, Txn, stored};

use super::QUOTAS;

/// The stored quota with the status that `status_of` gives it, unless that declines.
pub(crate) fn amend(
    quotas: &Resource,
    record: &Record,
    manager: &str,
    now: Timestamp,
    status_of: impl FnOnce(&Value) -> Option<Value>,
) -> Option<Payload> {
    let (form, mut old) = (&quotas.form, stored::decode(record).ok()?);
    form.stamp(&mut old);
    let mut quota = old.clone();
    quota.set("status", status_of(&old)?);
    let writer = Writer {
        manager,
        api_version: &form.api_version,
        subresource: "status",
        shape: &form.shape,
        now,
        unowned: form.strategy.traits().status_ignores,
        versions: &OnlyVersion,
    };
    writer.record_update(Some(&old), &mut quota);
    Some(form.encode(&quota))
}

/// Stores the `status` that was counted when the quota was as `seen`, plus whatever has been charged since. It is a
/// conflict if anything but charges has changed the quota's spec or status.
///
/// Validating admission sees the status as it was counted. Mutating admission has no say, since the stored status is only
/// worked out at the commit.
#[derive(Debug)]
pub struct Recount {
    /// The quota as it was read.
    pub seen: Value,
    /// Its status as counted then.
    pub status: Value,
}

impl CustomUpdate for Recount {
    fn carry_out<'a>(
        self: Box<Self>,
        api: &'a Api,
        call: &'a Call,
        target: &'a Target,
    ) -> BoxFuture<'a, Result<Answer>> {
        Box::pin(self.store(api, call, target))
    }
}

impl Recount {
    async fn store(self, api: &Api, call: &Call, target: &Target) -> Result<Answer> {
        let Self { seen, status } = self;
        let mut counted = seen.clone();
        counted.set("status", &status);
        let snapshot = api.snapshot();
        api.admission().validate(&Attempt::new(api, call, target, &snapshot).updating(&seen), &counted).await?;

        let (key, quotas) = (Key::new(QUOTAS, seen.namespace(), seen.name()), api.builtin(QUOTAS));
        let overtaken = Status::conflict(&quotas.name, &key.name, "the quota was changed during the recount");
        let (manager, now, mut txn) = (call.manager.clone(), api.now(), Txn::new());
        txn.amend(key, move |record| {
            amend(&quotas, record, &manager, now, |current| with_later_charges(status.clone(), &seen, current))
        });
        api.commit(txn).await?.map(|_| Answer::ok(Object::Made(counted))).ok_or(overtaken)
    }
}

fn with_later_charges(mut status: Value, seen: &Value, current: &Value) -> Option<Value> {
    if ["metadata.uid", "spec", "status.hard"].iter().any(|path| seen.at(path) != current.at(path)) {
        return None;
    }
    let (before, after) = (seen.at("status.used").entries(), current.at("status.used").entries());
    if !before.keys().eq(after.keys()) {
        return None;
    }
    for ((entry, before), after) in before.iter().zip(after.values()).filter(|((_, before), after)| before != after) {
        let (before, after) = (before.quantity(), after.quantity());
        // Somebody else has released what this recount would release again.
        if after < before {
            return None;
        }
        if let Some(counted) = status["used"].get(entry).map(Value::quantity) {
            status.entry("used").make_object().insert(entry, Value::from(counted + (after - before)));
        }
    }
    Some(status)
}

struct OnlyVersion;

impl Versions for OnlyVersion {
    fn convert(&self, _: &Value, _: &str, _: &str) -> Result<(Value, Shape), Unconvertible> {
        Err(Unconvertible::Gone)
    }
}
