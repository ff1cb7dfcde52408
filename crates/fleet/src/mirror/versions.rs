//! Translates between the hub's `resourceVersion`s and the members'. No answer carries a member's own.

use std::time::Duration;

use futures_util::FutureExt;
use roadstead_api::Result;
use roadstead_model::{Status, Str, Value};
use roadstead_store::{Key, Record, Revision, Scope, Watch};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::entry::{self, Mirrored, RESOURCE};
use super::source::ListSource;
use super::sync_status::Correction;
use super::{Mirror, MirrorGuard, SyncState};
use crate::tenure::counter::{LOWEST_OF_A_HUB, just_before};
use crate::tenure::{SyntheticVersions, Tenure};
use crate::{ApiResource, Fleet, Member};

/// A version that no object has. The member then refuses the write as it would any stale one, after authorizing it.
const STALE: &str = "1";

/// How long an answer waits for the member's watch to bring what the member has just said.
const WATCH_TIMEOUT: Duration = Duration::from_secs(1);
/// How long an answer may spend on reading the object and putting it into the mirror, if the watch has not brought it.
const CORRECTION_TIMEOUT: Duration = Duration::from_secs(2);

/// Watches one object in its mirror from before a call on it, to find the hub's version of the call's result.
pub(crate) struct ObjectObserver<'a> {
    fleet: &'a Fleet,
    tenure: &'a Tenure,
    member: &'a Member,
    /// The object's key among the [`SyntheticVersions`].
    object: Key,
    /// `None` if the resource cannot be watched.
    mirrored: Option<Watched>,
}

struct Watched {
    mirror: MirrorGuard,
    key: Key,
    before: Option<Record>,
    watch: Option<Watch>,
}

impl Mirror {
    /// 410 unless the version lies in this mirror's time.
    pub fn check_issued(&self, version: Revision) -> Result<()> {
        if (self.first..=self.store.revision()).contains(&version) {
            return Ok(());
        }
        Err(Status::expired(format_args!(
            "too old resource version: {version} is from before the hub last loaded these objects; list again"
        )))
    }

    /// Runs a wait for the mirror, but not for much longer than a member's changes take to arrive.
    pub async fn wait_briefly<T>(&self, fleet: &Fleet, cluster: &str, wait: impl Future<Output = T>) -> Option<T> {
        let in_vain = async {
            if self.settle(fleet, cluster).await.0 == SyncState::Current {
                sleep(WATCH_TIMEOUT).await;
            }
        };
        tokio::select! {
            biased;
            outcome = wait => Some(outcome),
            () = in_vain => None,
        }
    }

    /// Brings one record up to date without waiting for the member's watch.
    async fn correct(&self, fleet: &Fleet, member: &Member, key: &Key) -> Option<()> {
        let handle = self.handle(member.name())?;
        let source = fleet.source(member, &self.api_resource)?;
        let (name, _) = crate::names::split(&key.name)?;
        let mut pages = source.pages(member.client().ok()?, &key.namespace, &ListSource::named(name));
        let listed = pages.next().await.ok()??;
        let object = listed.into_iter().find(|object| object.name() == name);
        let (done, is_done) = oneshot::channel();
        let correction = Correction { key: key.clone(), object, version: pages.version().parse().ok()?, done };
        handle.corrections.send(correction).await.ok()?;
        is_done.await.ok()
    }
}

impl<'a> ObjectObserver<'a> {
    pub fn new(
        fleet: &'a Fleet,
        tenure: &'a Tenure,
        member: &'a Member,
        of: &ApiResource,
        namespace: &str,
        name: &str,
    ) -> Self {
        let key = entry::key(member.name(), namespace, name);
        let object = SyntheticVersions::key(member, of, namespace, name);
        let mirrored = of.is_mirrored().then(|| {
            let mirror = tenure.mirror(fleet, of);
            let snapshot = mirror.store.snapshot();
            let scope = Scope::resource(RESOURCE);
            let watch = mirror.store.watch(scope.in_namespace(&key.namespace).named(&key.name), snapshot.revision());
            Watched { before: snapshot.get(&key), watch: watch.ok(), key, mirror }
        });
        Self { fleet, tenure, member, object, mirrored }
    }

    pub fn mirror(&self) -> Option<&Mirror> {
        self.mirrored.as_ref().map(|watched| &*watched.mirror)
    }

    /// The object as it was last seen.
    pub async fn last_seen(&self) -> Option<Record> {
        let Watched { mirror, key, before, .. } = self.mirrored.as_ref()?;
        if before.is_none() {
            mirror.settle(self.fleet, self.member.name()).await;
        }
        mirror.store.snapshot().get(key)
    }

    /// The member's version for one that a client sends. One that the client has from the member itself stays.
    pub fn members_version(&self, sent: &str) -> Str {
        let Ok(version @ LOWEST_OF_A_HUB..) = sent.parse() else { return sent.into() };
        let record = self.mirrored.as_ref().and_then(|watched| watched.before.as_ref());
        match record.filter(|it| it.revision().0 == version).map(Mirrored::member_version) {
            // An empty version would make the write unconditional.
            Some(members) if !members.is_empty() => members.into(),
            _ => self.tenure.synthetic_versions.resolve(&self.object, Revision(version)).unwrap_or(STALE.into()),
        }
    }

    /// Waits until the mirror shows that the object has gone.
    pub async fn await_removal(mut self) {
        if self.mirrored.as_ref().is_some_and(|watched| watched.before.is_some()) {
            self.await_arrival(&Value::Null).await;
        }
    }

    /// The hub's version of an object that the member has just given, once the mirror shows it.
    pub async fn hubs_version(mut self, object: &Value) -> Revision {
        let given = object.resource_version();
        let before = self.mirrored.as_ref().and_then(|watched| watched.before.as_ref());
        if let Some(record) = before.filter(|record| record.member_version() == given) {
            return record.revision();
        }
        if let Some(version) = self.await_arrival(object).await {
            return version;
        }
        let fresh = match self.mirror() {
            Some(mirror) => mirror.tick().await,
            None => self.tenure.counter.room().map(|()| self.tenure.counter.next()).await,
        };
        self.tenure.synthetic_versions.issue(&self.object, given, fresh)
    }

    async fn await_arrival(&mut self, object: &Value) -> Option<Revision> {
        let Watched { mirror, key, watch, .. } = self.mirrored.as_mut()?;
        let watch = watch.as_mut()?;
        if let Some(version) = mirror.wait_briefly(self.fleet, self.member.name(), arrival(watch, object)).await {
            return version;
        }
        timeout(CORRECTION_TIMEOUT, mirror.correct(self.fleet, self.member, key)).await.ok();
        arrival(watch, object).now_or_never()?
    }
}

/// The version at which a watch of one object shows this state of it, or for null its deletion.
async fn arrival(watch: &mut Watch, object: &Value) -> Option<Revision> {
    let given = object.resource_version();
    let is_later = |seen: &str| matches!((seen.parse::<u64>(), given.parse()), (Ok(seen), Ok(given)) if seen > given);
    loop {
        for event in watch.next().await.ok()? {
            match event.current.as_ref().map(Mirrored::member_version) {
                // The answer to the last write of an object has the version of its deletion.
                None if object.is_null() || event.record().uid() == object.uid() => return Some(event.revision),
                Some(seen) if seen == given && object.is_set() => return Some(event.revision),
                // The mirror has passed over this state, so a write from it would be stale.
                Some(seen) if is_later(seen) => return Some(just_before(event.revision)),
                _ => {}
            }
        }
    }
}
