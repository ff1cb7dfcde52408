//! Makes sure that a mirror does not trail its members, for a list that must show them as they are now.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use roadstead_api::Result;
use roadstead_model::{Status, Str, Value};
use roadstead_store::{Key, Snapshot};
use tokio::time::{Instant, sleep};

use super::FleetRequest;
use super::coverage::require_all;
use super::reader::{MirrorReader, Visibility};
use crate::Member;
use crate::mirror::Mirror;
use crate::mirror::entry::{self, Mirrored};
use crate::selection::MemberSelectors;

/// How long a member has to list the metadata, and how long the mirror then has to show the same.
const LIST_TIMEOUT: Duration = Duration::from_secs(20);
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(5);

impl FleetRequest {
    /// 503 unless the mirror shows every write that the shown members had acknowledged before this call.
    pub(super) async fn confirm(
        &self,
        reader: &MirrorReader,
        visibilities: &[(Arc<Member>, Visibility)],
    ) -> Result<()> {
        let confirm = async |(member, visibility): &(Arc<Member>, Visibility)| {
            let failure = reader.confirm(member, visibility.selectors()?).await.err()?;
            self.note_unreachable(member, &failure);
            Some(failure)
        };
        let failures = join_all(visibilities.iter().map(&confirm)).await;
        require_all(&failures.into_iter().flatten().collect::<Vec<_>>())
    }
}

impl MirrorReader {
    async fn confirm(&self, member: &Member, selectors: &MemberSelectors) -> Result<()> {
        let Some(source) = self.fleet.source(member, &self.collection.api_resource) else { return Ok(()) };
        // Members differ in the other fields that they can select on.
        let mut wider = selectors.clone();
        wider.fields.requirements.retain(|it| it.field == "metadata.name" || Some(&*it.field) == self.node_field());
        let mut pages =
            source.unconverted_pages(member.client()?, &self.collection.namespace, &wider.query()).metadata_only();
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
        self.fleet.call_within(member, LIST_TIMEOUT, list).await?;

        let deadline = Instant::now() + CATCH_UP_TIMEOUT;
        let mut pause = FIRST_PAUSE;
        // A quiet watch does not say how far it has come. Then the objects themselves must be the same.
        while !self.mirror.handle(member.name()).is_some_and(|handle| handle.has_reached(pages.version()))
            && !self.shows(&self.mirror.store.snapshot(), member, selectors, &listed)
        {
            if Instant::now() >= deadline {
                if let Some(handle) = self.mirror.handle(member.name()) {
                    handle.report_stall();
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
    fn shows(
        &self,
        snapshot: &Snapshot,
        member: &Member,
        selectors: &MemberSelectors,
        listed: &HashMap<Key, Str>,
    ) -> bool {
        let mut scope = Mirror::scope_of(member.name());
        scope.namespace = self.scope.namespace.clone();
        scope.name = self.scope.name.clone();
        listed.iter().all(|(key, version)| snapshot.get(key).is_some_and(|record| record.member_version() == version))
            && snapshot.scan(&scope, None).all(|it| listed.contains_key(it.key()) || !self.selects(selectors, &it))
    }
}
