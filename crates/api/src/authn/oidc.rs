//! ID tokens from an OpenID Connect provider.
//!
//! The provider is first called when a token names it, so the server starts whether or not the provider is up.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::{Request, Uri};
use roadstead_model::{Str, User, Value, json};
use roadstead_outbound::{Client, Limits, Options};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::jose::{ALGORITHMS, Jwt, PublicKey};
use super::{Basis, CREDENTIAL_ID, OidcSettings, Refusal, Verified, authenticated, read_file};
use crate::SettingsError;

const LIMITS: Limits = Limits { timeout: Duration::from_secs(5), reply_bytes: 1 << 20 };
/// Keys taken from one key set. A token that names none of them is tried with each.
const MAX_KEYS: usize = 64;
/// The least time between fetches, as anybody can cause one with a made-up token.
const FETCH_PAUSE: Duration = Duration::from_secs(1);
/// After how many seconds the keys are fetched again, to notice one that was withdrawn.
const KEYS_LIFETIME: i64 = 300;
/// By how many seconds the provider's clock may be ahead.
const CLOCK_LEEWAY: i64 = 300;

pub(super) type Keys = Vec<PublicKey>;

pub(super) struct Provider {
    settings: OidcSettings,
    client: Client,
    keys: ArcSwap<Keys>,
    /// In Unix time, when the keys are next fetched even though they work.
    review_at: AtomicI64,
    /// When the latest fetch began. Held during a fetch.
    fetched: Mutex<Option<Instant>>,
}

impl Provider {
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
        let (keys, review_at, fetched) = Default::default();
        Ok(Self { settings: settings.clone(), client, keys, review_at, fetched })
    }

    pub fn has_issued(&self, token: &Jwt<'_>) -> bool {
        token.claims["iss"] == self.settings.issuer_url.as_str()
    }

    /// Whether a token that these keys verified needs no second look.
    pub fn relies_on(&self, keys: &Arc<Keys>, now: i64) -> bool {
        now < self.review_at.load(Ordering::Relaxed) && Arc::ptr_eq(keys, &self.keys.load())
    }

    pub async fn verify(self: &Arc<Self>, token: &Jwt<'_>, now: i64) -> Result<Verified, Refusal> {
        // The claims come first, so that a token that could never hold does not trouble the provider.
        let ends = self.check_claims(token, now)?;
        let user = authenticated(Arc::new(self.user(token)?));
        let postponed = |at| (now >= at).then_some(now + KEYS_LIFETIME);
        let is_due = self.review_at.try_update(Ordering::Relaxed, Ordering::Relaxed, postponed).is_ok();
        let mut keys = self.keys.load_full();
        if is_due || !token.is_signed_by(&keys) {
            // Others wait for this fetch, so it must outlive a request that is given up.
            tokio::spawn(self.clone().refresh()).await.ok();
            keys = self.keys.load_full();
            if !token.is_signed_by(&keys) {
                return Err("no known key of its issuer has signed the token".into());
            }
        }
        Ok(Verified { user, audiences: None, ends, basis: Basis::Keys(keys) })
    }

    /// Returns the token's end.
    fn check_claims(&self, token: &Jwt<'_>, now: i64) -> Result<i64, Refusal> {
        let (settings, claims) = (&self.settings, &token.claims);
        let ends = token.time("exp")?.filter(|ends| now < *ends).ok_or("the token has expired")?;
        if token.time("nbf")?.is_some_and(|start| start > now + CLOCK_LEEWAY) {
            return Err("the token is not valid yet".into());
        }
        if !settings.signing_algs.iter().any(|allowed| allowed == token.algorithm()) {
            return Err("the token's algorithm is not among --oidc-signing-algs".into());
        }
        if !token.texts("aud").is_some_and(|audiences| audiences.iter().any(|it| *it == settings.client_id)) {
            return Err("the token is meant for another client".into());
        }
        if settings.username_claim == "email" && claims.get("email_verified").is_some_and(|it| !it.is_true()) {
            return Err("the token's email address is not verified".into());
        }
        match settings.required_claims.iter().find(|(name, wanted)| claims[name.as_str()] != wanted.as_str()) {
            Some((name, _)) => Err(format!("the claim {name} does not have the required value").into()),
            None => Ok(ends),
        }
    }

    fn user(&self, token: &Jwt<'_>) -> Result<User, Refusal> {
        let OidcSettings { issuer_url, username_claim, groups_claim, groups_prefix, .. } = &self.settings;
        let name = match (token.claims[username_claim.as_str()].str(), self.settings.username_prefix.as_str()) {
            ("", _) => return Err(format!("the claim {username_claim} holds no name").into()),
            (name, "") if username_claim != "email" => format!("{issuer_url}#{name}"),
            (name, "-") => name.into(),
            (name, prefix) => format!("{prefix}{name}"),
        };
        let groups = if groups_claim.is_empty() { Some(Vec::new()) } else { token.texts(groups_claim) };
        let groups = groups.ok_or_else(|| format!("the claim {groups_claim} is not text"))?;
        Ok(User {
            name: name.into(),
            groups: groups.iter().map(|group| Str::from(format!("{groups_prefix}{group}"))).collect(),
            extra: token.credential_id().map(|id| (CREDENTIAL_ID.into(), vec![id])).into_iter().collect(),
            ..User::default()
        })
    }

    /// Returns after a fetch that began after the call. If it fails, the known keys stay.
    async fn refresh(self: Arc<Self>) {
        let asked = Instant::now();
        let mut fetched = self.fetched.lock().await;
        match *fetched {
            Some(latest) if latest > asked => return,
            Some(latest) => sleep_until(latest + FETCH_PAUSE).await,
            None => {}
        }
        *fetched = Some(Instant::now());
        match self.fetch_keys().await {
            Ok(keys) if keys == **self.keys.load() => {}
            Ok(keys) => self.keys.store(Arc::new(keys)),
            Err(cause) => tracing::warn!(issuer = self.settings.issuer_url, ?cause, "cannot fetch the OIDC keys"),
        }
    }

    async fn fetch_keys(&self) -> Result<Keys, String> {
        let issuer = self.settings.issuer_url.as_str();
        let discovery = self.get(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'))).await?;
        if discovery["issuer"] != issuer {
            return Err(format!("the provider calls itself {:.200}", discovery["issuer"].str()));
        }
        let set = self.get(discovery["jwks_uri"].str()).await?;
        let keys = set["keys"].as_array().ok_or("jwks_uri leads to no key set")?;
        Ok(keys.iter().filter_map(PublicKey::from_jwk).take(MAX_KEYS).collect())
    }

    async fn get(&self, url: &str) -> Result<Value, String> {
        let failed = |cause: &dyn std::fmt::Display| format!("GET {url:.200}: {cause}");
        let request = Request::get(url).header("accept", "application/json").body(Bytes::new());
        let reply = self.client.send(request.map_err(|it| failed(&it))?, LIMITS).await.map_err(|it| failed(&it))?;
        if !reply.status().is_success() {
            return Err(failed(&reply.status()));
        }
        Ok(json::parse(reply.body()).map_err(|it| failed(&it))?.value)
    }
}
