//! Which credentials are accepted.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use roadstead_server::Config;

use super::{GoSyntax, file};

#[derive(Args)]
#[command(next_help_heading = "Authentication")]
pub struct AuthenticationFlags {
    /// Serve requests without credentials as system:anonymous [default: true]
    #[arg(long, switch = None)]
    anonymous_auth: Option<bool>,

    /// An AuthenticationConfiguration: issuers of JSON web tokens, and anonymous paths. Reloaded when it changes
    #[arg(long, value_name = "FILE")]
    authentication_config: Option<OsString>,

    /// Authorities whose client certificates name users, besides the server's own. Reloaded when it changes
    #[arg(long, value_name = "FILE")]
    client_ca_file: Option<PathBuf>,

    /// Static bearer tokens, one on each line: token,user,uid,"group,group"
    #[arg(long, value_name = "FILE")]
    token_auth_file: Option<PathBuf>,
}

impl AuthenticationFlags {
    pub fn apply(self, config: &mut Config) {
        config.api.authentication.anonymous = self.anonymous_auth.unwrap_or(true);
        config.api.authentication.is_anonymous_given = self.anonymous_auth.is_some();
        config.api.authentication.config_file = file(self.authentication_config);
        config.api.authentication.token_file = self.token_auth_file;
        config.tls.client_ca_file = self.client_ca_file;
    }
}
