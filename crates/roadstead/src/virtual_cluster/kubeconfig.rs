//! The kubeconfig of a virtual cluster: the user's own context, with a longer URL.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;

use anyhow::Context;
use tempfile::NamedTempFile;

use super::host::HostedCluster;
use crate::serve::export_line;

/// Writes it, and prints the line that points kubectl at it.
pub fn export(cluster: &HostedCluster) -> anyhow::Result<()> {
    let directory = directory()?;
    let path = directory.join(file_name(cluster));
    let text = cluster.context.with_server(&url(cluster)).to_kubeconfig(&cluster.name);

    // The file has the mode 0600 from the start, and a kubectl that reads meanwhile sees all of it or the old one.
    let write = || {
        let mut file = NamedTempFile::new_in(&directory)?;
        file.write_all(&text)?;
        file.persist(&path).map_err(io::Error::from)
    };
    write().with_context(|| format!("cannot write {path:?}"))?;
    Ok(io::stdout().write_all(&export_line("KUBECONFIG", &path))?)
}

/// Removes it, unless `$KUBECONFIG` names it: that shell's next command still needs its way to the host.
pub fn remove(cluster: &HostedCluster) -> io::Result<()> {
    let Some(path) = location().map(|directory| directory.join(file_name(cluster))) else { return Ok(()) };
    if std::env::split_paths(&std::env::var_os("KUBECONFIG").unwrap_or_default()).any(|in_use| in_use == path) {
        return Ok(());
    }
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// The directory of these files, which is made if need be. Only the user can open it.
pub fn directory() -> anyhow::Result<PathBuf> {
    let directory = location().context("there is no place for its kubeconfig: set $HOME or $XDG_STATE_HOME")?;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&directory);
    let closed = made.and_then(|()| fs::set_permissions(&directory, Permissions::from_mode(0o700)));
    closed.with_context(|| format!("cannot make {directory:?} for its kubeconfig"))?;
    Ok(directory)
}

fn location() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let state = chosen.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?;
    Some(state.join("roadstead/virtual"))
}

fn url(cluster: &HostedCluster) -> String {
    format!("{}{}", cluster.host.server, cluster.inner_path())
}

/// A name that a person can read, and a hash for what that leaves out. It has no colon, which divides `$KUBECONFIG`.
fn file_name(cluster: &HostedCluster) -> String {
    let plain = |text: &str| -> String {
        text.chars().take(63).map(|it| if it.is_ascii_alphanumeric() || it == '.' { it } else { '-' }).collect()
    };
    let host = cluster.host.server.trim_start_matches("https://");
    let [host, namespace, name] = [host, &cluster.namespace, &cluster.name].map(plain);
    format!("{host}_{namespace}_{name}_{:08x}.kubeconfig", crc32fast::hash(url(cluster).as_bytes()))
}
