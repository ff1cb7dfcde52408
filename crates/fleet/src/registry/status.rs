//! Writes what the leading replica knows of each member into its Cluster.

use std::time::Duration;

use futures_util::future::join_all;
use roadstead_access::identities::controller_account;
use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Api, Call, Result, Target};
use roadstead_kinds::roadstead::cluster::{CLUSTERS, is_url};
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Value, value};
use roadstead_store::stored;

use crate::{Fleet, Member};

/// How far `lastContactTime` may trail. Each step is a write that every watcher of Clusters sees.
const CONTACT_STEP: SignedDuration = SignedDuration::from_secs(45);
const INTERVAL: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(200);

/// So many writes share a flush of the disk.
const WRITES_AT_ONCE: usize = 64;

pub(super) async fn report(fleet: Fleet, leader: Api) {
    let user = controller_account("roadstead-fleet-controller");
    let mut changes = fleet.0.member_list.all.subscribe();
    loop {
        let (members, mut pause) = (changes.borrow_and_update().clone(), INTERVAL);
        let tried: Vec<_> = members.values().filter(|member| !member.is_untried()).collect();
        for batch in tried.chunks(WRITES_AT_ONCE) {
            let writes = batch.iter().map(|member| write(&leader, Call::new(user.clone(), "roadstead-fleet"), member));
            for (member, outcome) in batch.iter().zip(join_all(writes).await) {
                match outcome {
                    Err(failure) if failure.is_conflict() => pause = RETRY,
                    Err(failure) => {
                        tracing::warn!(cluster = %member.name, error = ?failure.message, "its status was not written")
                    }
                    Ok(()) => {}
                }
            }
        }
        if members.is_empty() {
            changes.changed().await.ok();
        } else {
            tokio::time::timeout(pause, changes.changed()).await.ok();
        }
    }
}

async fn write(api: &Api, call: Call, member: &Member) -> Result<()> {
    let snapshot = api.store().snapshot();
    let Some(record) = snapshot.find(CLUSTERS, "", &member.name).filter(|it| it.uid() == member.uid) else {
        return Ok(());
    };
    let stored = stored::cached(record)?;
    let mut cluster = with_status(stored.clone(), member, api.now());
    let known = stored.at("status.lastContactTime").time();
    let contact = *member.link.last_contact.lock();
    let trails = contact.is_some_and(|contact| known.is_none_or(|known| contact.duration_since(known) > CONTACT_STEP));
    if cluster == *stored && !trails {
        return Ok(());
    }
    cluster.set("status.lastContactTime", contact);
    let target = Target::new(api.builtin(CLUSTERS), "", &member.name).subresource("status").expect("it has a status");
    target.resource.form.stamp(&mut cluster);
    api.submit(call, &target, WriteVerb::Update(cluster)).await.map(drop)
}

fn with_status(mut cluster: Value, member: &Member, now: Timestamp) -> Value {
    if !member.id.is_empty() {
        cluster.set_default("status.id", &member.id);
    }
    if is_url(cluster.at("status.id").str()) && !member.kube_system.is_empty() {
        cluster.set_default("status.kubeSystemUID", &member.kube_system);
    }
    if !member.version.is_empty() {
        cluster.set("status.version", &member.version);
    }
    cluster.set("status.observedGeneration", member.observed);
    let outage = member.outage();
    cluster.set_condition(value!({
        "type": "Ready",
        "status": if outage.is_none() { "True" } else { "False" },
        "reason": outage.map_or("Reachable", |outage| outage.reason),
        "message": outage.map(|outage| outage.message.as_str()),
        "lastTransitionTime": now,
    }));
    cluster
}
