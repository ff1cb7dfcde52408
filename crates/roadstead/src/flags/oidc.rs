//! The OpenID Connect provider.

use std::path::PathBuf;

use clap::Args;
use roadstead_access::authn::OidcSettings;
use roadstead_server::Config;

use super::{GoSyntax, items};

#[derive(Args)]
#[command(next_help_heading = "OpenID Connect")]
#[group(requires_all = ["oidc_issuer_url", "oidc_client_id"])]
pub struct OidcFlags {
    /// The provider whose ID tokens are accepted, exactly as they name it
    #[arg(long, value_name = "URL")]
    oidc_issuer_url: Option<String>,

    /// The audience that its tokens must have
    #[arg(long, value_name = "ID")]
    oidc_client_id: Option<String>,

    /// Certificates to trust the provider by [default: the system's]
    #[arg(long, value_name = "FILE")]
    oidc_ca_file: Option<PathBuf>,

    /// The claim with the user's name
    #[arg(long, value_name = "CLAIM", default_value = "sub")]
    oidc_username_claim: String,

    /// Put before the name; - for nothing [default: the issuer and #, or nothing for the claim email]
    #[arg(long, value_name = "TEXT")]
    oidc_username_prefix: Option<String>,

    /// The claim with the user's groups
    #[arg(long, value_name = "CLAIM")]
    oidc_groups_claim: Option<String>,

    /// Put before each group, so that the provider cannot name system:masters
    #[arg(long, value_name = "TEXT")]
    oidc_groups_prefix: Option<String>,

    /// Accepted algorithms
    #[arg(long, value_name = "NAMES", list = ',', default_value = "RS256")]
    oidc_signing_algs: Vec<String>,

    /// A claim that tokens must have. May be repeated
    #[arg(long, value_name = "CLAIM=VALUE", value_parser = requirement)]
    oidc_required_claim: Vec<(String, String)>,
}

impl OidcFlags {
    pub fn apply(self, config: &mut Config) {
        config.api.authentication.oidc = self.oidc_issuer_url.map(|issuer_url| OidcSettings {
            issuer_url,
            client_id: self.oidc_client_id.unwrap_or_default(),
            ca_file: self.oidc_ca_file,
            username_claim: self.oidc_username_claim,
            username_prefix: self.oidc_username_prefix.unwrap_or_default(),
            groups_claim: self.oidc_groups_claim.unwrap_or_default(),
            groups_prefix: self.oidc_groups_prefix.unwrap_or_default(),
            signing_algs: items(self.oidc_signing_algs),
            required_claims: self.oidc_required_claim,
        });
    }
}

fn requirement(text: &str) -> Result<(String, String), &'static str> {
    let (claim, value) = text.split_once('=').ok_or("write it as claim=value")?;
    Ok((claim.trim().into(), value.trim().into()))
}
