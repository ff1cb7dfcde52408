//! The identity providers whose tokens count, from the flags or from a file that may change.

use std::sync::Arc;

use futures_util::future::try_join_all;
use roadstead_model::SettingsError;

use super::config::AuthenticationConfig;
use super::oidc::OidcProvider;
use super::{AnonymousAccess, Authenticator, Settings, Verified};
use crate::cache::{Cache, Fingerprint};
use crate::config_file::ConfigFile;

const FLAG: &str = "authentication-config";

/// The providers, and the tokens that were verified under them. The two are replaced together, so that no token
/// outlives the rules that let it in.
pub(super) struct Providers {
    pub list: Vec<OidcProvider>,
    pub verified: Cache<Fingerprint, Arc<Verified>>,
}

/// The configuration file, and what no later version of it may change.
pub(super) struct ConfigSource {
    file: ConfigFile,
    pub anonymous: Option<AnonymousAccess>,
    service_account_issuers: Vec<String>,
}

impl Providers {
    fn new(list: Vec<OidcProvider>) -> Self {
        Self { list, verified: Cache::default() }
    }

    pub fn load(settings: &Settings) -> Result<(Self, Option<ConfigSource>), SettingsError> {
        let issuers = &settings.service_accounts.issuers;
        let Some(path) = &settings.config_file else {
            if settings.oidc.as_ref().is_some_and(|oidc| issuers.contains(&oidc.issuer_url)) {
                return Err(SettingsError::new("oidc-issuer-url", "it is also a --service-account-issuer"));
            }
            let provider = settings.oidc.as_ref().map(OidcProvider::from_flags).transpose()?;
            return Ok((Self::new(Vec::from_iter(provider)), None));
        };
        if settings.oidc.is_some() {
            return Err(SettingsError::new(FLAG, "this file and the --oidc-* flags are mutually exclusive"));
        }

        let file = ConfigFile::read(FLAG, path)?;
        let config = AuthenticationConfig::parse(file.text()).map_err(|why| file.blame(why))?;
        if config.anonymous.is_some() && settings.is_anonymous_given {
            return Err(file.blame("--anonymous-auth flag cannot be set when anonymous field is configured"));
        }
        let source =
            ConfigSource { file, anonymous: config.anonymous.clone(), service_account_issuers: issuers.clone() };
        source.check(&config).map_err(|why| source.file.blame(why))?;
        Ok((Self::new(config.providers), Some(source)))
    }
}

impl ConfigSource {
    fn check(&self, config: &AuthenticationConfig) -> Result<(), String> {
        if config.anonymous != self.anonymous {
            return Err("anonymous: it cannot change without a restart".into());
        }
        let is_taken = |url: &&str| self.service_account_issuers.iter().any(|issuer| issuer == url);
        match config.providers.iter().map(OidcProvider::issuer).find(is_taken) {
            Some(url) => Err(format!("the issuer {url} is also a --service-account-issuer")),
            None => Ok(()),
        }
    }
}

impl Authenticator {
    /// Takes over each usable version of `--authentication-config`, for ever. Without that flag it returns at once.
    pub async fn follow_config(&self) {
        let Some(source) = &self.config else { return };
        source.file.clone().follow(AuthenticationConfig::parse, |config| self.adopt(source, config)).await;
    }

    async fn adopt(&self, source: &ConfigSource, mut config: AuthenticationConfig) -> Result<(), String> {
        source.check(&config)?;
        let current = self.providers.load_full();
        let successions: Vec<_> = config.providers.iter_mut().map(|provider| provider.succeed(&current.list)).collect();
        try_join_all(successions).await?;

        self.providers.store(Arc::new(Providers::new(config.providers)));
        Ok(())
    }
}
