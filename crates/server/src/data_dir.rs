//! The data directory, and files that only their owner can read and that appear whole or not at all.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use roadstead_store::OpenError;
use tempfile::TempDir;

use crate::StartError;

const PRIVATE_DIRECTORY: u32 = 0o700;
const PRIVATE_FILE: u32 = 0o600;

/// Where a server keeps its files.
pub(crate) struct DataDir {
    path: PathBuf,
    lock: Option<File>,
    _temporary: Option<TempDir>,
}

impl DataDir {
    /// Makes the directory if it is missing, and writes nothing in it.
    pub fn prepare(path: Option<&Path>) -> Result<Self, StartError> {
        let Some(path) = path else {
            let temporary = tempfile::Builder::new()
                .prefix("roadstead-")
                .permissions(Permissions::from_mode(PRIVATE_DIRECTORY))
                .tempdir()
                .map_err(|cause| StartError::file("make a directory in", &std::env::temp_dir(), cause))?;
            return Ok(Self { path: temporary.path().into(), lock: None, _temporary: Some(temporary) });
        };
        let failed = |cause| StartError::file("use the data directory", path, cause);
        let path = std::path::absolute(path).map_err(failed)?;
        create_private(&path).map_err(failed)?;
        let is_empty = fs::read_dir(&path).map_err(failed)?.next().is_none();
        let is_shared = fs::metadata(&path).map_err(failed)?.permissions().mode() & 0o077 != 0;
        // A directory that holds other things may be open on purpose, and a mounted volume may not be ours to change.
        if is_shared && !(is_empty && fs::set_permissions(&path, Permissions::from_mode(PRIVATE_DIRECTORY)).is_ok()) {
            tracing::warn!(?path, "other users can enter the data directory; `chmod 700` closes it");
        }
        Ok(Self { path, lock: None, _temporary: None })
    }

    /// Locks the directory for its credentials, which the store's lock does not cover when objects are kept elsewhere.
    pub fn lock(&mut self) -> Result<(), StartError> {
        let pki = self.pki();
        let lock = create_private(&pki).and_then(|()| File::open(&pki));
        let lock = lock.map_err(|cause| StartError::file("use the directory", &pki, cause))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::InUse(self.path.clone()).into(),
            TryLockError::Error(cause) => StartError::file("lock", &pki, cause),
        })?;
        self.lock = Some(lock);
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The directory of keys and certificates.
    pub fn pki(&self) -> PathBuf {
        self.path.join("pki")
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.path.join("admin.kubeconfig")
    }
}

fn create_private(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_DIRECTORY).create(directory)
}

/// Whether a file has to survive a power cut.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// Nothing else holds its contents, so the write waits for the disk.
    Original,
    /// The next start makes it again if it is lost or damaged.
    Derived,
}

/// Replaces a file in one step.
pub(crate) fn write_private(path: &Path, contents: &str, durability: Durability) -> Result<(), StartError> {
    let directory = path.parent().unwrap_or(Path::new("."));
    let draft = path.with_added_extension("new");
    let write = || {
        create_private(directory)?;
        // A draft that a killed server left could have been given other permissions since.
        fs::remove_file(&draft).ok();
        let mut file = OpenOptions::new().write(true).create_new(true).mode(PRIVATE_FILE).open(&draft)?;
        file.write_all(contents.as_bytes())?;
        if durability == Durability::Original {
            file.sync_all()?;
        }
        fs::rename(&draft, path)?;
        if durability == Durability::Original {
            File::open(directory)?.sync_all()?;
        }
        Ok(())
    };
    write().map_err(|cause| StartError::file("write", path, cause))
}
