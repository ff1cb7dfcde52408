//! From a service account token to its user and the objects that it depends on.

use std::sync::Arc;

use roadstead_model::{Str, User, Value};

use super::bound_objects::LEEWAY;
use super::{
    BOUND_CLAIM, BoundObjects, Issuer, LEGACY_CLAIM, LEGACY_ISSUER, NODE_NAME, NODE_UID, POD_NAME, POD_UID, user,
};
use crate::authn::jose::Jwt;
use crate::authn::{Basis, CREDENTIAL_ID, TokenRefusal, UNRECOGNIZED, Verified, authenticated};
use crate::cache::Fingerprint;

impl Issuer {
    pub(in crate::authn) fn verify(&self, token: &Jwt<'_>, now: i64) -> Result<Verified, TokenRefusal> {
        let issuer = token.claims["iss"].str();
        if issuer != LEGACY_ISSUER && !self.settings.issuers.iter().any(|own| own == issuer) {
            return Err(UNRECOGNIZED.into());
        }
        if !token.is_signed_by(&self.keys) {
            return Err("invalid signature, no keys found".into());
        }
        if issuer == LEGACY_ISSUER { self.read_legacy(token) } else { read_bound(token, now) }
    }

    fn read_legacy(&self, token: &Jwt<'_>) -> Result<Verified, TokenRefusal> {
        let claims = ["namespace", "service-account.name", "service-account.uid", "secret.name"]
            .map(|name| token.claims[&*[LEGACY_CLAIM, name].concat()].str());
        let [namespace, name, uid, secret] = claims;
        let user = User { uid: uid.into(), ..user(namespace, name) };
        if claims.contains(&"") || token.claims["sub"] != user.name.as_str() {
            return Err("the token does not name its account and Secret".into());
        }
        let bound_objects = BoundObjects::of_account(namespace, name, uid).kept_in(secret, Fingerprint::of(token.text));
        let basis = if self.settings.lookup { Basis::Objects(bound_objects) } else { Basis::Lasting };
        Ok(Verified { user: authenticated(Arc::new(user)), audiences: None, ends: i64::MAX, basis })
    }
}

fn read_bound(token: &Jwt<'_>, now: i64) -> Result<Verified, TokenRefusal> {
    if token.time("nbf")?.max(token.time("iat")?).is_some_and(|start| start > now + LEEWAY) {
        return Err("service account token is not valid yet".into());
    }
    let bound = &token.claims[BOUND_CLAIM];
    let (namespace, account, pod, node) =
        (bound["namespace"].str(), &bound["serviceaccount"], &bound["pod"], &bound["node"]);
    let mut bound_objects = BoundObjects::of_account(namespace, account["name"].str(), account["uid"].str());
    // A pod's token only mentions the node.
    let owning_node = if pod.is_null() { node } else { &Value::Null };
    for (resource, object) in [("pods", pod), ("secrets", &bound["secret"]), ("nodes", owning_node)] {
        if !object.is_null() {
            bound_objects.bind(resource, object["name"].str(), object["uid"].str());
        }
    }

    let objects =
        [(POD_NAME, &pod["name"]), (POD_UID, &pod["uid"]), (NODE_NAME, &node["name"]), (NODE_UID, &node["uid"])];
    let objects =
        objects.into_iter().filter(|(_, text)| !text.is_zero()).map(|(key, text)| (key, Str::from(text.str())));
    let extra = objects.chain(token.credential_id().map(|id| (CREDENTIAL_ID, id)));
    let extra = extra.map(|(key, text)| (key.into(), vec![text])).collect();
    let user = User { uid: account["uid"].str().into(), extra, ..user(namespace, account["name"].str()) };
    Ok(Verified {
        user: authenticated(Arc::new(user)),
        audiences: Some(token.texts("aud").ok_or("the claim aud is not text")?).filter(|named| !named.is_empty()),
        ends: token.time("exp")?.unwrap_or(i64::MAX).saturating_add(LEEWAY),
        basis: Basis::Objects(bound_objects),
    })
}
