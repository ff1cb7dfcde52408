//! The authorizers in their order, from the flags or from a file that may change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use roadstead_model::SettingsError;

use super::webhook::{ReviewVersion, Webhook, WebhookTerms};
use super::{Authorizer, Mode, Modes, config};
use crate::config_file::ConfigFile;

const WEBHOOK_FLAG: &str = "authorization-webhook-config-file";

/// What an operator can configure about authorization besides the [`Modes`]. Fields are named after kube-apiserver's
/// flags.
#[derive(Clone, Debug)]
pub struct Settings {
    /// An `AuthorizationConfiguration`, which takes the place of the modes and of the fields below.
    pub config_file: Option<PathBuf>,
    /// The kubeconfig that leads to the webhook of [`Mode::Webhook`].
    pub webhook_config_file: Option<PathBuf>,
    /// The version of SubjectAccessReview that the webhook is sent.
    pub webhook_version: ReviewVersion,
    /// For how long the webhook's grants are remembered.
    pub webhook_cache_authorized_ttl: Duration,
    /// For how long its other answers are remembered.
    pub webhook_cache_unauthorized_ttl: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        let WebhookTerms { authorized_ttl, unauthorized_ttl, .. } = WebhookTerms::default();
        Self {
            config_file: None,
            webhook_config_file: None,
            webhook_version: ReviewVersion::default(),
            webhook_cache_authorized_ttl: authorized_ttl,
            webhook_cache_unauthorized_ttl: unauthorized_ttl,
        }
    }
}

/// One authorizer of a chain.
pub(super) enum Link {
    /// Any mode but [`Mode::Webhook`].
    Local(Mode),
    Webhook(Box<Webhook>),
}

impl Link {
    pub fn mode(&self) -> Mode {
        match self {
            Self::Local(mode) => *mode,
            Self::Webhook(_) => Mode::Webhook,
        }
    }
}

/// The authorizers with which an [`Authorizer`] starts. By default they are those of the default [`Modes`].
pub struct Chain {
    pub(super) links: Vec<Link>,
    pub(super) file: Option<ConfigFile>,
}

impl Default for Chain {
    fn default() -> Self {
        Self { links: Modes::default().iter().map(Link::Local).collect(), file: None }
    }
}

impl Chain {
    /// Reads the files that the settings name. No webhook is called yet.
    pub fn load(modes: &Modes, settings: &Settings) -> Result<Self, SettingsError> {
        if let Some(path) = &settings.config_file {
            let file = ConfigFile::read("authorization-config", path)?;
            let links = config::parse(file.text()).map_err(|why| file.blame(why))?;
            return Ok(Self { links, file: Some(file) });
        }
        if settings.webhook_config_file.is_some() && !modes.has(Mode::Webhook) {
            return Err(SettingsError::new(WEBHOOK_FLAG, "it needs Webhook in --authorization-mode"));
        }
        let link = |mode| match mode {
            Mode::Webhook => webhook_of_flags(settings).map(|webhook| Link::Webhook(Box::new(webhook))),
            local => Ok(Link::Local(local)),
        };
        Ok(Self { links: modes.iter().map(link).collect::<Result<_, _>>()?, file: None })
    }

    /// The type of each authorizer.
    pub fn modes(&self) -> Modes {
        self.links.iter().map(Link::mode).collect()
    }
}

fn webhook_of_flags(settings: &Settings) -> Result<Webhook, SettingsError> {
    let Some(kubeconfig) = &settings.webhook_config_file else {
        return Err(SettingsError::new("authorization-mode", format!("Webhook needs --{WEBHOOK_FLAG}")));
    };
    let terms = WebhookTerms {
        version: settings.webhook_version,
        authorized_ttl: settings.webhook_cache_authorized_ttl,
        unauthorized_ttl: settings.webhook_cache_unauthorized_ttl,
        ..WebhookTerms::default()
    };
    Webhook::new(kubeconfig, terms).map_err(|why| SettingsError::new(WEBHOOK_FLAG, why))
}

impl Authorizer {
    /// Whether a webhook is in the chain, or a reload could add one. Rights can then change with no write to the store.
    pub fn may_have_webhooks(&self) -> bool {
        self.config_file.is_some() || self.modes.has(Mode::Webhook)
    }

    /// Takes over each usable version of `--authorization-config`, for ever. Without that flag it returns at once.
    pub async fn follow_config(&self) {
        let Some(file) = self.config_file.clone() else { return };
        file.follow(config::parse, |links| std::future::ready(self.adopt(links))).await;
    }

    /// Webhooks may come and go, and the order may change. The other modes stay, as admission plugins rest on them.
    fn adopt(&self, links: Vec<Link>) -> Result<(), String> {
        let modes: Modes = links.iter().map(Link::mode).collect();
        let differs = |mode| mode != Mode::Webhook && modes.has(mode) != self.modes.has(mode);
        if modes.iter().chain(self.modes.iter()).any(differs) {
            return Err("only authorizers of the type Webhook can be added or removed without a restart".into());
        }
        self.links.store(Arc::new(links));
        Ok(())
    }
}
