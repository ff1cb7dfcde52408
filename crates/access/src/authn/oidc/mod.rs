//! ID tokens from an OpenID Connect provider.
//!
//! The provider is first called when a token names it, so the server starts whether or not the provider is up.

mod distributed;
mod keys;

use std::sync::Arc;

use http::Uri;
use roadstead_model::{Str, User};
use roadstead_outbound::{Client, Options};

use self::distributed::ClaimSources;
pub(super) use self::keys::IssuerKeys;
use self::keys::KeySet;
use super::jose::{ALGORITHMS, Jwt};
use super::{Basis, CREDENTIAL_ID, OidcSettings, TokenRefusal, Verified, authenticated, read_file};
use roadstead_model::SettingsError;

/// By how many seconds the provider's clock may be ahead.
const CLOCK_LEEWAY: i64 = 300;
/// For how many seconds groups that another server has named are believed.
const DISTRIBUTED_LIFETIME: i64 = 10;

pub(super) struct OidcProvider {
    settings: OidcSettings,
    keys: Arc<KeySet>,
    sources: ClaimSources,
}

impl OidcProvider {
    pub fn new(settings: &OidcSettings) -> Result<Self, SettingsError> {
        let url = &settings.issuer_url;
        if !url.starts_with("https://") || url.contains(['?', '#']) || url.parse::<Uri>().is_err() {
            return Err(SettingsError::new("oidc-issuer-url", "it must be an https URL without a query or fragment"));
        }
        for (flag, text) in [("oidc-client-id", &settings.client_id), ("oidc-username-claim", &settings.username_claim)]
        {
            if text.is_empty() {
                return Err(SettingsError::new(flag, "it cannot be empty"));
            }
        }
        if let Some(unknown) = settings.signing_algs.iter().find(|name| !ALGORITHMS.contains(&name.as_str())) {
            let problem = format!("{unknown:?} is not one of {}", ALGORITHMS.join(", "));
            return Err(SettingsError::new("oidc-signing-algs", problem));
        }
        let client = |bundle: Option<&str>| {
            Client::new(&Options { ca_bundle: bundle.map(Vec::from), ..Options::default() })
                .map_err(|it| it.to_string())
        };
        let client = match &settings.ca_file {
            Some(path) => read_file("oidc-ca-file", path, |bundle| client(Some(bundle)))?,
            None => client(None).map_err(|problem| SettingsError::new("oidc-issuer-url", problem))?,
        };
        Ok(Self {
            settings: settings.clone(),
            keys: KeySet::new(url, client.clone()),
            sources: ClaimSources::new(client),
        })
    }

    pub fn has_issued(&self, token: &Jwt<'_>) -> bool {
        token.claims["iss"] == self.settings.issuer_url.as_str()
    }

    /// Whether a token that these keys verified needs no second look.
    pub fn relies_on(&self, keys: &Arc<IssuerKeys>, now: i64) -> bool {
        self.keys.relies_on(keys, now)
    }

    pub async fn verify(&self, token: &Jwt<'_>, now: i64) -> Result<Verified, TokenRefusal> {
        // The claims come first, so that a token that could never hold does not trouble the provider.
        let mut ends = self.check_terms(token, now)?;
        let mut user = self.user(token)?;
        let keys = self.keys.verify(token, now).await?;

        let OidcSettings { groups_claim, groups_prefix, .. } = &self.settings;
        let groups = match self.distributed_groups(token, now).await? {
            Some(groups) => {
                ends = ends.min(now + DISTRIBUTED_LIFETIME);
                groups
            }
            None if groups_claim.is_empty() => Vec::new(),
            None => self.groups(token)?,
        };
        user.groups = groups.iter().map(|group| Str::from(format!("{groups_prefix}{group}"))).collect();

        Ok(Verified { user: authenticated(Arc::new(user)), audiences: None, ends, basis: Basis::Keys(keys) })
    }

    /// Checks when, how and for whom a token was made, and returns its end.
    fn check_terms(&self, token: &Jwt<'_>, now: i64) -> Result<i64, TokenRefusal> {
        let ends = token.time("exp")?.filter(|ends| now < *ends).ok_or("oidc: token is expired")?;
        if token.time("nbf")?.is_some_and(|start| start > now + CLOCK_LEEWAY) {
            return Err("oidc: the token is not valid yet".into());
        }
        if !self.settings.signing_algs.iter().any(|allowed| allowed == token.algorithm()) {
            return Err("oidc: id token signed with unsupported algorithm; see --oidc-signing-algs".into());
        }

        let client = &self.settings.client_id;
        if !token.texts("aud").is_some_and(|audiences| audiences.iter().any(|it| it == client)) {
            return Err(format!("oidc: expected audience {client:?}").into());
        }
        Ok(ends)
    }

    /// The user, as yet without groups.
    fn user(&self, token: &Jwt<'_>) -> Result<User, TokenRefusal> {
        let OidcSettings { issuer_url, username_claim, required_claims, .. } = &self.settings;
        let claims = &token.claims;
        if username_claim == "email" && claims.get("email_verified").is_some_and(|it| !it.is_true()) {
            return Err("oidc: email not verified".into());
        }
        if let Some((name, _)) = required_claims.iter().find(|(name, wanted)| claims[name.as_str()] != wanted.as_str())
        {
            return Err(format!("oidc: required claim {name} value does not match").into());
        }

        let name = match (claims[username_claim.as_str()].str(), self.settings.username_prefix.as_str()) {
            ("", _) => return Err(format!("oidc: the claim {username_claim} holds no name").into()),
            (name, "") if username_claim != "email" => format!("{issuer_url}#{name}"),
            (name, "-") => name.into(),
            (name, prefix) => format!("{prefix}{name}"),
        };
        Ok(User {
            name: name.into(),
            extra: token.credential_id().map(|id| (CREDENTIAL_ID.into(), vec![id])).into_iter().collect(),
            ..User::default()
        })
    }

    fn groups(&self, token: &Jwt<'_>) -> Result<Vec<Str>, TokenRefusal> {
        let claim = &self.settings.groups_claim;
        token.texts(claim).ok_or_else(|| format!("oidc: the claim {claim} is not text").into())
    }
}
