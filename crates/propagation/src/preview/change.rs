//! What would become of one copy, as its member says.

use std::collections::HashSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_api::DeletionPropagation;
use roadstead_fleet::Fleet;
use roadstead_model::{Status, Str, User, Value, value};
use roadstead_outbound::ApiError;
use roadstead_store::Key;

use crate::autoscaler::{self, Scaled};
use crate::copy::ObservedCopy;
use crate::hub::{HubView, OtherRun};
use crate::kind::{CRDS, RemoteKind};
use crate::ledger::Entry;
use crate::marks::{self, Marks};
use crate::remote::{ApplyContent, CONFLICT, Ownership, Remote, SELF_CONFLICT, lacks_namespace};
use crate::render::Desired;
use crate::timeline::Signature;

/// One source on one cluster, with what the hub would do about it.
pub(super) struct PlannedCopy {
    pub key: Key,
    pub kind: Arc<RemoteKind>,
    pub cluster: Str,
    pub planned: PlannedAction,
    /// Whether the hub wants something else of the copy than before the change.
    pub is_touched: bool,
}

/// What the hub would want of a copy.
pub(super) enum PlannedAction {
    Write {
        desired: Arc<Desired>,
        source_uid: Str,
        adopts: bool,
        /// Whether a copy stays as it is if a later state of the hub has written it.
        spares_newer: bool,
    },
    /// A new copy, once that of a deleted source of the same name has gone.
    Succeed(Arc<Desired>),
    /// The copy with this uid would be removed.
    Remove(Str),
    /// The copy with this uid would stay, as the action and the message say.
    Leave(Str, &'static str, String),
    /// No copy can be made, for this reason.
    Fail(String),
}

/// What stands for each value of a Secret in a manifest: `{}`, which even the types that hold JSON accept.
const PLACEHOLDER: &str = "e30=";

/// What all the questions of one plan are asked with.
pub(super) struct Asker<'a> {
    /// The hub after the change.
    pub hub: &'a HubView,
    pub fleet: &'a Fleet,
    pub user: &'a Arc<User>,
    pub includes_manifests: bool,
}

impl Asker<'_> {
    /// A copy's creation or change by applying `applied`.
    fn write(&self, action: &str, before: Value, after: Value, applied: &Value) -> Value {
        let mut change = difference(action, before, after);
        if self.includes_manifests && change["action"] != "Keep" {
            change.set("manifest", manifest(applied.clone()));
        }
        change
    }
}

type Answer = Result<Option<Value>, ApiError>;

fn refusal(action: &str, why: impl ToString) -> Value {
    value!({"action": action, "message": why.to_string()})
}

impl PlannedCopy {
    /// The cluster's name and its entry in `changes`, unless there is no copy and is to be none.
    pub async fn ask(&self, asker: &Asker<'_>) -> Option<(Str, Value)> {
        let mut change = self.answer(asker).await.unwrap_or_else(|error| Some(refusal("Fail", error)))?;
        self.kind.stamp(&mut change);
        change.set("namespace", Some(&self.key.namespace).filter(|namespace| !namespace.is_empty()));
        change.set("name", &self.key.name);
        Some((self.cluster.clone(), change))
    }

    async fn answer(&self, asker: &Asker<'_>) -> Answer {
        let Asker { hub, fleet, user, .. } = *asker;
        let member = fleet.member(&self.cluster).ok_or_else(|| Status::unavailable("it has not joined yet"))?;
        let remote = Remote { dry_run: true, ..Remote::new(hub, fleet, &member, user, &self.kind, &self.key) };
        let answer = async {
            match &self.planned {
                PlannedAction::Write { desired, source_uid, adopts, spares_newer } => {
                    self.deliver(asker, &remote, desired, source_uid, *adopts, *spares_newer).await
                }
                PlannedAction::Succeed(desired) => {
                    let content =
                        ApplyContent { desired: desired.clone(), replicas: desired.replicas, has_autoscaler: false };
                    let object = remote.to_apply(&content, None);
                    Ok(Some(asker.write("Create", Value::Null, object.clone(), &object)))
                }
                PlannedAction::Remove(uid) => self.remove(&remote, uid).await,
                PlannedAction::Leave(uid, action, why) => {
                    Ok(self.copy(&remote, uid).await?.map(|_| refusal(action, why)))
                }
                PlannedAction::Fail(why) => Ok(Some(refusal("Fail", why))),
            }
        };
        tokio::select! {
            biased;
            answer = answer => answer,
            lost = remote.fleet.lost(&remote.member) => Err(lost.into()),
        }
    }

    /// The copy with this uid, if the member still has it.
    async fn copy(&self, remote: &Remote, uid: &str) -> Answer {
        let is_it = |live: &Value| live.uid() == uid && Marks::of(live, &remote.signer.hub, &self.key).is_some();
        Ok(remote.get().await?.filter(is_it))
    }

    async fn remove(&self, remote: &Remote, uid: &str) -> Answer {
        let Some(live) = self.copy(remote, uid).await? else { return Ok(None) };
        remote.remove(uid, DeletionPropagation::Background).await?;
        if self.key.resource == CRDS && !remote.objects_of(&live).await?.is_empty() {
            return Ok(Some(refusal("Hold", "it is removed once the cluster has no objects of it")));
        }
        Ok(Some(difference("Delete", live, Value::Null)))
    }

    async fn deliver(
        &self,
        asker: &Asker<'_>,
        remote: &Remote,
        desired: &Arc<Desired>,
        source_uid: &str,
        adopts: bool,
        spares_newer: bool,
    ) -> Answer {
        let hub = asker.hub;
        let entry = Entry::find(&hub.snapshot, &self.key, remote.member.id());
        let mut content = ApplyContent { desired: desired.clone(), replicas: desired.replicas, has_autoscaler: false };
        let Some(live) = remote.get().await? else {
            if entry.is_some_and(|entry| entry.runs_once && entry.is_copy() && entry.source_uid == source_uid) {
                return Ok(Some(value!({"action": "Keep"})));
            }
            // Work that has been deleted is not started for an old revision's sake.
            if desired.runs_once && hub.snapshot.get(&self.key).is_none_or(|it| it.uid() != source_uid) {
                return Ok(None);
            }
            let object = remote.to_apply(&content, None);
            let has_crd = || hub.snapshot.find(CRDS, "", &self.key.resource).and_then(|it| hub.claim(it)).is_some();
            let mut change = asker.write("Create", Value::Null, object.clone(), &object);
            match remote.apply(&object, true).await {
                Err(error) if lacks_namespace(&error) => {
                    change.set(
                        "newNamespace",
                        remote.new_namespace(&hub.snapshot).ok().filter(|_| asker.includes_manifests),
                    );
                }
                Err(error) if error.code() != Some(404) || !has_crd() => return Err(error),
                _ => {}
            }
            return Ok(Some(change));
        };
        let ownership = remote.ownership(entry.as_deref(), source_uid, &live);
        match ownership {
            Ownership::Source => return Ok(Some(refusal("Conflict", SELF_CONFLICT))),
            Ownership::Own if !adopts => return Ok(Some(refusal("Conflict", CONFLICT))),
            _ => {}
        }
        content.has_autoscaler = desired.replicas.is_some() && self.has_autoscaler(remote).await;
        let copy = ObservedCopy::read(&self.kind, &remote.signer, live.clone());
        let other_run = copy.as_ref().and_then(|copy| hub.other_run(&self.key, source_uid, copy));
        if other_run == Some(OtherRun::Earlier) {
            let object = remote.to_apply(&content, None);
            return Ok(Some(asker.write("Create", Value::Null, object.clone(), &object)));
        }
        let stays = |copy: ObservedCopy| {
            let is_newer = matches!(&copy.signature, Signature::Valid(stamp) if !stamp.is_in_past_of(&hub.snapshot));
            copy.is(&content) || (spares_newer && is_newer && copy.marks.digest != desired.digest)
        };
        if other_run == Some(OtherRun::Later) || copy.is_some_and(stays) {
            return Ok(Some(value!({"action": "Keep"})));
        }
        let object = remote.to_apply(&content, Some(&live));
        let mut after = remote.apply(&object, false).await?;
        if ownership == Ownership::Own && remote.awaits_takeover(&live) {
            after.set("spec", remote.spec_after_takeover(&live, &object).await?);
        }
        Ok(Some(asker.write("Change", live, after, &object)))
    }

    async fn has_autoscaler(&self, remote: &Remote) -> bool {
        let api_resource = autoscaler::kind().api_resource;
        let namespace = &self.key.namespace;
        let Ok(client) =
            remote.fleet.client(&remote.member, &remote.user, &api_resource.attributes("list", namespace, ""))
        else {
            return false;
        };
        let list = client.get(&api_resource.path(namespace, "")).await.unwrap_or_default();
        list["items"].items().iter().any(|autoscaler| Scaled::by(autoscaler) == Scaled::of(&self.kind, &self.key))
    }
}

/// What the hub would apply, without its conditions and without a Secret's values.
fn manifest(mut object: Value) -> Value {
    object.take("metadata.uid");
    object.take("metadata.resourceVersion");
    if object["apiVersion"] == "v1" && object["kind"] == "Secret" {
        let [data, texts] = ["data", "stringData"].map(|field| object.take(field));
        for name in data.entries().keys().chain(texts.entries().keys()) {
            object.entry("data").make_object().insert(name, PLACEHOLDER);
        }
        // It is a hash of the values.
        object.remove_annotation(marks::DIGEST);
    }
    object
}

/// Masks the labels and annotations into which an override has put one of a Secret's values.
fn mask_metadata(states: [&mut Value; 2]) {
    let encoded = states.iter().flat_map(|state| state["data"].entries().values()).map(Value::str);
    let plain = encoded.clone().filter_map(|text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok());
    let values: HashSet<String> = encoded.map(String::from).chain(plain).collect();
    for state in states {
        for path in ["metadata.labels", "metadata.annotations"] {
            let entries = state.at_mut(path).and_then(Value::as_object_mut).into_iter().flat_map(|it| it.iter_mut());
            for (_, text) in entries.filter(|(_, text)| values.contains(text.str())) {
                *text = "***".into();
            }
        }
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
    if is_secret {
        mask_metadata([&mut before, &mut after]);
    }
    for field in ["data", "stringData"].into_iter().filter(|_| is_secret) {
        let old = before[field].clone();
        let new = after[field].clone();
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
