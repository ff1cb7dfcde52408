//! Why a server does not start.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

/// Why a server does not start. Each message is complete, and meant for the person who started it.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Something else listens on the port.
    #[error("{0} is already in use; stop what listens there, or choose another port with --secure-port")]
    PortInUse(SocketAddr),
    /// The address cannot be bound for another reason.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address asked for.
        address: SocketAddr,
        /// What the operating system said.
        cause: io::Error,
    },
    /// A file or directory cannot be read or written.
    #[error("cannot {action} {path:?}: {cause}")]
    File {
        /// What was tried, such as `read the serving certificate`.
        action: String,
        /// The file or directory.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// A file does not hold what it should.
    #[error("the {what} {path:?} is not usable: {cause}")]
    Malformed {
        /// What the file is for.
        what: &'static str,
        /// Where it is.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A certificate cannot be made.
    #[error("cannot make a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    /// The store cannot be opened.
    #[error(transparent)]
    Store(#[from] roadstead_store::OpenError),
    /// The API refuses its settings.
    #[error(transparent)]
    Settings(#[from] roadstead_model::SettingsError),
    /// The objects that every cluster has cannot be written.
    #[error("cannot store the first objects: {0}")]
    Bootstrap(roadstead_model::Status),
}

impl StartError {
    pub(crate) fn file(action: &str, path: &Path, cause: io::Error) -> Self {
        Self::File { action: action.into(), path: path.into(), cause }
    }

    pub(crate) fn malformed(what: &'static str, path: &Path, cause: impl ToString) -> Self {
        Self::Malformed { what, path: path.into(), cause: cause.to_string() }
    }
}
