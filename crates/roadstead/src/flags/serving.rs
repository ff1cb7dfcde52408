//! The port and its certificates.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use roadstead_server::{CertificateFiles, Config};

use super::{GoSyntax, duration, items};

#[derive(Args)]
#[command(next_help_heading = "Serving")]
pub struct ServingFlags {
    /// Address to listen on; 0.0.0.0 or :: for all of them
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    bind_address: IpAddr,

    /// Address that the kubernetes Service leads to [default: --bind-address, if other machines can reach that]
    #[arg(long, value_name = "IP")]
    advertise_address: Option<IpAddr>,

    /// Port to listen on; 0 picks a free one
    #[arg(long, value_name = "PORT", default_value_t = 6443)]
    secure_port: u16,

    /// Serving certificate, followed by its issuers, in place of a generated one. Reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "tls_private_key_file")]
    tls_cert_file: Option<PathBuf>,

    /// Private key of --tls-cert-file
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_private_key_file: Option<PathBuf>,

    /// Directory whose apiserver.crt and apiserver.key are served, or written if they are missing
    #[arg(long, value_name = "DIR")]
    cert_dir: Option<PathBuf>,

    /// More host names and IP addresses for the generated serving certificate
    #[arg(long, value_name = "NAMES", list = ',')]
    tls_san: Vec<String>,

    /// Authorities that pods are given, in kube-root-ca.crt and token Secrets. Reloaded when it changes [default: those of
    /// the serving certificate]
    #[arg(long, value_name = "FILE")]
    root_ca_file: Option<PathBuf>,

    /// How long to go on serving after SIGTERM while /readyz fails, so that a load balancer can turn away
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration)]
    shutdown_delay_duration: Duration,
}

impl ServingFlags {
    pub fn apply(self, config: &mut Config) {
        config.address = (self.bind_address, self.secure_port).into();
        config.advertise_address = self.advertise_address;
        let given = self.tls_cert_file.zip(self.tls_private_key_file);
        config.tls.serving = given.map(|(certificate, key)| CertificateFiles { certificate, key });
        config.tls.cert_dir = self.cert_dir;
        config.tls.names = items(self.tls_san);
        config.tls.root_ca_file = self.root_ca_file;
        config.shutdown_delay = self.shutdown_delay_duration;
    }
}
