//! What one member has said about callers, for reads that never reach it.
//!
//! Decisions age by the member's answers to the probe, not by the clock. So they stay as they are while it is unreachable.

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
/// After so many, about 10 minutes, a question that nobody has asked again is forgotten.
const PROBES_UNTIL_FORGOTTEN: u32 = 300;
/// How many decisions of one member are kept.
const MAX_DECISIONS: usize = 10_000;

/// Whether a user may do something, as a digest: the user's groups can be long, and need not be on the hub's disk.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Question {
    digest: Str,
}

/// What is remembered about a question.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Answer {
    Refused,
    /// It was allowed when the member last answered.
    Granted,
    /// It was allowed some time before that.
    Lapsed,
}

#[derive(Clone, Copy)]
pub(super) struct Decision {
    pub answer: Answer,
    /// `None` if it was recalled from the store.
    pub made: Option<Instant>,
    probes_since: u32,
}

#[derive(Default)]
pub(super) struct Slot {
    /// Held while the member is being asked, so that it is asked once.
    pub asking: tokio::sync::Mutex<()>,
    last: Mutex<Option<Decision>>,
    /// Whether it is about a list or a watch. Only those outlast the process.
    is_stored: bool,
}

/// One member's decisions.
#[derive(Default)]
pub(crate) struct Decisions {
    /// Each with the number of probes since it was last asked for.
    slots: Mutex<HashMap<Question, (Arc<Slot>, u32)>>,
    /// The answer to the probe that was last counted.
    counted: Mutex<Option<Timestamp>>,
    /// Whether [`grants`](Self::grants) has changed since it was stored.
    pub backlog: Backlog,
}

impl Question {
    /// `user` is as members see them.
    pub fn new(member: &Member, user: &User, asked: &Attributes<'_>) -> Self {
        let Attributes { verb, group, resource, namespace, name, .. } = *asked;
        let parts = value!([&member.id, &user.name, user.groups.clone(), verb, group, resource, namespace, name]);
        Self { digest: BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, &json::to_vec(&parts)).as_ref()[..18]).into() }
    }
}

impl Slot {
    pub fn last(&self) -> Option<Decision> {
        *self.last.lock()
    }
}

impl Decisions {
    pub(super) fn slot(&self, question: Question, verb: &str) -> Arc<Slot> {
        let mut slots = self.slots.lock();
        if slots.len() >= MAX_DECISIONS && !slots.contains_key(&question) {
            // Grants of collections go last: a list without one would read as deletions.
            let is_dear = |slot: &Slot| slot.is_stored && slot.last().is_some_and(|it| it.answer != Answer::Refused);
            let mut by_worth: Vec<_> = slots.drain().collect();
            by_worth.sort_by_cached_key(|(_, (slot, unused))| (!is_dear(slot), *unused));
            slots.extend(by_worth.into_iter().take(MAX_DECISIONS / 2));
            self.backlog.note_for_all();
        }
        let new = || (Arc::new(Slot { is_stored: matches!(verb, "list" | "watch"), ..Slot::default() }), 0);
        let (slot, unused) = slots.entry(question).or_insert_with(new);
        *unused = 0;
        slot.clone()
    }

    pub(super) fn find(&self, question: &Question) -> Option<Decision> {
        self.slots.lock().get(question)?.0.last()
    }

    pub(super) fn record(&self, slot: &Slot, is_allowed: bool) {
        let answer = if is_allowed { Answer::Granted } else { Answer::Refused };
        let former = slot.last.lock().replace(Decision { answer, made: Some(Instant::now()), probes_since: 0 });
        if slot.is_stored && former.map_or(Answer::Refused, |former| former.answer) != answer {
            self.backlog.note_for_all();
        }
    }

    /// Counts the member's latest answer to the probe, if there is a new one.
    pub fn age(&self, member: &Member) {
        let contact = Some(member.link.last_contact());
        if member.outage().is_some() || std::mem::replace(&mut *self.counted.lock(), contact) == contact {
            return;
        }
        self.slots.lock().retain(|_, (slot, unused)| {
            *unused += 1;
            let is_kept = *unused < PROBES_UNTIL_FORGOTTEN;
            if let Some(decision) = slot.last.lock().as_mut().filter(|it| it.answer != Answer::Refused) {
                decision.probes_since = decision.probes_since.saturating_add(1);
                let lapses = decision.answer == Answer::Granted && decision.probes_since > PROBES_UNTIL_LAPSE;
                if lapses {
                    decision.answer = Answer::Lapsed;
                }
                if slot.is_stored && (lapses || !is_kept) {
                    self.backlog.note_for_all();
                }
            }
            is_kept
        });
    }

    /// What is to be stored.
    pub fn grants(&self) -> HashMap<Str, Value> {
        let entry = |(question, (slot, _)): (&Question, &(Arc<Slot>, u32))| match slot.last()?.answer {
            Answer::Granted if slot.is_stored => Some((question.digest.clone(), value!("granted"))),
            Answer::Lapsed if slot.is_stored => Some((question.digest.clone(), value!("lapsed"))),
            _ => None,
        };
        self.slots.lock().iter().filter_map(entry).collect()
    }

    /// Replaces all decisions with stored ones. Another replica may have made later ones than this process has.
    pub fn recall(&self, grants: impl Iterator<Item = (Str, Value)>) {
        let entry = |(digest, state): (Str, Value)| {
            let answer = if state == "granted" { Answer::Granted } else { Answer::Lapsed };
            let last = Some(Decision { answer, made: None, probes_since: 0 }).into();
            (Question { digest }, (Arc::new(Slot { last, is_stored: true, ..Slot::default() }), 0))
        };
        *self.slots.lock() = grants.map(entry).collect();
    }
}
