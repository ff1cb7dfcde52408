//! An OrphanReview: the marked objects on members that nothing keeps in step. All is read and deleted as the caller.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use roadstead_api::{Api, Call, DeletionPropagation, Result};
use roadstead_fleet::{Fleet, Member, proxy_attributes};
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::{Status, Value, value};
use roadstead_outbound::ApiError;
use roadstead_store::Key;

use crate::copy::key_of;
use crate::hub::{Fate, HubView, Orphaned};
use crate::kind::{CRDS, NAMESPACES, RemoteKind};
use crate::ledger::{Entry, Order};
use crate::marks::{self, Marks};
use crate::pause;
use crate::remote::Remote;

/// How many members one review looks at, and how many of each one's resources at a time.
const MEMBERS_AT_ONCE: usize = 8;
const LISTS_AT_ONCE: usize = 8;
const DELETIONS_AT_ONCE: usize = 16;

/// How long a member has to list all its resources.
const TIMEOUT: Duration = Duration::from_secs(40);

/// How many orphans of one resource on one member are listed.
const MAX_ORPHANS: usize = 5_000;

struct OrphanSearch<'a> {
    api: &'a Api,
    fleet: &'a Fleet,
    call: &'a Call,
}

/// Why an object is an orphan, and why it cannot be deleted as one if it cannot.
struct Finding {
    reason: String,
    refusal: Option<String>,
}

pub(crate) async fn answer(api: &Api, fleet: &Fleet, call: &Call, spec: Value) -> Result<Value> {
    api.latest().await?;
    let review = OrphanSearch { api, fleet, call };
    if spec["delete"].is_zero() {
        return Ok(review.list(spec["namespace"].str(), spec["continue"].str()).await);
    }
    let deletions: Vec<_> = spec["delete"].items().iter().map(|orphan| review.delete(orphan)).collect();
    let orphans: Vec<_> = stream::iter(deletions).buffered(DELETIONS_AT_ONCE).collect().await;
    Ok(value!({"orphans": orphans}))
}

impl OrphanSearch<'_> {
    async fn list(&self, namespace: &str, after: &str) -> Value {
        let members = self.fleet.members();
        let is_open =
            |member: &&Arc<Member>| self.api.allows(&self.call.user, &proxy_attributes("list", member.name()));
        let mut rest = members.values().filter(|member| member.name() > after).filter(is_open);
        let chosen: Vec<_> = rest.by_ref().take(MEMBERS_AT_ONCE).collect();
        let mut orphans = Vec::new();
        let mut notes = Vec::new();
        if chosen.is_empty() && after.is_empty() {
            notes.push("there is no cluster that you may list in: that needs clusters/proxy".to_owned());
        }
        for (found, trouble) in join_all(chosen.iter().map(|member| self.search(member, namespace))).await {
            orphans.extend(found);
            notes.extend(trouble);
        }
        let last = chosen.last().filter(|_| rest.next().is_some()).map(|member| member.name());
        value!({"orphans": orphans, "notes": notes, "continue": last})
    }

    /// The orphans on one member, and what it would not show.
    async fn search(&self, member: &Arc<Member>, namespace: &str) -> (Vec<Value>, Option<String>) {
        if let Err(unreachable) = member.client() {
            return (Vec::new(), Some(unreachable.message.clone()));
        }
        let mut resources = HashSet::new();
        let listable = member.discovery().resources().iter().filter(|it| {
            it.allows("list") && it.allows("watch") && (it.namespaced || namespace.is_empty()) && it.plural != "events"
        });
        let kinds = listable.map(RemoteKind::discovered).filter(|kind| resources.insert(kind.stored_as.clone()));
        let deadline = tokio::time::Instant::now() + TIMEOUT;
        let search = async |kind: RemoteKind| {
            let time_limit = deadline.saturating_duration_since(tokio::time::Instant::now());
            self.fleet.call_within(member, time_limit, self.search_in(member, &kind, namespace)).await
        };
        let searches: Vec<_> = kinds.map(search).collect();
        let outcomes: Vec<_> = stream::iter(searches).buffered(LISTS_AT_ONCE).collect().await;
        let mut orphans = Vec::new();
        let mut failures = Vec::new();
        for outcome in outcomes {
            match outcome {
                Ok(found) => orphans.extend(found),
                Err(failure) if failure.is_not_found() => {}
                Err(failure) => failures.push(failure),
            }
        }
        let count = failures.len();
        (orphans, failures.first().map(|first| format!("{count} resources were not searched, such as in {first}")))
    }

    async fn search_in(&self, member: &Member, kind: &RemoteKind, namespace: &str) -> Result<Vec<Value>, ApiError> {
        let client =
            self.fleet.client(member, &self.call.user, &kind.api_resource.attributes("list", namespace, ""))?;
        let selector = format!("{}={}", marks::HUB, HubView::now(self.api).id());
        let mut pages = kind.pages(&client, namespace, &selector).metadata_only();
        let mut orphans = Vec::new();
        while let Some(objects) = pages.next().await? {
            let hub = HubView::now(self.api);
            for object in objects {
                let key = key_of(kind, &object);
                let Some(Finding { reason, refusal }) = examine(&hub, member, &key, &object) else { continue };
                let mut orphan = value!({
                    "cluster": member.name(),
                    "namespace": Some(&key.namespace).filter(|namespace| !namespace.is_empty()),
                    "name": &key.name,
                    "uid": object.uid(),
                    "reason": reason,
                    "refusal": refusal,
                });
                kind.stamp(&mut orphan);
                orphans.push(orphan);
            }
            if orphans.len() > MAX_ORPHANS {
                let why =
                    format_args!("it has over {MAX_ORPHANS} orphans of {}: ask for one namespace", kind.stored_as);
                return Err(Status::too_large(why).into());
            }
        }
        Ok(orphans)
    }

    /// The orphan as it was asked for, with the refusal if it is not deleted.
    async fn delete(&self, orphan: &Value) -> Value {
        let mut answer = orphan.clone();
        answer.set("refusal", self.try_delete(orphan).await.err().map(|error| error.to_string()));
        answer
    }

    async fn try_delete(&self, orphan: &Value) -> Result<(), ApiError> {
        let cluster = orphan["cluster"].str();
        let user = &self.call.user;
        self.api.authorize(user, &proxy_attributes("delete", cluster))?;
        let member = self.fleet.member(cluster).ok_or_else(|| Status::bad_request("there is no such cluster"))?;
        let api_resource = member.discovery().of_kind(orphan["apiVersion"].str(), orphan["kind"].str());
        let kind = Arc::new(RemoteKind::discovered(
            api_resource.ok_or_else(|| Status::bad_request("the cluster has no such kind"))?,
        ));
        let namespace = if kind.api_resource.namespaced { orphan["namespace"].str() } else { "" };
        let key = Key::new(&kind.stored_as, namespace, orphan["name"].str());
        let mut remote = Remote::new(&HubView::now(self.api), self.fleet, &member, user, &kind, &key);
        remote.dry_run = self.call.dry_run;

        let Some(live) = remote.get().await?.filter(|live| orphan["uid"] == live.uid()) else { return Ok(()) };
        if key.resource == CRDS && !remote.objects_of(&live).await?.is_empty() {
            return Err(Status::bad_request("the cluster has objects of it, which would go too").into());
        }
        match examine(&HubView::at(self.api, self.api.latest().await?), &member, &key, &live) {
            None => return Err(Status::bad_request("it is no orphan now").into()),
            Some(Finding { refusal: Some(why), .. }) => return Err(Status::bad_request(why).into()),
            Some(_) => {}
        }
        if remote.remove(live.uid(), DeletionPropagation::Background).await? && !remote.dry_run {
            tracing::info!(cluster, object = ?key.to_string(), user = ?user.name, "deleted an orphan");
        }
        Ok(())
    }
}

/// Why a member's object is an orphan, unless it is none.
fn examine(hub: &HubView, member: &Member, key: &Key, object: &Value) -> Option<Finding> {
    let marks = Marks::of(object, hub.id(), key).filter(|_| !object.is_deleting())?;
    let cluster = hub.snapshot.find(CLUSTERS, "", member.name())?;
    let source = hub.evaluate(key);
    if source.goes_to(cluster) {
        return None;
    }
    let mut refusal = match key.resource.as_str() {
        NAMESPACES => Some("a namespace would take all that it holds with it".into()),
        _ => pause::reason(&hub.snapshot, member.name(), None),
    };
    let reason = match Entry::find(&hub.snapshot, key, member.id()).filter(|entry| entry.uid == object.uid()) {
        Some(entry) if !entry.is_copy() || hub.is_in_kept_revision(&entry) => return None,
        Some(entry) => match source.fate(&entry) {
            Fate::Orphan(why) => why.to_string(),
            Fate::Dropped(dropped) if entry.outlasts_selection() => {
                refusal = Some(format!("the policy {:?} has yet to let go of it", dropped.policy.key.name));
                Orphaned::Left.to_string()
            }
            Fate::Ordered(order) if hub.executor(&order, &entry).is_none() => {
                "its source and its policy were deleted, and its removal has yet to succeed".into()
            }
            _ => return None,
        },
        None if Order::find(&hub.snapshot, key, &marks.source_uid).is_some_and(|it| it.covers(member.uid())) => {
            return None;
        }
        None => "the hub has no record of writing it here".into(),
    };
    Some(Finding { reason, refusal })
}
