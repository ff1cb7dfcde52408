//! How kubelets and pods are reached.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use roadstead_server::{CertificateFiles, Config, ConnectConfig};

use super::{GoSyntax, duration};

#[derive(Args)]
#[command(next_help_heading = "Kubelets and proxies")]
pub struct ConnectFlags {
    /// Authorities that vouch for kubelets [default: a kubelet's certificate is not checked]
    #[arg(long, value_name = "FILE")]
    kubelet_certificate_authority: Option<PathBuf>,

    /// Client certificate for kubelets
    #[arg(long, value_name = "FILE", requires = "kubelet_client_key")]
    kubelet_client_certificate: Option<PathBuf>,

    /// Private key of --kubelet-client-certificate
    #[arg(long, value_name = "FILE", requires = "kubelet_client_certificate")]
    kubelet_client_key: Option<PathBuf>,

    /// Which of a node's addresses to call, the best first
    #[arg(long, value_name = "TYPES", list = ',')]
    #[arg(default_values = ConnectConfig::ADDRESS_TYPES, value_parser = ConnectConfig::ADDRESS_TYPES)]
    kubelet_preferred_address_types: Vec<String>,

    /// How long a kubelet has to begin a log or a stream
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    kubelet_timeout: Duration,

    /// Let the proxy subresources reach pods and nodes that have a loopback address
    #[arg(long, switch = false)]
    allow_loopback_proxy: bool,
}

impl ConnectFlags {
    pub fn apply(self, config: &mut Config) {
        let shown = self.kubelet_client_certificate.zip(self.kubelet_client_key);
        config.connect = ConnectConfig {
            kubelet_certificate_authority: self.kubelet_certificate_authority,
            kubelet_client: shown.map(|(certificate, key)| CertificateFiles { certificate, key }),
            kubelet_preferred_address_types: self.kubelet_preferred_address_types,
            kubelet_timeout: self.kubelet_timeout,
            allow_loopback_proxy: self.allow_loopback_proxy,
        };
    }
}
