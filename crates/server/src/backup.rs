//! The route that sends a backup, and the way from a backup to a new store.

use std::fs;
use std::path::Path;

use futures_util::{StreamExt, stream};
use http::header::CONTENT_LENGTH;
use roadstead_api::{Api, Result};
use roadstead_model::{Status, User};
use roadstead_store::{Backup, RestoreError, Revision};

use crate::data_dir::DataDir;
use crate::metrics::Backups;
use crate::reply::{self, Body, Reply};
use crate::{Config, Storage};

/// What a directory may hold and still count as empty: a server's credentials, and what an interrupted restore leaves.
const NO_DATA: [&str; 6] = ["pki", "admin.kubeconfig", "lost+found", "store.head", "store.reserve", "store.redb.new"];

/// Answers an authorized request for a backup.
pub(crate) async fn send(api: &Api, user: &User, backups: &Backups) -> Result<Reply> {
    let snapshot = api.latest().await?;
    tracing::info!(user = ?user.name, revision = %snapshot.revision(), "sending a backup");
    let writer = api.store().back_up_with_journal(snapshot).await.map_err(Status::unavailable)?;
    let size = writer.size();
    let mut transfer = backups.begin(size);
    let pieces = stream::iter(writer).inspect(move |piece| transfer.advance(piece.len()));
    let mut reply = reply::new(200, "application/octet-stream", Body::Stream(pieces.map(Ok).boxed()));
    reply.headers_mut().insert(CONTENT_LENGTH, size.into());
    Ok(reply)
}

/// Loads a backup into the empty store that a server with this configuration would open, and returns its revision.
///
/// With encryption configured, the records are sealed by it; otherwise they stay as they are in the backup. A hub will start
/// with propagation paused. `progress` hears how many records are written. Blocks while it writes to a directory.
pub async fn restore(backup: &mut Backup, config: Config, progress: impl FnMut(u64)) -> Result<Revision, RestoreError> {
    let failed = |error: &dyn ToString| RestoreError::Failed(error.to_string());
    if !config.store.encryption.is_empty() {
        backup.reseal(&config.store.encryption).map_err(|error| failed(&error))?;
    }
    roadstead_propagation::pause_after_restore(backup);
    roadstead_fleet::forget_after_restore(backup);
    match (config.storage, config.data_dir) {
        (Storage::Etcd(etcd), _) => backup.restore_to_etcd(etcd, progress).await,
        (Storage::Embedded, Some(path)) => {
            require_empty(&path)?;
            let data_dir = DataDir::prepare(Some(&path)).map_err(|error| failed(&error))?;
            backup.restore_to_directory(data_dir.path(), progress)
        }
        _ => Err(failed(&"a backup is restored into a data directory or into etcd")),
    }
}

/// Refuses a directory that holds data. One that cannot be listed fails at the next step, with the cause.
fn require_empty(dir: &Path) -> Result<(), RestoreError> {
    let mut names = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.file_name());
    match names.find(|name| NO_DATA.iter().all(|harmless| name != harmless)) {
        Some(name) => Err(RestoreError::Occupied(format!("the directory {dir:?}, with {name:?},"))),
        None => Ok(()),
    }
}
