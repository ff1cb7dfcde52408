//! The stored objects that a token is bound to. It is valid only while they exist.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_model::Str;
use roadstead_store::{Key, Record, Snapshot, stored};

use super::SecretUsage;
use crate::authn::TokenRefusal;
use crate::cache::Fingerprint;

/// By how many seconds the clocks of two servers may differ.
pub(super) const LEEWAY: i64 = 60;
const SECONDS_A_DAY: i64 = 24 * 60 * 60;
/// kube-controller-manager retires a token Secret that has long gone unused by giving it this label.
const RETIRED_LABEL: &str = "kubernetes.io/legacy-token-invalid-since";

pub struct BoundObjects {
    /// The objects' keys, each with its uid. The first is the ServiceAccount.
    objects: Vec<(Key, Str)>,
    token_secret: Option<TokenSecret>,
}

/// The Secret that must hold the token.
struct TokenSecret {
    key: Key,
    token: Fingerprint,
    /// The revision at which the Secret was last seen to hold the token, so that it is not parsed for each request.
    seen_at: AtomicU64,
    /// The day on which its use was last noted.
    noted_on: AtomicI64,
}

impl BoundObjects {
    pub(super) fn of_account(namespace: &str, name: &str, uid: &str) -> Self {
        Self { objects: vec![(Key::new("serviceaccounts", namespace, name), uid.into())], token_secret: None }
    }

    pub(super) fn bind(&mut self, resource: &str, name: &str, uid: &str) {
        let key = Key::new(resource, if resource == "nodes" { "" } else { self.namespace() }, name);
        self.objects.push((key, uid.into()));
    }

    pub(super) fn kept_in(mut self, secret: &str, token: Fingerprint) -> Self {
        self.token_secret = Some(TokenSecret {
            key: Key::new("secrets", self.namespace(), secret),
            token,
            seen_at: 0.into(),
            noted_on: 0.into(),
        });
        self
    }

    fn namespace(&self) -> &str {
        &self.objects[0].0.namespace
    }

    pub(crate) fn check(&self, snapshot: &Snapshot, usage: &SecretUsage, now: i64) -> Result<(), TokenRefusal> {
        let find = |key: &Key| snapshot.find(&key.resource, &key.namespace, &key.name);
        // A pod's deletionTimestamp is the end of its grace period, in which it still needs its token.
        let is_over =
            |record: &Record| self.token_secret.is_some() || deleted_at(record).is_none_or(|at| at + LEEWAY < now);
        for (key, uid) in &self.objects {
            let record = find(key);
            if record.is_none_or(|record| record.uid() != uid || (record.is_deleting() && is_over(record))) {
                return Err(ended_with(key, uid, record));
            }
        }
        match &self.token_secret {
            Some(token_secret) if !find(&token_secret.key).is_some_and(|secret| token_secret.holds_token(secret)) => {
                Err(format!("the token is no longer valid in {}", token_secret.key).into())
            }
            Some(token_secret) => {
                let day = now / SECONDS_A_DAY;
                if token_secret.noted_on.load(Ordering::Relaxed) != day && usage.note(&token_secret.key) {
                    token_secret.noted_on.store(day, Ordering::Relaxed);
                }
                Ok(())
            }
            None => Ok(()),
        }
    }
}

impl TokenSecret {
    fn holds_token(&self, secret: &Record) -> bool {
        if self.seen_at.load(Ordering::Relaxed) == secret.revision().0 {
            return true;
        }
        let held = stored::decode(secret).ok().and_then(|it| BASE64_STANDARD.decode(it.at("data.token").str()).ok());
        let holds = !secret.is_deleting()
            && secret.label(RETIRED_LABEL).is_none_or(str::is_empty)
            && held.is_some_and(|held| Fingerprint::of(&held) == self.token);
        if holds {
            self.seen_at.store(secret.revision().0, Ordering::Relaxed);
        }
        holds
    }
}

/// Why a token has ended with an object, in Kubernetes' words. `present` is what has the object's name now.
fn ended_with(key: &Key, uid: &str, present: Option<&Record>) -> TokenRefusal {
    let Key { namespace, name, .. } = key;
    match present {
        _ if key.resource != "serviceaccounts" => "service account token has been invalidated".into(),
        None => format!("serviceaccounts {name:?} not found").into(),
        Some(other) if other.uid() != uid => {
            format!("service account UID ({}) does not match claim ({uid})", other.uid()).into()
        }
        Some(_) => format!("service account {namespace}/{name} has been deleted").into(),
    }
}

fn deleted_at(record: &Record) -> Option<i64> {
    Some(stored::decode(record).ok()?.at("metadata.deletionTimestamp").time()?.as_second())
}
