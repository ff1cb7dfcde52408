//! Users in request headers: from a proxy in front of the server, and from the server to its aggregated API servers.

use std::path::PathBuf;

use clap::Args;
use roadstead_access::authn::RequestHeaders;
use roadstead_server::{CertificateFiles, Config};

use super::{GoSyntax, items};

#[derive(Args)]
#[command(next_help_heading = "Authenticating proxies and aggregated API servers")]
pub struct FrontProxyFlags {
    /// Authorities whose certificates may name any user in headers. Reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "requestheader_username_headers")]
    requestheader_client_ca_file: Option<PathBuf>,

    /// Common names that such a certificate may have [default: any]
    #[arg(long, value_name = "NAMES", list = ',')]
    requestheader_allowed_names: Vec<String>,

    /// Headers with the user's name, such as X-Remote-User
    #[arg(long, value_name = "HEADERS", list = ',')]
    requestheader_username_headers: Vec<String>,

    /// Headers with the user's uid, such as X-Remote-Uid
    #[arg(long, value_name = "HEADERS", list = ',')]
    requestheader_uid_headers: Vec<String>,

    /// Headers with the user's groups, such as X-Remote-Group
    #[arg(long, value_name = "HEADERS", list = ',')]
    requestheader_group_headers: Vec<String>,

    /// How the headers with the user's extra fields begin, such as X-Remote-Extra-
    #[arg(long, value_name = "PREFIXES", list = ',')]
    requestheader_extra_headers_prefix: Vec<String>,

    /// Certificate that aggregated API servers are shown, in place of a generated one. Reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "proxy_client_key_file")]
    proxy_client_cert_file: Option<PathBuf>,

    /// Private key of --proxy-client-cert-file
    #[arg(long, value_name = "FILE", requires = "proxy_client_cert_file")]
    proxy_client_key_file: Option<PathBuf>,
}

impl FrontProxyFlags {
    pub fn apply(self, config: &mut Config) {
        config.api.authentication.request_headers = RequestHeaders {
            allowed_names: items(self.requestheader_allowed_names),
            username: items(self.requestheader_username_headers),
            uid: items(self.requestheader_uid_headers),
            group: items(self.requestheader_group_headers),
            extra_prefix: items(self.requestheader_extra_headers_prefix),
        };
        config.tls.requestheader_client_ca_file = self.requestheader_client_ca_file;
        let shown = self.proxy_client_cert_file.zip(self.proxy_client_key_file);
        config.tls.proxy_client = shown.map(|(certificate, key)| CertificateFiles { certificate, key });
    }
}
