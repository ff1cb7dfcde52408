//! Distributed claims (OpenID Connect Core, section 5.6.2): a token may say where to ask for its user's groups, in place of
//! listing them. The answer is another token, from any issuer.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roadstead_model::Value;
use roadstead_outbound::Client;

use super::OidcProvider;
use super::keys::{KeySet, download};
use crate::authn::TokenRefusal;
use crate::authn::jose::Jwt;

/// The most issuers of distributed claims whose keys are remembered.
const MAX_ISSUERS: usize = 16;

pub(super) struct ClaimSources {
    client: Client,
    issuers: Mutex<HashMap<String, Arc<KeySet>>>,
}

impl ClaimSources {
    pub fn new(client: Client) -> Self {
        Self { client, issuers: Mutex::default() }
    }

    fn keys_of(&self, issuer: &str) -> Arc<KeySet> {
        let mut issuers = self.issuers.lock();
        if issuers.len() >= MAX_ISSUERS && !issuers.contains_key(issuer) {
            issuers.clear();
        }
        issuers.entry(issuer.into()).or_insert_with(|| KeySet::new(issuer, None, self.client.clone())).clone()
    }
}

impl OidcProvider {
    /// The claim with the groups, if the token leaves it to another server. The token's signature must have been
    /// verified, since this calls the URL that it names.
    pub(super) async fn distributed_claim(
        &self,
        token: &Jwt<'_>,
        claim: &str,
        now: i64,
    ) -> Result<Option<Value>, TokenRefusal> {
        let claims = &token.claims;
        let is_wanted = claims.get(claim).is_none();
        let Some(name) = claims["_claim_names"][claim].as_str().filter(|_| is_wanted) else { return Ok(None) };
        let source = claims["_claim_sources"].get(name).ok_or("oidc: the source of the groups is not in the token")?;
        // A source without a URL holds aggregated claims, which Kubernetes passes over too.
        if source["endpoint"].is_zero() {
            return Ok(None);
        }

        let groups = self.ask(source["endpoint"].str(), source["access_token"].str(), claim, now).await;
        groups.map(Some).map_err(|why| format!("oidc: could not expand distributed claims: {why}").into())
    }

    async fn ask(&self, url: &str, access_token: &str, claim: &str, now: i64) -> Result<Value, TokenRefusal> {
        let reply = download(&self.sources.client, url, access_token).await?;
        let answer = Jwt::parse(reply.trim_ascii()).ok_or("the answer is not a JWT")?;
        self.check_terms(&answer, now)?;
        self.sources.keys_of(answer.claims["iss"].str()).verify(&answer, now).await?;

        Ok(answer.claims.get(claim).ok_or("the answer has no groups")?.clone())
    }
}
