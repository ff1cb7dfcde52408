//! What an operator can configure about authentication. Fields are named after kube-apiserver's flags.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::PrivateKeyDer;

use super::RequestHeaders;

/// Which credentials are accepted.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Whether a request without credentials is served as `system:anonymous`.
    pub anonymous: bool,
    /// Whether the operator has chosen `anonymous`, in which case `config_file` must not.
    pub is_anonymous_given: bool,
    /// An `AuthenticationConfiguration`, which takes the place of `oidc`, and may take that of `anonymous`.
    pub config_file: Option<PathBuf>,
    /// A CSV file of static tokens: `token,user,uid,"group,group"`.
    pub token_file: Option<PathBuf>,
    /// The audiences that stand for this API. If empty, the service account issuers.
    pub api_audiences: Vec<String>,
    /// How service account tokens are made and checked.
    pub service_accounts: ServiceAccountSettings,
    /// The identity provider whose ID tokens are accepted.
    pub oidc: Option<OidcSettings>,
    /// How a proxy in front of the server names its users.
    pub request_headers: RequestHeaders,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            anonymous: true,
            is_anonymous_given: false,
            config_file: None,
            token_file: None,
            api_audiences: Vec::new(),
            service_accounts: ServiceAccountSettings::default(),
            oidc: None,
            request_headers: RequestHeaders::default(),
        }
    }
}

/// How service account tokens are made and checked.
#[derive(Clone, Debug)]
pub struct ServiceAccountSettings {
    /// The accepted values of `iss`. New tokens get the first.
    pub issuers: Vec<String>,
    /// The PEM private key that signs tokens.
    pub signing_key_file: Option<PathBuf>,
    /// The key that signs tokens if there is no `signing_key_file`. Without either, a key that lasts as long as the
    /// process.
    pub default_key: Option<Arc<PrivateKeyDer<'static>>>,
    /// PEM keys and certificates whose tokens are accepted, besides those of the signing key.
    pub key_files: Vec<PathBuf>,
    /// Where the discovery document says that the keys are. Without it, under the first issuer.
    pub jwks_uri: Option<String>,
    /// The longest life of a new token.
    pub max_token_expiration: Option<Duration>,
    /// Whether the tokens that are mounted in pods last a year, for programs that read theirs only once.
    pub extend_token_expiration: bool,
    /// Whether a token from a Secret dies with that Secret and its account.
    pub lookup: bool,
}

impl Default for ServiceAccountSettings {
    fn default() -> Self {
        Self {
            issuers: vec!["https://kubernetes.default.svc".into()],
            signing_key_file: None,
            default_key: None,
            key_files: Vec::new(),
            jwks_uri: None,
            max_token_expiration: None,
            extend_token_expiration: true,
            lookup: true,
        }
    }
}

/// An OpenID Connect provider, and how its claims become a user.
#[derive(Clone, Debug)]
pub struct OidcSettings {
    /// The provider's `https` URL, exactly as its tokens have it.
    pub issuer_url: String,
    /// The audience that its tokens must have.
    pub client_id: String,
    /// The certificates to trust it by, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The claim with the user's name.
    pub username_claim: String,
    /// Put before the name; `-` for nothing. If empty, the issuer and `#`, unless the claim is `email`.
    pub username_prefix: String,
    /// The claim with the user's groups, or empty.
    pub groups_claim: String,
    /// Put before each group.
    pub groups_prefix: String,
    /// The accepted algorithms, such as `RS256`.
    pub signing_algs: Vec<String>,
    /// Claims that must have these values.
    pub required_claims: Vec<(String, String)>,
}
