//! Who decides what a caller may do.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use roadstead_server::Config;

use super::{GoSyntax, duration, file, items};

#[derive(Args)]
#[command(next_help_heading = "Authorization")]
pub struct AuthorizationFlags {
    /// Who decides what a caller may do, in order: Node, RBAC, Webhook, AlwaysAllow, AlwaysDeny [default: Node,RBAC]
    #[arg(long, value_name = "MODES", list = ',')]
    authorization_mode: Vec<String>,

    /// An AuthorizationConfiguration, in place of the other flags here. Reloaded when it changes
    #[arg(long, value_name = "FILE")]
    authorization_config: Option<OsString>,

    /// The kubeconfig that leads to the server of the mode Webhook
    #[arg(long, value_name = "FILE")]
    authorization_webhook_config_file: Option<OsString>,

    /// The version of the SubjectAccessReviews that it is sent: v1 or v1beta1 [default: v1beta1]
    #[arg(long, value_name = "VERSION")]
    authorization_webhook_version: Option<String>,

    /// For how long its grants are remembered [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    authorization_webhook_cache_authorized_ttl: Option<Duration>,

    /// For how long its other answers are remembered [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    authorization_webhook_cache_unauthorized_ttl: Option<Duration>,
}

impl AuthorizationFlags {
    pub fn apply(self, config: &mut Config) -> anyhow::Result<()> {
        let settings = &mut config.api.authorization;
        settings.config_file = file(self.authorization_config);
        settings.webhook_config_file = file(self.authorization_webhook_config_file);

        let has_other_flags = !self.authorization_mode.is_empty()
            || settings.webhook_config_file.is_some()
            || self.authorization_webhook_version.is_some()
            || self.authorization_webhook_cache_authorized_ttl.is_some()
            || self.authorization_webhook_cache_unauthorized_ttl.is_some();
        ensure!(
            settings.config_file.is_none() || !has_other_flags,
            "--authorization-config can not be specified when --authorization-mode or --authorization-webhook-* flags \
             are defined"
        );

        if let Some(version) = self.authorization_webhook_version.filter(|text| !text.is_empty()) {
            settings.webhook_version = version.parse()?;
        }
        if let Some(ttl) = self.authorization_webhook_cache_authorized_ttl {
            settings.webhook_cache_authorized_ttl = ttl;
        }
        if let Some(ttl) = self.authorization_webhook_cache_unauthorized_ttl {
            settings.webhook_cache_unauthorized_ttl = ttl;
        }
        if !self.authorization_mode.is_empty() {
            config.api.authorization_mode = items(self.authorization_mode).join(",").parse()?;
        }
        Ok(())
    }
}
