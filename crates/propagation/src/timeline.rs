//! Telling the copies that this hub has written from those that a later state of it wrote.
//!
//! A hub whose directory was copied, or whose etcd was put back, would otherwise downgrade its members, or fight the
//! live hub over them. Each leader has a *term*, under a random name. Before it writes a copy, it records which
//! revision the term has reached, and the copy is signed with both. A signature whose term the store lacks, or knows
//! only up to an earlier revision, comes from a future that this hub has lost or never had.
//!
//! Signatures are keyed, because such a finding pauses the hub and so must not be open to whoever can patch a copy.

use std::sync::Arc;

use aws_lc_rs::hmac;
use roadstead_api::{Api, Result};
use roadstead_kinds::roadstead::cluster::TIMELINE;
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, value};
use roadstead_store::{Expect, Key, Record, Revision, Scope, Snapshot, Txn};

use crate::fingerprint;
use crate::ledger::{body, payload};

const TERMS: &str = "roadstead:terms";

/// How many terms are remembered. Signatures from before them all are taken to be this hub's.
const MAX_TERMS: usize = 1000;

/// When, in a hub's own history, a copy was written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WriteStamp {
    term: Str,
    reached: Revision,
    /// By the cluster's clock, since it is compared with the creation of sources and with `status.reviewedUntil`.
    pub time: Timestamp,
}

/// What a copy says about its last write.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Signature {
    Absent,
    /// It was made for another member, with another key, or by no hub at all. This is the time that it claims.
    Invalid(Timestamp),
    Valid(WriteStamp),
}

/// Makes and checks the marks of one hub on one member.
#[derive(Clone)]
pub(crate) struct Signer {
    pub hub: Str,
    member: Str,
    /// `None` until a leader has made it.
    key: Option<hmac::Key>,
}

impl Signer {
    pub fn new(snapshot: &Snapshot, hub: &str, member: &str) -> Self {
        let key = snapshot.get(&signing_key()).map(|record| hmac::Key::new(hmac::HMAC_SHA256, record.body()));
        Self { hub: hub.into(), member: member.into(), key }
    }

    pub fn sign(&self, copy: &Key, stamp: &WriteStamp) -> String {
        let said = format!("{}.{}.{}", stamp.term, stamp.reached, stamp.time.as_microsecond());
        format!("{said}.{}", self.tag(copy, &said).unwrap_or_default())
    }

    pub fn check(&self, copy: &Key, text: Option<&str>) -> Signature {
        let Some(text) = text else { return Signature::Absent };
        let (said, tag) = text.rsplit_once('.').unwrap_or_default();
        match WriteStamp::parse(said) {
            Some(stamp) if self.tag(copy, said).is_some_and(|expected| expected == tag) => Signature::Valid(stamp),
            stamp => Signature::Invalid(stamp.map_or(Timestamp::UNIX_EPOCH, |stamp| stamp.time)),
        }
    }

    fn tag(&self, copy: &Key, said: &str) -> Option<Str> {
        let subject = fingerprint::of([&self.member, &*copy.to_string(), said]);
        Some(fingerprint::of([hmac::sign(self.key.as_ref()?, subject.as_bytes())]))
    }
}

impl WriteStamp {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('.');
        Some(Self {
            term: parts.next()?.into(),
            reached: parts.next()?.parse().ok()?,
            time: Timestamp::from_microsecond(parts.next()?.parse().ok()?).ok()?,
        })
    }

    /// Whether the hub in this snapshot has lived through it.
    pub fn is_in_past_of(&self, snapshot: &Snapshot) -> bool {
        match snapshot.find(TERMS, "", &self.term) {
            Some(term) => self.reached <= Recorded::of(term).reached,
            None => {
                let scope = Scope::resource(TERMS);
                snapshot.count(&scope, None) >= MAX_TERMS
                    && snapshot.scan(&scope, None).all(|term| self.time < Recorded::of(&term).began)
            }
        }
    }
}

fn signing_key() -> Key {
    Key::new(TIMELINE, "", "key")
}

/// A term as the store has it.
struct Recorded {
    began: Timestamp,
    reached: Revision,
}

impl Recorded {
    fn of(record: &Record) -> &Self {
        record.digest(|record| {
            let stored = body(record);
            let began = stored["began"].time().unwrap_or_default();
            Self { began, reached: Revision(stored["reached"].int().unsigned_abs()) }
        })
    }
}

/// This leader's term.
pub(crate) struct Term {
    name: Str,
    began: Timestamp,
    /// Whether it has made the key. Then no copy can have been signed by this state of the hub before.
    pub is_first: bool,
    /// Held while the term's record is written, so that the writes which wait for it share one commit.
    recording: tokio::sync::Mutex<()>,
}

impl Term {
    pub async fn begin(api: &Api) -> Result<Arc<Self>> {
        let is_first = api.latest().await?.get(&signing_key()).is_none();
        if is_first {
            let secret = [random_text(), random_text()].concat();
            let mut txn = Txn::new();
            txn.require(signing_key(), Expect::Absent).put(signing_key(), payload(&secret.into()));
            api.commit_bookkeeping(txn).await?;
        }
        let name = random_text()[..12].into();
        Ok(Arc::new(Self { name, began: api.now(), is_first, recording: Default::default() }))
    }

    /// The moment to sign a copy with that was made from the hub as it was at `revision`. It is durable before it is
    /// returned.
    pub async fn stamp(&self, api: &Api, revision: Revision) -> Result<WriteStamp> {
        let _recording = self.recording.lock().await;
        let snapshot = api.store().snapshot();
        let recorded = snapshot.find(TERMS, "", &self.name).map(|term| Recorded::of(term).reached);
        let reached = match recorded {
            Some(reached) if reached >= revision => reached,
            _ => {
                let mut txn = Txn::new();
                if recorded.is_none() {
                    make_room(&snapshot, &mut txn);
                }
                let stored = value!({"began": self.began, "reached": snapshot.revision().0});
                txn.put(Key::new(TERMS, "", &self.name), payload(&stored));
                api.commit_bookkeeping(txn).await?;
                snapshot.revision()
            }
        };
        Ok(WriteStamp { term: self.name.clone(), reached, time: api.now() })
    }
}

fn make_room(snapshot: &Snapshot, txn: &mut Txn) {
    let scope = Scope::resource(TERMS);
    if snapshot.count(&scope, None) >= MAX_TERMS
        && let Some(oldest) = snapshot.scan(&scope, None).min_by_key(|term| Recorded::of(term).began)
    {
        txn.delete(oldest.key().clone());
    }
}

/// 96 random bits, as text.
fn random_text() -> Str {
    let random = aws_lc_rs::rand::generate::<[u8; 32]>(&aws_lc_rs::rand::SystemRandom::new());
    fingerprint::of([random.expect("the system has entropy").expose()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_holds_for_one_object_on_one_member() {
        let store = roadstead_store::Store::in_memory(Default::default());
        let with_key =
            |key: &str| store.snapshot().with([Record::new(signing_key(), Revision(0), payload(&key.into()))]);
        let web = Key::new("pods", "shop", "web");
        let stamp = WriteStamp { term: "a".into(), reached: Revision(7), time: Timestamp::UNIX_EPOCH };
        let signer = Signer::new(&with_key("ours"), "hub", "eu");
        let text = signer.sign(&web, &stamp);
        assert_eq!(signer.check(&web, Some(&text)), Signature::Valid(stamp));

        for found in [
            signer.check(&Key::new("pods", "shop", "db"), Some(&text)),
            signer.check(&web, Some(&text.replacen(".7.", ".8.", 1))),
            signer.check(&web, Some("")),
            Signer::new(&with_key("ours"), "hub", "us").check(&web, Some(&text)),
            Signer::new(&with_key("theirs"), "hub", "eu").check(&web, Some(&text)),
            Signer::new(&store.snapshot(), "hub", "eu").check(&web, Some("a.7.0.")),
        ] {
            assert!(matches!(found, Signature::Invalid(_)), "{found:?}");
        }
    }

    #[test]
    fn a_moment_is_past_only_as_far_as_its_term_is_recorded() {
        let term = |name: &str| {
            let stored = value!({"began": "2026-01-01T00:00:00Z", "reached": 7});
            Record::new(Key::new(TERMS, "", name), Revision(0), payload(&stored))
        };
        let stamp = |term: &str, reached| WriteStamp {
            term: term.into(),
            reached: Revision(reached),
            time: Timestamp::UNIX_EPOCH,
        };
        let snapshot = roadstead_store::Store::in_memory(Default::default()).snapshot().with([term("a")]);
        let statuses = [stamp("a", 7), stamp("a", 8), stamp("b", 1)].map(|it| it.is_in_past_of(&snapshot));
        assert_eq!(statuses, [true, false, false]);

        let full = snapshot.with((0..MAX_TERMS).map(|number| term(&number.to_string())));
        assert!(stamp("forgotten", 1).is_in_past_of(&full));
        assert!(!WriteStamp { time: Timestamp::MAX, ..stamp("b", 1) }.is_in_past_of(&full));
    }
}
