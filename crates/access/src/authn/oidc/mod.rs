//! ID tokens from an OpenID Connect provider.
//!
//! The provider is first called when a token names it, so the server starts whether or not the provider is up.

mod distributed;
mod flags;
mod keys;
mod mapping;

use std::sync::Arc;

use roadstead_model::Str;
use roadstead_model::go::quoted_list;
use roadstead_outbound::{Client, Options};

use self::distributed::ClaimSources;
pub(super) use self::keys::{IssuerKeys, KeySet};
pub(super) use self::mapping::{ClaimMapping, ClaimSource, ValidationRule};
use super::jose::Jwt;
use super::{Basis, TokenRefusal, Verified, authenticated};

/// By how many seconds the provider's clock may be ahead.
const CLOCK_LEEWAY: i64 = 300;
/// For how many seconds groups that another server has named are believed.
const DISTRIBUTED_LIFETIME: i64 = 10;

/// Where an issuer's keys come from.
#[derive(PartialEq)]
pub(super) struct IssuerAddress {
    /// The value of `iss` in its tokens.
    pub url: String,
    /// Where its discovery document is, if not at the well-known place under `url`.
    pub discovery_url: Option<String>,
    /// The PEM certificates to trust it by, in place of the system's.
    pub authorities: Option<String>,
}

pub(super) struct OidcProvider {
    address: IssuerAddress,
    /// A token must be for one of these.
    audiences: Vec<Str>,
    algorithms: Vec<Str>,
    mapping: ClaimMapping,
    keys: Arc<KeySet>,
    sources: ClaimSources,
}

impl OidcProvider {
    /// Fails if the authorities are not usable.
    pub fn new(
        address: IssuerAddress,
        audiences: Vec<Str>,
        algorithms: Vec<Str>,
        mapping: ClaimMapping,
    ) -> Result<Self, String> {
        let options = Options { ca_bundle: address.authorities.clone().map(Vec::from), ..Options::default() };
        let client = Client::new(&options).map_err(|cause| cause.to_string())?;
        let keys = KeySet::new(&address.url, address.discovery_url.as_deref(), client.clone());
        Ok(Self { address, audiences, algorithms, mapping, keys, sources: ClaimSources::new(client) })
    }

    pub fn issuer(&self) -> &str {
        &self.address.url
    }

    /// Prepares to take the place of the `current` providers. One at the same address hands over its keys, so that its
    /// outage holds up no change. An address that is new must answer, or a slip would lock its users out.
    pub async fn succeed(&mut self, current: &[Self]) -> Result<(), String> {
        match current.iter().find(|provider| provider.address == self.address) {
            Some(predecessor) => self.keys = predecessor.keys.clone(),
            None => drop(self.keys.fetch().await?),
        }
        Ok(())
    }

    pub async fn verify(&self, token: &Jwt<'_>, now: i64) -> Result<Verified, TokenRefusal> {
        // The terms come first, so that a token that could never hold does not trouble the provider. The expressions
        // come last, so that a stranger cannot make them run.
        let mut ends = self.check_terms(token, now)?;
        let keys = self.keys.verify(token, now).await?;

        let mut claims = token.claims.clone();
        if let Some(claim) = self.mapping.groups_claim()
            && let Some(groups) = self.distributed_claim(token, claim, now).await?
        {
            ends = ends.min(now + DISTRIBUTED_LIFETIME);
            claims.make_object().insert(claim, groups);
        }
        let user = self.mapping.user(claims, token.credential_id()).map_err(|why| format!("oidc: {why}"))?;

        let basis = Basis::Keys { set: self.keys.clone(), keys };
        Ok(Verified { user: authenticated(Arc::new(user)), audiences: None, ends, basis })
    }

    /// Checks when, how and for whom a token was made, and returns its end.
    fn check_terms(&self, token: &Jwt<'_>, now: i64) -> Result<i64, TokenRefusal> {
        let ends = token.time("exp")?.filter(|ends| now < *ends).ok_or("oidc: token is expired")?;
        if token.time("nbf")?.is_some_and(|start| start > now + CLOCK_LEEWAY) {
            return Err("oidc: the token is not valid yet".into());
        }
        if !self.algorithms.iter().any(|allowed| allowed == token.algorithm()) {
            let allowed = self.algorithms.join(", ");
            return Err(format!("oidc: id token signed with unsupported algorithm; allowed are {allowed}").into());
        }

        if !token.texts("aud").is_some_and(|audiences| audiences.iter().any(|it| self.audiences.contains(it))) {
            return Err(match self.audiences.as_slice() {
                [only] => format!("oidc: expected audience {only:?}").into(),
                several => format!("oidc: expected audience in {}", quoted_list(several)).into(),
            });
        }
        Ok(ends)
    }
}
