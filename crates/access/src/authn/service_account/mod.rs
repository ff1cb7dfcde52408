//! Service accounts as users, and the issuer of their tokens.

mod bound_objects;
mod usage;
mod verify;

use std::time::Duration;

use http::HeaderMap;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{SettingsError, Status, Str, User, Value, value};
use rustls::pki_types::PrivateKeyDer;

pub(super) use self::bound_objects::BoundObjects;
pub use self::usage::SecretUsage;
use super::jose::{Jwt, PublicKey, SigningKey};
use super::{ServiceAccountSettings, bearer, read_file};
use crate::Result;

/// The key in [`User::extra`] for the pod that a token is bound to.
pub const POD_NAME: &str = "authentication.kubernetes.io/pod-name";
/// The key in [`User::extra`] for the uid of the pod that a token is bound to.
pub const POD_UID: &str = "authentication.kubernetes.io/pod-uid";
/// The key in [`User::extra`] for the node that a token is bound to, or that its pod is on.
pub const NODE_NAME: &str = "authentication.kubernetes.io/node-name";
/// The key in [`User::extra`] for the uid of the token's node.
pub const NODE_UID: &str = "authentication.kubernetes.io/node-uid";
/// Where the issuer's keys are served.
pub const JWKS_PATH: &str = "/openid/v1/jwks";

const USER_PREFIX: &str = "system:serviceaccount:";
const GROUP: &str = "system:serviceaccounts";
/// The claim that holds what a token is bound to.
pub const BOUND_CLAIM: &str = "kubernetes.io";
/// The issuer of the tokens that are kept in Secrets, and the start of their claims' names.
const LEGACY_ISSUER: &str = "kubernetes/serviceaccount";
const LEGACY_CLAIM: &str = "kubernetes.io/serviceaccount/";
/// The longest life of any token, in seconds.
pub const MAX_LIFETIME: i64 = 1 << 32;

/// The user of an account, in the groups of all accounts and of its namespace's.
pub fn user(namespace: &str, name: &str) -> User {
    User::new(&format!("{USER_PREFIX}{namespace}:{name}"), &[GROUP, &format!("{GROUP}:{namespace}")])
}

/// The namespace and name of the account that a user name stands for.
pub fn account_of(user_name: &str) -> Option<(&str, &str)> {
    let (namespace, name) = user_name.strip_prefix(USER_PREFIX)?.split_once(':')?;
    (DNS_LABEL.accepts(namespace) && DNS_SUBDOMAIN.accepts(name)).then_some((namespace, name))
}

/// The id by which tokens name this signing key.
pub fn key_id(key: &PrivateKeyDer<'_>) -> Result<Str, String> {
    Ok(SigningKey::new(key)?.public.id.as_str().into())
}

/// The id of the key that a request's bearer token claims to be signed with.
pub fn claimed_key_id(headers: &HeaderMap) -> Option<Str> {
    Jwt::key_id_in(&bearer::token(headers)?)
}

/// Signs the tokens of service accounts, and verifies them.
pub struct Issuer {
    settings: ServiceAccountSettings,
    signing_key: SigningKey,
    keys: Vec<PublicKey>,
}

impl Issuer {
    pub(super) fn new(settings: &ServiceAccountSettings) -> Result<Self, SettingsError> {
        const SIGNING_KEY: &str = "service-account-signing-key-file";
        if settings.issuers.is_empty() || settings.issuers.iter().any(|name| ["", LEGACY_ISSUER].contains(&&**name)) {
            let problem = format!("it can be neither empty nor {LEGACY_ISSUER}");
            return Err(SettingsError::new("service-account-issuer", problem));
        }
        if settings.jwks_uri.as_ref().is_some_and(|uri| !uri.starts_with("https://")) {
            return Err(SettingsError::new("service-account-jwks-uri", "it must be an https URL"));
        }
        let allowed = Duration::from_hours(1)..=Duration::from_secs(MAX_LIFETIME.unsigned_abs());
        if settings.max_token_expiration.is_some_and(|longest| !allowed.contains(&longest)) {
            let problem = "it must lie between 1 hour and 2^32 seconds";
            return Err(SettingsError::new("service-account-max-token-expiration", problem));
        }
        let signing_key = match &settings.signing_key_file {
            Some(path) => read_file(SIGNING_KEY, path, SigningKey::from_pem)?,
            None => (settings.default_key.as_deref().map_or_else(SigningKey::generate, SigningKey::new))
                .map_err(|problem| SettingsError::new(SIGNING_KEY, problem))?,
        };
        let mut keys = vec![signing_key.public.clone()];
        for path in &settings.key_files {
            keys.extend(read_file("service-account-key-file", path, PublicKey::all_from_pem)?);
        }
        keys.sort_by(|one, other| one.id.cmp(&other.id));
        keys.dedup();
        Ok(Self { settings: settings.clone(), signing_key, keys })
    }

    /// The `iss` of new tokens.
    pub fn name(&self) -> &str {
        &self.settings.issuers[0]
    }

    /// A token with these claims.
    pub fn sign(&self, claims: &Value) -> Result<String> {
        self.signing_key.sign(claims).ok_or_else(|| Status::internal("the token could not be signed"))
    }

    fn discovery(&self) -> Value {
        let mut algorithms: Vec<&str> = self.keys.iter().map(PublicKey::algorithm).collect();
        algorithms.sort_unstable();
        algorithms.dedup();
        let under_issuer = || [self.name().trim_end_matches('/'), JWKS_PATH].concat();
        value!({
            "issuer": self.name(),
            "jwks_uri": self.settings.jwks_uri.clone().unwrap_or_else(under_issuer),
            "response_types_supported": ["id_token"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": algorithms,
        })
    }

    /// The media type and body at a path, if it is that of the issuer's discovery document or keys. OpenID Connect
    /// allows these only to an issuer that is an `https` URL.
    pub fn document(&self, path: &str) -> Option<(&'static str, Value)> {
        if !self.name().starts_with("https://") {
            return None;
        }
        match path.strip_suffix('/').unwrap_or(path) {
            "/.well-known/openid-configuration" => Some(("application/json", self.discovery())),
            JWKS_PATH => {
                let keys = Value::from_iter(self.keys.iter().map(PublicKey::to_jwk));
                Some(("application/jwk-set+json", value!({"keys": keys})))
            }
            _ => None,
        }
    }

    /// A token that never expires for a ServiceAccount. It is valid while the Secret of this name has it as `token`.
    pub fn secret_token(&self, account: &Value, secret: &str) -> Result<String> {
        let mut claims = value!({"iss": LEGACY_ISSUER, "sub": user(account.namespace(), account.name()).name});
        let own = [
            ("namespace", account.namespace()),
            ("secret.name", secret),
            ("service-account.name", account.name()),
            ("service-account.uid", account.uid()),
        ];
        claims.make_object().extend(own.map(|(name, text)| ([LEGACY_CLAIM, name].concat(), text)));
        self.sign(&claims)
    }
}
