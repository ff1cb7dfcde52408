//! `roadstead serve`.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Context;
use roadstead_server::{Config, Server};
use tokio::signal::unix::{SignalKind, signal};

use crate::flags::ServeFlags;
use crate::standard_error;
use crate::terminal::shell_word;

const SIGXFSZ: i32 = 25;

/// The most open files that the server asks for. Containers often allow a billion, and a credential plugin that
/// inherited such a limit might try to close them all.
const MAX_OPEN_FILES: u64 = 1 << 20;

/// Serves until SIGTERM or SIGINT. A second signal cuts the shutdown short.
pub fn run(flags: ServeFlags) -> anyhow::Result<()> {
    flags.logging.install();
    block_on(serve(flags.into_config()?))
}

pub fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    let outcome = runtime.block_on(work);
    runtime.block_on(standard_error::flush());
    runtime.shutdown_background();
    outcome
}

pub async fn serve(config: Config) -> anyhow::Result<()> {
    // Caught before the start, so that an early signal also ends in an orderly shutdown.
    let mut terminate = signal(SignalKind::terminate()).context("cannot catch SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot catch SIGINT")?;
    // A limit on the size of files then fails writes as a full disk does, rather than killing the server.
    let _too_large = signal(SignalKind::from_raw(SIGXFSZ)).context("cannot catch SIGXFSZ")?;
    // Each connection takes a file, and shells and systemd allow 1,024 unless asked for more.
    if let Err(error) = rlimit::increase_nofile_limit(MAX_OPEN_FILES) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    let server = Server::start(config).await?;
    // Nobody needs to be reading, and the audit log may have filled the pipe.
    let line = export_line("KUBECONFIG", server.kubeconfig());
    tokio::task::spawn_blocking(move || std::io::stdout().write_all(&line));

    let mut next_signal = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    next_signal().await;
    tracing::info!("stopping");
    server.shutdown_by(next_signal()).await;
    Ok(())
}

/// The line for a POSIX shell.
pub fn export_line(variable: &str, path: &Path) -> Vec<u8> {
    [b"export ", variable.as_bytes(), b"=", &shell_word(path.as_os_str().as_bytes())[..], b"\n"].concat()
}
