//! Authentication: from the credentials of a request to the user who made it.

mod bearer;
mod config;
mod jose;
mod oidc;
mod providers;
mod request_header;
mod review;
pub mod service_account;
mod settings;
#[cfg(test)]
mod tests;
mod token_file;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwap;
use http::HeaderMap;
use percent_encoding::percent_decode_str;
use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Clock, SettingsError, Status, Str, User};
use roadstead_store::Store;

use self::jose::Jwt;
use self::oidc::{IssuerKeys, KeySet};
use self::providers::{ConfigSource, Providers};
pub use self::request_header::RequestHeaders;
use self::service_account::{BoundObjects, Issuer};
pub use self::settings::{OidcSettings, ServiceAccountSettings, Settings};
use self::token_file::TokenFile;
use crate::Result;
use crate::cache::Fingerprint;

/// The key in [`User::extra`] that tells one credential of a user from another.
pub const CREDENTIAL_ID: &str = "authentication.kubernetes.io/credential-id";

/// The result of verifying a connection's client certificate.
#[derive(Clone, Debug, Default)]
pub enum ClientCertificate {
    /// No certificate was shown.
    #[default]
    Absent,
    /// A certificate was shown, and is not valid.
    Refused,
    /// The certificate names this user.
    Of(Arc<User>),
    /// The certificate is from an authority for front proxies.
    Proxy {
        /// The certificate's common name.
        name: Str,
        /// What the certificate counts as in a request whose headers name no user.
        otherwise: Arc<ClientCertificate>,
    },
}

/// Why a token is not valid. It is for the log and for a TokenReview, never for the token's bearer.
type TokenRefusal = Cow<'static, str>;

/// The refusal of a token that is not in the token file, nor from a known issuer.
const UNRECOGNIZED: &str = "invalid bearer token";

/// A token whose signature is valid. What can change afterwards is checked at each use.
struct Verified {
    user: Arc<User>,
    /// Whom the token is for. `None` is the API itself, by any of its names.
    audiences: Option<Vec<Str>>,
    /// When the token expires: the first second, in Unix time, in which it is not valid.
    ends: i64,
    basis: Basis,
}

enum Basis {
    Lasting,
    Objects(BoundObjects),
    /// An issuer's keys, as they were when they verified the token.
    Keys {
        set: Arc<KeySet>,
        keys: Arc<IssuerKeys>,
    },
}

/// Where a request without credentials is served.
#[derive(Clone, PartialEq)]
enum AnonymousAccess {
    Nowhere,
    Everywhere,
    /// At exactly these paths.
    At(Vec<Str>),
}

impl AnonymousAccess {
    fn covers(&self, encoded_path: &str) -> bool {
        match self {
            Self::Nowhere => false,
            Self::Everywhere => true,
            Self::At(paths) => paths.iter().any(|path| percent_decode_str(encoded_path).eq(path.bytes())),
        }
    }
}

/// Tells who is calling.
pub struct Authenticator {
    clock: Clock,
    request_headers: RequestHeaders,
    anonymous: Arc<User>,
    anonymous_access: AnonymousAccess,
    audiences: Vec<Str>,
    token_file: TokenFile,
    issuer: Issuer,
    providers: ArcSwap<Providers>,
    config: Option<ConfigSource>,
    usage: service_account::SecretUsage,
    store: Store,
}

impl Authenticator {
    /// Reads the files that the settings name. Service account tokens are checked against the store.
    pub fn new(settings: &Settings, store: Store, clock: Clock) -> Result<Self, SettingsError> {
        let issuers = &settings.service_accounts.issuers;
        let (providers, config) = Providers::load(settings)?;
        let by_flag = if settings.anonymous { AnonymousAccess::Everywhere } else { AnonymousAccess::Nowhere };
        let audiences = if settings.api_audiences.is_empty() { issuers } else { &settings.api_audiences };
        Ok(Self {
            anonymous: Arc::new(User::new(User::ANONYMOUS, &[User::UNAUTHENTICATED])),
            anonymous_access: config.as_ref().and_then(|config| config.anonymous.clone()).unwrap_or(by_flag),
            audiences: audiences.iter().map(Str::from).collect(),
            token_file: settings.token_file.as_deref().map(TokenFile::read).transpose()?.unwrap_or_default(),
            issuer: Issuer::new(&settings.service_accounts)?,
            providers: ArcSwap::from_pointee(providers),
            config,
            usage: Default::default(),
            request_headers: settings.request_headers.clone(),
            clock,
            store,
        })
    }

    /// The user of the first valid credential: a proxy's headers, the client certificate, then the bearer token. Only a
    /// caller who showed none is anonymous, and only at a `path` that is open to that.
    pub async fn authenticate(
        &self,
        path: &str,
        headers: &HeaderMap,
        certificate: &ClientCertificate,
    ) -> Result<Arc<User>> {
        let certificate = match certificate {
            ClientCertificate::Proxy { name, otherwise } => {
                if let Some(user) = self.request_headers.user(name, headers) {
                    return Ok(authenticated(Arc::new(user)));
                }
                otherwise
            }
            plain => plain,
        };
        let user = match (certificate, bearer::token(headers)) {
            (ClientCertificate::Of(user), _) => Some(authenticated(user.clone())),
            (_, Some(token)) => {
                let user = self.verify(&token).await?.and_then(|it| self.user_of(&it));
                user.inspect_err(|cause| tracing::debug!(?cause, "a token is refused")).ok()
            }
            (ClientCertificate::Refused | ClientCertificate::Proxy { .. }, None) => None,
            (ClientCertificate::Absent, None) => self.anonymous_access.covers(path).then(|| self.anonymous.clone()),
        };
        user.ok_or_else(Status::unauthorized)
    }

    /// The audiences of a token that is meant for the API.
    pub fn audiences(&self) -> &[Str] {
        &self.audiences
    }

    /// What signs the tokens of service accounts.
    pub fn issuer(&self) -> &Issuer {
        &self.issuer
    }

    /// The token Secrets that have been used.
    pub fn secret_usage(&self) -> &service_account::SecretUsage {
        &self.usage
    }

    /// The user of a token that is meant for the API.
    fn user_of(&self, verified: &Verified) -> Result<Arc<User>, TokenRefusal> {
        match &verified.audiences {
            Some(own) if !self.audiences.iter().any(|audience| own.contains(audience)) => {
                Err("the token is meant for another audience".into())
            }
            _ => Ok(verified.user.clone()),
        }
    }

    /// What a token says, if it is valid at this moment for any audience. The outer error means that this could not be
    /// found out.
    async fn verify(&self, token: &[u8]) -> Result<Result<Arc<Verified>, TokenRefusal>> {
        let fingerprint = Fingerprint::of(token);
        if let Some(listed) = self.token_file.find(&fingerprint) {
            return Ok(Ok(listed.clone()));
        }
        let now = self.clock.now().as_second();
        let known = self.providers.load().verified.get(&fingerprint);
        if let Some(known) = known.filter(|known| self.check(known, now).is_ok()) {
            return Ok(Ok(known));
        }
        let providers = self.providers.load_full();
        // Boxed, so that the future of every request need not have room for a call to the identity provider.
        let verified = match Box::pin(self.verify_signed(&providers, token, now)).await {
            Ok(verified) => Arc::new(verified),
            Err(refusal) => return Ok(Err(refusal)),
        };
        // Another replica may have just created the account.
        if matches!(verified.basis, Basis::Objects(_)) && now < verified.ends && self.check(&verified, now).is_err() {
            self.store.sync().await.map_err(Status::unavailable)?;
        }
        Ok(self.check(&verified, now).map(|()| {
            providers.verified.insert(fingerprint, verified.clone());
            verified
        }))
    }

    async fn verify_signed(&self, providers: &Providers, token: &[u8], now: i64) -> Result<Verified, TokenRefusal> {
        let token = Jwt::parse(token).ok_or(UNRECOGNIZED)?;
        if let Some(provider) = providers.list.iter().find(|provider| token.claims["iss"] == provider.issuer()) {
            return provider.verify(&token, now).await;
        }
        self.issuer.verify(&token, now)
    }

    fn check(&self, verified: &Verified, now: i64) -> Result<(), TokenRefusal> {
        match &verified.basis {
            _ if now >= verified.ends => Err("service account token has expired".into()),
            Basis::Lasting => Ok(()),
            Basis::Objects(bound_objects) => bound_objects.check(&self.store.snapshot(), &self.usage, now),
            Basis::Keys { set, keys } if set.relies_on(keys, now) => Ok(()),
            Basis::Keys { .. } => Err("the issuer's keys have changed".into()),
        }
    }
}

/// Adds `system:authenticated`. Costs nothing for a user who has been through it before.
pub fn authenticated(mut user: Arc<User>) -> Arc<User> {
    if !(user.is_in(User::AUTHENTICATED) || user.is_in(User::UNAUTHENTICATED) || user.name == User::ANONYMOUS) {
        Arc::make_mut(&mut user).groups.push(User::AUTHENTICATED.into());
    }
    user
}

/// Whether a key of [`User::extra`] is a domain and a path in lower case, such as `example.com/team`.
pub(crate) fn is_extra_key(key: &str) -> bool {
    let fits_a_path = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "/-._~%!$&'()*+,;=:".contains(c);
    let Some((domain, path)) = key.split_once('/') else { return false };
    DNS_SUBDOMAIN.accepts(domain) && !path.is_empty() && path.chars().all(fits_a_path)
}

/// Reads the file that a flag names. No error quotes it.
fn read_file<T>(
    flag: &'static str,
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, SettingsError> {
    let text = std::fs::read_to_string(path);
    let text = text.map_err(|cause| SettingsError::new(flag, format!("cannot read {path:?}: {cause}")))?;
    let parsed = parse(&text.replace('\u{feff}', ""));
    parsed.map_err(|cause| SettingsError::new(flag, format!("{path:?} is not usable: {cause}")))
}
