//! `roadstead serve`.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Context;
use roadstead_server::{Config, Server};
use tokio::signal::unix::{SignalKind, signal};

use crate::flags::ServeFlags;
use crate::terminal::shell_word;

const SIGXFSZ: i32 = 25;

/// Serves until SIGTERM or SIGINT.
pub fn run(flags: ServeFlags) -> anyhow::Result<()> {
    flags.logging.install();
    block_on(serve(flags.into_config()?))
}

pub fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}

pub async fn serve(config: Config) -> anyhow::Result<()> {
    // Caught before the start, so that an early signal also ends in an orderly shutdown.
    let mut terminate = signal(SignalKind::terminate()).context("cannot catch SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot catch SIGINT")?;
    // A limit on the size of files then fails writes as a full disk does, rather than killing the server.
    let _too_large = signal(SignalKind::from_raw(SIGXFSZ)).context("cannot catch SIGXFSZ")?;
    let server = Server::start(config).await?;
    // Nobody needs to be reading.
    std::io::stdout().write_all(&export_line("KUBECONFIG", server.kubeconfig())).ok();
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    server.shutdown().await;
    Ok(())
}

/// The line for a POSIX shell.
pub fn export_line(variable: &str, path: &Path) -> Vec<u8> {
    [b"export ", variable.as_bytes(), b"=", &shell_word(path.as_os_str().as_bytes())[..], b"\n"].concat()
}
