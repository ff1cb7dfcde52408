//! What the controllers are started with.

use std::fmt;
use std::sync::Arc;

use roadstead_api::Api;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_store::{Event, Record, Snapshot};
use tokio::sync::watch;

use crate::{ControllerSelection, Registration};

/// The controllers' configuration.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// `--controllers`
    pub controllers: ControllerSelection,
    /// `--simulated-nodes`
    pub simulated_nodes: u16,
    /// A program's own controllers. [`controllers`](Self::controllers) chooses among them as among the others.
    pub extra: Vec<Registration>,
}

/// What the controllers need of the server's certificates. The default is for a cluster that has no server.
#[derive(Clone, Debug, Default)]
pub struct Certificates {
    /// The certificates, in PEM, by which pods recognize the server. The controllers follow their changes.
    pub root_ca: watch::Sender<String>,
    /// What signs client certificates. Without it, no request is signed.
    pub signer: Option<Arc<dyn CertificateSigner>>,
}

/// Tells the workload controllers which objects something else looks after, as a hub does with what it propagates.
///
/// A feature [provides](roadstead_api::Builder::provide) one as an `Arc<dyn ManagedElsewhere>`.
pub trait ManagedElsewhere: fmt::Debug + Send + Sync {
    /// Whether this workload is managed elsewhere.
    fn claims(&self, api: &Api, snapshot: &Snapshot, workload: &Record) -> bool;

    /// Whether a change may alter the answer of [`claims`](Self::claims) for other objects: those in its namespace, or
    /// all if it has none.
    fn is_swayed_by(&self, _api: &Api, _snapshot: &Snapshot, _event: &Event) -> bool {
        false
    }
}

/// An authority whose client certificates the server accepts.
pub trait CertificateSigner: fmt::Debug + Send + Sync {
    /// The certificate in PEM, or why the request cannot have one.
    fn sign(&self, order: &CertificateOrder<'_>) -> Result<String, String>;
}

/// A client certificate that has been approved.
pub struct CertificateOrder<'a> {
    /// The PKCS #10 request in PEM. The API has verified its signature.
    pub request: &'a [u8],
    /// The time.
    pub now: Timestamp,
    /// How long the certificate is to last from now.
    pub lifetime: SignedDuration,
    /// Whether the certificate has the key usage `digital signature`.
    pub digital_signature: bool,
    /// Whether the certificate has the key usage `key encipherment`.
    pub key_encipherment: bool,
    /// Whether the request may ask for subject alternative names.
    pub allows_alternative_names: bool,
}
