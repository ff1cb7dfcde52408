//! Makes sure that a mirror does not trail its members, for a list that must show them as they are now.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use roadstead_api::Result;
use roadstead_model::{Status, Str, Value};
use roadstead_store::{Key, Snapshot};
use tokio::time::{Instant, sleep};

use super::Visit;
use super::reading::{Reading, Sight};
use super::tally::require_all;
use crate::Member;
use crate::mirror::Mirror;
use crate::mirror::entry::{self, Mirrored};
use crate::selection::Local;

/// How long a member has to list the metadata, and how long the mirror then has to show the same.
const LIST_PATIENCE: Duration = Duration::from_secs(20);
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(5);

impl Visit {
    /// 503 unless the mirror shows every write that the shown members had acknowledged before this call.
    pub(super) async fn confirm(&self, reading: &Reading, sights: &[(Arc<Member>, Sight)]) -> Result<()> {
        let confirm = async |(member, sight): &(Arc<Member>, Sight)| {
            let failure = reading.confirm(member, sight.selectors()?).await.err()?;
            self.note_unreachable(member, &failure);
            Some(failure)
        };
        let failures = join_all(sights.iter().map(&confirm)).await;
        require_all(&failures.into_iter().flatten().collect::<Vec<_>>())
    }
}

impl Reading {
    async fn confirm(&self, member: &Member, local: &Local) -> Result<()> {
        let Some(source) = self.fleet.source(member, &self.collection.offered) else { return Ok(()) };
        // Members differ in the other fields that they can select on.
        let mut wider = local.clone();
        wider.fields.requirements.retain(|it| it.field == "metadata.name" || Some(&*it.field) == self.node_field());
        let mut pages = source.pages(member.client()?, &self.collection.namespace, &wider.query()).of_metadata();
        let mut listed = HashMap::new();
        let list = async {
            while let Some(objects) = pages.next().await? {
                let entry = |it: &Value| {
                    (entry::key(member.name(), it.namespace(), it.name()), Str::from(it.resource_version()))
                };
                listed.extend(objects.iter().map(entry));
            }
            Ok(())
        };
        self.fleet.call_within(member, LIST_PATIENCE, list).await?;

        let (deadline, mut pause) = (Instant::now() + CATCH_UP_PATIENCE, FIRST_PAUSE);
        // A quiet watch does not say how far it has come. Then the objects themselves must be the same.
        while !self.mirror.feed(member.name()).is_some_and(|feed| feed.has_reached(&pages.version))
            && !self.shows(&self.mirror.store.snapshot(), member, local, &listed)
        {
            if Instant::now() >= deadline {
                if let Some(feed) = self.mirror.feed(member.name()) {
                    feed.report_stall();
                }
                return Err(member.blame(Status::unavailable("the hub's watch of it is behind")));
            }
            sleep(pause).await;
            pause *= 2;
        }
        Ok(())
    }

    fn node_field(&self) -> Option<&str> {
        (self.encoder.kind.group.is_empty() && self.encoder.kind.kind == "Pod").then_some("spec.nodeName")
    }

    /// Whether a snapshot has the listed objects in their versions, and selects no other.
    fn shows(&self, snapshot: &Snapshot, member: &Member, local: &Local, listed: &HashMap<Key, Str>) -> bool {
        let mut scope = Mirror::scope_of(member.name());
        (scope.namespace, scope.name) = (self.scope.namespace.clone(), self.scope.name.clone());
        listed.iter().all(|(key, version)| snapshot.get(key).is_some_and(|record| record.member_version() == version))
            && snapshot.scan(&scope, None).all(|it| listed.contains_key(it.key()) || !self.selects(local, &it))
    }
}
