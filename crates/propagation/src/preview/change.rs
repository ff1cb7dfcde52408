//! What would become of one copy, as its member says.

use std::sync::Arc;

use roadstead_fleet::Fleet;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::{Status, Str, User, Value, value};
use roadstead_outbound::ApiError;
use roadstead_store::Key;

use crate::autoscaler::{self, Scaled};
use crate::copy::Copy;
use crate::hub::Hub;
use crate::kind::{DEFINITIONS, Kind};
use crate::marks::{self, Marks};
use crate::remote::{Delivery, Remote, lacks_namespace};
use crate::render::Desired;

pub(super) struct Question {
    key: Key,
    kind: Arc<Kind>,
    cluster: Str,
    /// `None` for a cluster that is no longer to have a copy.
    wanted: Option<Result<Delivery, String>>,
}

type Answer = Result<Option<Value>, ApiError>;

fn refusal(action: &str, why: impl ToString) -> Value {
    value!({"action": action, "message": why.to_string()})
}

impl Question {
    pub fn removal(key: &Key, kind: &Arc<Kind>, cluster: &str) -> Self {
        Self { key: key.clone(), kind: kind.clone(), cluster: cluster.into(), wanted: None }
    }

    pub fn delivery(
        key: &Key,
        kind: &Arc<Kind>,
        cluster: &str,
        uid: &str,
        adopts: bool,
        desired: Result<Arc<Desired>, String>,
    ) -> Self {
        let delivery =
            |desired| Delivery { desired, source_uid: uid.into(), adopts, has_autoscaler: false, known: None };
        Self { wanted: Some(desired.map(delivery)), ..Self::removal(key, kind, cluster) }
    }

    /// The cluster's name and its entry in `changes`, unless there is no copy and is to be none.
    pub async fn ask(&self, hub: &Hub, fleet: &Fleet, user: &Arc<User>) -> Option<(Str, Value)> {
        let mut change = self.answer(hub, fleet, user).await.unwrap_or_else(|error| Some(refusal("Fail", error)))?;
        self.kind.stamp(&mut change);
        change.set("namespace", Some(&self.key.namespace).filter(|namespace| !namespace.is_empty()));
        change.set("name", &self.key.name);
        Some((self.cluster.clone(), change))
    }

    async fn answer(&self, hub: &Hub, fleet: &Fleet, user: &Arc<User>) -> Answer {
        let member = fleet.member(&self.cluster).ok_or_else(|| Status::unavailable("it has not joined yet"))?;
        let (fleet, user, kind, key) = (fleet.clone(), user.clone(), self.kind.clone(), self.key.clone());
        let remote = Remote { fleet, member, user, hub: hub.id().into(), kind, key, dry_run: true };
        let answer = async {
            match &self.wanted {
                Some(Ok(delivery)) => self.deliver(hub, &remote, delivery).await,
                Some(Err(why)) => Ok(Some(refusal("Fail", why))),
                None => self.remove(hub, &remote).await,
            }
        };
        tokio::select! {
            biased;
            answer = answer => answer,
            lost = remote.fleet.lost(&remote.member) => Err(lost.into()),
        }
    }

    async fn remove(&self, hub: &Hub, remote: &Remote) -> Answer {
        let Some((live, cluster)) = remote.get().await?.zip(hub.snapshot.find(CLUSTERS, "", &self.cluster)) else {
            return Ok(None);
        };
        let Some(marks) = Marks::of(&live, &remote.hub, &self.key) else { return Ok(None) };
        if hub.remover(&self.key, &self.kind, &marks, cluster).is_none() {
            return Ok(Some(value!({"action": "Keep"})));
        }
        remote.remove(live.uid()).await?;
        Ok(Some(difference("Delete", live, Value::Null)))
    }

    async fn deliver(&self, hub: &Hub, remote: &Remote, delivery: &Delivery) -> Answer {
        let Some(live) = remote.get().await? else {
            let object = remote.to_apply(delivery, None);
            let has_definition =
                || hub.snapshot.find(DEFINITIONS, "", &self.key.resource).and_then(|it| hub.claim(it)).is_some();
            return match remote.apply(&object, true).await {
                Err(error) if !lacks_namespace(&error) && (error.code() != Some(404) || !has_definition()) => {
                    Err(error)
                }
                _ => Ok(Some(difference("Create", Value::Null, object))),
            };
        };
        if let Some(why) = remote.dispute(delivery, &live) {
            return Ok(Some(refusal("Conflict", why)));
        }
        let has_autoscaler = delivery.desired.replicas.is_some() && self.has_autoscaler(remote).await;
        if Copy::read(&self.kind, &remote.hub, live.clone())
            .is_some_and(|copy| copy.is(&delivery.desired, has_autoscaler))
        {
            return Ok(Some(value!({"action": "Keep"})));
        }
        let object = remote.to_apply(&Delivery { has_autoscaler, ..delivery.clone() }, Some(&live));
        Ok(Some(difference("Change", live, remote.apply(&object, false).await?)))
    }

    async fn has_autoscaler(&self, remote: &Remote) -> bool {
        let (route, namespace) = (autoscaler::kind().route, &self.key.namespace);
        let Ok(client) = remote.fleet.client(&remote.member, &remote.user, &route.attributes("list", namespace, ""))
        else {
            return false;
        };
        let list = client.get(&route.path(namespace, "")).await.unwrap_or_default();
        list["items"].items().iter().any(|autoscaler| Scaled::by(autoscaler) == Scaled::of(&self.kind, &self.key))
    }
}

/// A change, without what servers and the hub note on a copy, and without a Secret's values.
fn difference(action: &str, mut before: Value, mut after: Value) -> Value {
    let is_secret = [&before, &after].iter().any(|object| object["apiVersion"] == "v1" && object["kind"] == "Secret");
    for object in [&mut before, &mut after].into_iter().filter(|object| object.is_set()) {
        object.take("status");
        let noted = ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];
        object.entry("metadata").make_object().retain(|name, _| !noted.contains(&name));
        object.remove_annotation("kubectl.kubernetes.io/last-applied-configuration");
        marks::remove(object);
    }
    if before == after {
        return value!({"action": "Keep"});
    }
    for field in ["data", "stringData"].into_iter().filter(|_| is_secret) {
        let (old, new) = (before[field].clone(), after[field].clone());
        for (object, other, mask) in [(&mut before, new, "*** (before)"), (&mut after, old, "*** (after)")] {
            for (name, value) in
                object.get_mut(field).and_then(Value::as_object_mut).into_iter().flat_map(|it| it.iter_mut())
            {
                *value = if other[name].is_null() || other[name] == *value { "***" } else { mask }.into();
            }
        }
    }
    value!({"action": action, "before": before, "after": after})
}
