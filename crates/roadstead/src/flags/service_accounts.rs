//! How service account tokens are made and checked.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use roadstead_server::Config;

use super::{GoSyntax, duration, items};

#[derive(Args)]
#[command(next_help_heading = "Service accounts")]
pub struct ServiceAccountFlags {
    /// Audiences that stand for this API [default: the issuers]
    #[arg(long, value_name = "NAMES", list = ',')]
    api_audiences: Vec<String>,

    /// Issuer of new tokens. Repeat it to accept those of earlier issuers [default: https://kubernetes.default.svc]
    #[allow(rustdoc::bare_urls, reason = "the comment is the flag's help")]
    #[arg(long, value_name = "URL")]
    service_account_issuer: Vec<String>,

    /// Private key that signs tokens [default: one in the data directory]
    #[arg(long, value_name = "FILE")]
    service_account_signing_key_file: Option<PathBuf>,

    /// Keys or certificates whose tokens are accepted, besides the signing key's. May be repeated
    #[arg(long, value_name = "FILE")]
    service_account_key_file: Vec<PathBuf>,

    /// Where the issuer's discovery document says that its keys are
    #[arg(long, value_name = "URL")]
    service_account_jwks_uri: Option<String>,

    /// Longest life of a new token, such as 24h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    service_account_max_token_expiration: Option<Duration>,

    /// Let the tokens that are mounted in pods last a year, for programs that read theirs only once
    #[arg(long, switch = true)]
    service_account_extend_token_expiration: bool,

    /// Refuse a token from a Secret once that Secret or its account is gone
    #[arg(long, switch = true)]
    service_account_lookup: bool,
}

impl ServiceAccountFlags {
    pub fn apply(self, config: &mut Config) {
        config.api.authentication.api_audiences = items(self.api_audiences);
        let accounts = &mut config.api.authentication.service_accounts;
        if !self.service_account_issuer.is_empty() {
            accounts.issuers = self.service_account_issuer;
        }
        accounts.signing_key_file = self.service_account_signing_key_file;
        accounts.key_files = self.service_account_key_file;
        accounts.jwks_uri = self.service_account_jwks_uri;
        accounts.max_token_expiration = self.service_account_max_token_expiration.filter(|longest| !longest.is_zero());
        accounts.extend_token_expiration = self.service_account_extend_token_expiration;
        accounts.lookup = self.service_account_lookup;
    }
}
