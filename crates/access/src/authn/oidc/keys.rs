//! An issuer's keys, found by discovery and fetched again as they rotate.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::Request;
use http::header::AUTHORIZATION;
use roadstead_model::{Value, json};
use roadstead_outbound::{Client, Limits};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::authn::TokenRefusal;
use crate::authn::jose::{Jwt, PublicKey};

const LIMITS: Limits = Limits { timeout: Duration::from_secs(5), reply_bytes: 1 << 20 };
/// The most keys that are taken from one key set. A token that names no key is tried with each.
const MAX_KEYS: usize = 64;
/// The least time between fetches, as anybody can cause one with a made-up token.
const FETCH_PAUSE: Duration = Duration::from_secs(1);
/// After how many seconds the keys are fetched again, to notice one that was withdrawn.
const KEYS_LIFETIME: i64 = 300;

pub(in crate::authn) type IssuerKeys = Vec<PublicKey>;

pub(in crate::authn) struct KeySet {
    issuer: String,
    discovery_url: String,
    client: Client,
    keys: ArcSwap<IssuerKeys>,
    /// In Unix time, when the keys are next fetched even though they work.
    review_at: AtomicI64,
    /// When the latest fetch began. Held during a fetch.
    fetched: Mutex<Option<Instant>>,
}

impl KeySet {
    pub fn new(issuer: &str, discovery_url: Option<&str>, client: Client) -> Arc<Self> {
        let well_known = || format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let discovery_url = discovery_url.map_or_else(well_known, String::from);
        let (keys, review_at, fetched) = Default::default();
        Arc::new(Self { issuer: issuer.into(), discovery_url, client, keys, review_at, fetched })
    }

    pub fn relies_on(&self, keys: &Arc<IssuerKeys>, now: i64) -> bool {
        now < self.review_at.load(Ordering::Relaxed) && Arc::ptr_eq(keys, &self.keys.load())
    }

    /// Requires the issuer's signature, and returns the keys as they were then.
    pub async fn verify(self: &Arc<Self>, token: &Jwt<'_>, now: i64) -> Result<Arc<IssuerKeys>, TokenRefusal> {
        let postponed = |at| (now >= at).then_some(now + KEYS_LIFETIME);
        let is_due = self.review_at.try_update(Ordering::Relaxed, Ordering::Relaxed, postponed).is_ok();
        let known = self.keys.load_full();
        if !is_due && token.is_signed_by(&known) {
            return Ok(known);
        }

        // Others wait for this fetch, so it must outlive a request that is given up.
        tokio::spawn(self.clone().refresh()).await.ok();
        let fresh = self.keys.load_full();
        if token.is_signed_by(&fresh) { Ok(fresh) } else { Err("oidc: failed to verify id token signature".into()) }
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
        match self.fetch().await {
            Ok(keys) if keys == **self.keys.load() => {}
            Ok(keys) => self.keys.store(Arc::new(keys)),
            Err(cause) => tracing::warn!(issuer = self.issuer, ?cause, "cannot fetch the OIDC keys"),
        }
    }

    /// The keys that the issuer publishes now.
    pub async fn fetch(&self) -> Result<IssuerKeys, String> {
        let discovery = self.get(&self.discovery_url).await?;
        if discovery["issuer"] != self.issuer.as_str() {
            return Err(format!("the provider calls itself {:.200}", discovery["issuer"].str()));
        }

        let set = self.get(discovery["jwks_uri"].str()).await?;
        let keys = set["keys"].as_array().ok_or("jwks_uri leads to no key set")?;
        Ok(keys.iter().filter_map(PublicKey::from_jwk).take(MAX_KEYS).collect())
    }

    async fn get(&self, url: &str) -> Result<Value, String> {
        let body = download(&self.client, url, "").await?;
        Ok(json::parse(&body).map_err(|cause| format!("GET {url:.200}: {cause}"))?.value)
    }
}

/// The body at a URL, asked for with a bearer token unless that is empty.
pub(super) async fn download(client: &Client, url: &str, token: &str) -> Result<Bytes, String> {
    let failed = |cause: &dyn std::fmt::Display| format!("GET {url:.200}: {cause}");
    let mut request = Request::get(url);
    if !token.is_empty() {
        request = request.header(AUTHORIZATION, format!("Bearer {token}"));
    }

    let request = request.body(Bytes::new()).map_err(|it| failed(&it))?;
    let reply = client.follow(request, LIMITS).await.map_err(|it| failed(&it))?;
    if reply.status().is_success() { Ok(reply.into_body()) } else { Err(failed(&reply.status())) }
}
