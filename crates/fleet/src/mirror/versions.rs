//! Between the hub's `resourceVersion`s and the members'.
//!
//! Each mirror counts from a random place far above any member's versions. So a version tells by itself whether it is this
//! mirror's, one from before a restart or from another replica, or a member's own.

use std::time::Duration;

use roadstead_api::Result;
use roadstead_model::{Status, Str, Value};
use roadstead_store::{Key, Record, Revision, Scope, Watch};

use super::entry::{Mirrored, RESOURCE};
use super::{Mirror, State};
use crate::Fleet;

const LOWEST: u64 = 1 << 60;

/// A version that no object has. The member then refuses the write as it would any stale one, after authorizing it.
const STALE: &str = "1";

/// How long an answer waits for the mirror to show what the member has just said.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(2);

pub(super) fn first() -> Revision {
    Revision(fastrand::u64(LOWEST..4 * LOWEST))
}

/// Looks out for one object, from before a call on it.
pub(crate) struct Lookout<'a> {
    mirror: &'a Mirror,
    before: Option<Record>,
    watch: Option<Watch>,
}

impl Mirror {
    /// 410 unless this mirror has issued the version.
    pub fn check_issued(&self, version: Revision) -> Result<()> {
        if (self.first..=self.store.revision()).contains(&version) {
            return Ok(());
        }
        Err(Status::expired(format_args!(
            "too old resource version: {version} is from before a restart of the hub, or from another replica; list again"
        )))
    }

    pub fn look_out_for(&self, key: &Key) -> Lookout<'_> {
        let (snapshot, scope) = (self.store.snapshot(), Scope::resource(RESOURCE));
        let watch = self.store.watch(scope.in_namespace(&key.namespace).named(&key.name), snapshot.revision());
        Lookout { mirror: self, before: snapshot.get(key), watch: watch.ok() }
    }

    /// Runs a wait for the mirror, but not for much longer than a member's changes take to arrive.
    pub async fn briefly<T>(&self, fleet: &Fleet, cluster: &str, wait: impl Future<Output = T>) -> Option<T> {
        let in_vain = async {
            if self.settle(fleet, cluster).await == Some(State::Current) {
                tokio::time::sleep(CATCH_UP_PATIENCE).await;
            }
        };
        tokio::select! {
            biased;
            outcome = wait => Some(outcome),
            () = in_vain => None,
        }
    }
}

impl Lookout<'_> {
    /// The object as the mirror had it.
    pub fn record(&self) -> Option<&Record> {
        self.before.as_ref()
    }

    /// The member's version for one that a client sends.
    pub fn members_version(&self, sent: &str) -> Str {
        match sent.parse() {
            Ok(version @ LOWEST..) => self
                .before
                .as_ref()
                .filter(|it| it.revision().0 == version)
                .map_or(STALE, Mirrored::member_version)
                .into(),
            _ => sent.into(),
        }
    }

    /// The hub's version of an object that the member has just given. For null, it only waits for the object to go.
    pub async fn hubs_version(self, fleet: &Fleet, cluster: &str, object: &Value) -> Option<Revision> {
        let given = object.resource_version();
        let mut watch = match &self.before {
            Some(record) if record.member_version() == given => return Some(record.revision()),
            None if object.is_null() => return None,
            _ => self.watch?,
        };
        let is_later = |seen: &str| object.is_set() && seen.parse::<u64>().ok() > given.parse().ok();
        let arrival = async {
            loop {
                for event in watch.next().await.ok()? {
                    match event.current.as_ref().map(Mirrored::member_version) {
                        // The answer to the last write of an object has the version of its deletion.
                        None if object.is_null() || event.record().uid() == object.uid() => {
                            return Some(event.revision);
                        }
                        Some(seen) if seen == given => return Some(event.revision),
                        Some(seen) if is_later(seen) => return None,
                        _ => {}
                    }
                }
            }
        };
        self.mirror.briefly(fleet, cluster, arrival).await?
    }
}
