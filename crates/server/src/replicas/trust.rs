//! Why the holder believes what a replica says about a caller.
//!
//! A replica introduces itself by storing the fingerprint of its certificate, and the handshake proves that it has the key.
//! Whoever can write to the store is an administrator already.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use roadstead_api::{Api, Result};
use roadstead_model::{Status, User, json, value};
use roadstead_store::{Envelope, Key, Scope, Txn};

use super::ReplicaRequest;

const RESOURCE: &str = "roadstead:fleet-replicas";
/// How many fingerprints are kept. Most are of processes that have ended, and one that is still in use is stored again.
const MAX_INTRODUCED: usize = 64;

const CALLER: HeaderName = HeaderName::from_static("roadstead-caller");

pub(super) fn is_introduced(api: &Api, fingerprint: &str) -> bool {
    api.store().snapshot().find(RESOURCE, "", fingerprint).is_some()
}

pub(super) async fn introduce(api: &Api, fingerprint: &str) -> Result<()> {
    if is_introduced(api, fingerprint) {
        return Ok(());
    }
    let (mut txn, mut others) =
        (Txn::new(), Vec::from_iter(api.store().snapshot().scan(&Scope::resource(RESOURCE), None)));
    others.sort_by_key(|record| std::cmp::Reverse(record.revision()));
    for oldest in others.iter().skip(MAX_INTRODUCED - 1) {
        txn.delete(oldest.key().clone());
    }
    txn.put(Key::new(RESOURCE, "", fingerprint), Envelope::default().encode());
    api.store().commit(txn).await.map(drop).map_err(Status::unavailable)
}

/// Names the authenticated caller in a header for the holder, replacing any such header that the caller has sent.
pub(super) fn name_caller(headers: &mut HeaderMap, caller: &User, source: IpAddr) {
    let said = json::to_vec(&value!({"user": caller.to_value(), "source": source.to_string()}));
    headers.insert(CALLER, HeaderValue::try_from(BASE64_STANDARD.encode(said)).expect("base64 is plain text"));
}

pub(super) fn read_caller(headers: &HeaderMap) -> Result<ReplicaRequest> {
    let read = || {
        let said = json::parse_stored(&BASE64_STANDARD.decode(headers.get(CALLER)?).ok()?).ok()?;
        let caller = Some(User::from_value(&said["user"])).filter(|caller| !caller.name.is_empty())?;
        Some(ReplicaRequest::Request { caller: caller.into(), source: said["source"].str().parse().ok()? })
    };
    read().ok_or_else(Status::unauthorized)
}
