//! A cache of one member's answers to SubjectAccessReviews, for reads that are served from a mirror.
//!
//! Decisions age by the member's answers to the probe, not by the clock. So they stay as they are while it is
//! unreachable.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use roadstead_access::authz::Attributes;
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, User, Value, json, value};
use tokio::time::Instant;

use crate::Member;
use crate::last_seen::Backlog;

/// After so many probes, about 10 s, a grant that nobody has renewed may have been revoked unseen.
const PROBES_UNTIL_LAPSE: u32 = 5;
/// After this many probes, about 10 minutes, a decision that nobody has asked for is evicted.
const PROBES_UNTIL_FORGOTTEN: u32 = 300;
/// How many decisions of one member are kept.
const MAX_DECISIONS: usize = 10_000;

/// Identifies a user and a request. It is a digest, since the user's groups can be long and need not be on the hub's
/// disk.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct DecisionKey {
    digest: Str,
}

/// What the member last said about a user's request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum CachedAnswer {
    Refused,
    /// It was allowed when the member last answered.
    Granted,
    /// It was allowed, but the grant has not been renewed for several probes and may have been revoked.
    Lapsed,
}

/// A member's answer, with its age.
#[derive(Clone, Copy)]
pub(super) struct CachedDecision {
    pub answer: CachedAnswer,
    /// `None` if it was recalled from the store.
    pub made: Option<Instant>,
    probes_since: u32,
}

/// The cache's place for the decision on one key.
#[derive(Default)]
pub(super) struct DecisionEntry {
    /// Held while the member is being asked, so that it is asked once.
    pub asking: tokio::sync::Mutex<()>,
    last: Mutex<Option<CachedDecision>>,
    /// Whether its grant is stored, and so outlasts the process. That is so for lists and watches.
    is_stored: bool,
}

/// An entry with its age, by which the cache evicts it.
struct HeldEntry {
    entry: Arc<DecisionEntry>,
    /// The number of probes since it was last asked for.
    unused: u32,
}

impl HeldEntry {
    fn new(entry: DecisionEntry) -> Self {
        Self { entry: Arc::new(entry), unused: 0 }
    }
}

/// One member's decisions.
#[derive(Default)]
pub(crate) struct DecisionCache {
    entries: Mutex<HashMap<DecisionKey, HeldEntry>>,
    /// The answer to the probe that was last counted.
    counted: Mutex<Option<Timestamp>>,
    /// Whether [`grants`](Self::grants) has changed since it was stored.
    pub backlog: Backlog,
}

impl DecisionKey {
    /// The key of a request by `user`, who must be given as members see them.
    pub fn new(member: &Member, user: &User, asked: &Attributes<'_>) -> Self {
        let Attributes { verb, group, resource, namespace, name, .. } = *asked;
        let parts = value!([&member.id, &user.name, user.groups.clone(), verb, group, resource, namespace, name]);
        Self { digest: BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, &json::to_vec(&parts)).as_ref()[..18]).into() }
    }
}

impl DecisionEntry {
    pub fn last(&self) -> Option<CachedDecision> {
        *self.last.lock()
    }
}

impl DecisionCache {
    pub(super) fn entry(&self, key: DecisionKey, verb: &str) -> Arc<DecisionEntry> {
        let mut entries = self.entries.lock();
        if entries.len() >= MAX_DECISIONS && !entries.contains_key(&key) {
            // Grants of collections go last: a list without one would read as deletions.
            let is_valuable = |entry: &DecisionEntry| {
                entry.is_stored && entry.last().is_some_and(|it| it.answer != CachedAnswer::Refused)
            };
            let mut by_worth: Vec<_> = entries.drain().collect();
            by_worth.sort_by_cached_key(|(_, held)| (!is_valuable(&held.entry), held.unused));
            entries.extend(by_worth.into_iter().take(MAX_DECISIONS / 2));
            self.backlog.note_for_all();
        }
        let new = || {
            HeldEntry::new(DecisionEntry { is_stored: matches!(verb, "list" | "watch"), ..DecisionEntry::default() })
        };
        let HeldEntry { entry, unused } = entries.entry(key).or_insert_with(new);
        *unused = 0;
        entry.clone()
    }

    pub(super) fn find(&self, key: &DecisionKey) -> Option<CachedDecision> {
        self.entries.lock().get(key)?.entry.last()
    }

    pub(super) fn record(&self, entry: &DecisionEntry, is_allowed: bool) {
        let answer = if is_allowed { CachedAnswer::Granted } else { CachedAnswer::Refused };
        let former = entry.last.lock().replace(CachedDecision { answer, made: Some(Instant::now()), probes_since: 0 });
        if entry.is_stored && former.map_or(CachedAnswer::Refused, |former| former.answer) != answer {
            self.backlog.note_for_all();
        }
    }

    /// Counts the member's latest answer to the probe, if there is a new one.
    pub fn age(&self, member: &Member) {
        let contact = Some(member.link.last_contact());
        if member.outage().is_some() || std::mem::replace(&mut *self.counted.lock(), contact) == contact {
            return;
        }
        self.entries.lock().retain(|_, HeldEntry { entry, unused }| {
            *unused += 1;
            let is_kept = *unused < PROBES_UNTIL_FORGOTTEN;
            if let Some(decision) = entry.last.lock().as_mut().filter(|it| it.answer != CachedAnswer::Refused) {
                decision.probes_since = decision.probes_since.saturating_add(1);
                let lapses = decision.answer == CachedAnswer::Granted && decision.probes_since > PROBES_UNTIL_LAPSE;
                if lapses {
                    decision.answer = CachedAnswer::Lapsed;
                }
                if entry.is_stored && (lapses || !is_kept) {
                    self.backlog.note_for_all();
                }
            }
            is_kept
        });
    }

    /// The grants of lists and watches, by their keys, as the hub's store keeps them.
    pub fn grants(&self) -> HashMap<Str, Value> {
        let entry = |(key, HeldEntry { entry, .. }): (&DecisionKey, &HeldEntry)| match entry.last()?.answer {
            CachedAnswer::Granted if entry.is_stored => Some((key.digest.clone(), value!("granted"))),
            CachedAnswer::Lapsed if entry.is_stored => Some((key.digest.clone(), value!("lapsed"))),
            _ => None,
        };
        self.entries.lock().iter().filter_map(entry).collect()
    }

    /// Replaces all decisions with stored ones. Another replica may have made later ones than this process has.
    pub fn recall(&self, grants: impl Iterator<Item = (Str, Value)>) {
        let entry = |(digest, state): (Str, Value)| {
            let answer = if state == "granted" { CachedAnswer::Granted } else { CachedAnswer::Lapsed };
            let last = Some(CachedDecision { answer, made: None, probes_since: 0 }).into();
            (
                DecisionKey { digest },
                HeldEntry::new(DecisionEntry { last, is_stored: true, ..DecisionEntry::default() }),
            )
        };
        *self.entries.lock() = grants.map(entry).collect();
    }
}
