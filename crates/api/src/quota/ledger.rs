//! Changes to a quota's status. Each is worked out from the quota as the commit finds it, so that charges and recounts
//! build on one another instead of conflicting.

use roadstead_model::ownership::{Unconvertible, Versions, Writer};
use roadstead_model::schema::Shape;
use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Value};
use roadstead_store::{Key, Payload, Record, Txn};

use super::QUOTAS;
use crate::admission::{Operation, Request};
use crate::{Answer, Api, Call, Object, Resource, Result, Target, stored};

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
    Some(stored::encode(form, &quota))
}

impl Api {
    /// Stores the `status` that was counted when the quota was as `seen`, plus whatever has been charged since. It is a
    /// conflict if anything but charges has changed the quota's spec or status.
    ///
    /// Validating admission judges the status as it was counted. Mutating admission has no say, since the stored status
    /// is only worked out at the commit.
    pub(crate) async fn recount_quota(
        &self,
        call: &Call,
        target: &Target,
        seen: Value,
        status: Value,
    ) -> Result<Answer> {
        let mut counted = seen.clone();
        counted.set("status", &status);
        let snapshot = &self.store().snapshot();
        let request = Request { api: self, call, target, operation: Operation::Update, old: Some(&seen), snapshot };
        self.0.admission.validate(&request, &counted, &mut Txn::new()).await?;

        let (key, quotas) = (Key::new(QUOTAS, seen.namespace(), seen.name()), self.builtin(QUOTAS));
        let overtaken = Status::conflict(&quotas.name, &key.name, "the quota was changed during the recount");
        let (manager, now, mut txn) = (call.manager.clone(), Timestamp::now(), Txn::new());
        txn.amend(key, move |record| {
            amend(&quotas, record, &manager, now, |current| with_later_charges(status.clone(), &seen, current))
        });
        self.commit(txn).await?.map(|_| Answer::ok(Object::Made(counted))).ok_or(overtaken)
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
