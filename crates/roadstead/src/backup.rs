//! `roadstead backup`.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;
use clap::{Args, ValueHint};
use http::{Request, Response};
use http_body_util::{BodyExt, Limited};
use hyper::body::Body;
use indicatif::HumanBytes;
use roadstead_access::authz::BACKUP_PATH;
use roadstead_outbound::{ReplyBody, refusal};
use roadstead_store::{Backup, BackupHeader};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use crate::client::{self, ConnectionFlags, ServerConnection};
use crate::progress;
use crate::terminal::say;

/// How long the server may be silent in the middle of a backup.
const STALL: Duration = Duration::from_secs(60);
const MAX_REFUSAL_BYTES: usize = 64 << 10;

#[derive(Args)]
#[command(after_help = "Examples:
  roadstead backup cluster.backup
  roadstead backup prod.backup --context=prod
  roadstead backup --verify cluster.backup")]
pub struct BackupFlags {
    /// Where to save it. An earlier backup there is replaced once the new one is verified
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// Save nothing, but check the file and say what it holds. This needs no server
    #[arg(long)]
    verify: bool,

    /// With --verify: an EncryptionConfiguration, whose keys must open every encrypted record
    #[arg(long, value_name = "FILE", requires = "verify")]
    encryption_provider_config: Option<PathBuf>,

    #[command(flatten)]
    connection: ConnectionFlags,
}

pub fn run(BackupFlags { file, verify, encryption_provider_config, connection }: BackupFlags) -> anyhow::Result<()> {
    if verify {
        return crate::verify::run(&file, encryption_provider_config.as_deref());
    }
    let connection = connection.connect()?;
    client::block_on(async {
        // The signals are caught so that the unfinished file is removed.
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let saved = tokio::select! {
            saved = save(&connection, &file) => saved,
            _ = interrupt.recv() => Err(anyhow!("interrupted")),
            _ = terminate.recv() => Err(anyhow!("interrupted")),
        };
        let (BackupHeader { revision, records }, size) =
            saved.with_context(|| format!("cannot back up to {file:?}"))?;
        say(format_args!("Saved {records} records of revision {revision} in {file:?} ({}).", HumanBytes(size)));
        Ok(())
    })
}

/// Saves a backup. The file appears whole, verified and durable, or not at all, and only its owner can read it.
async fn save(connection: &ServerConnection, path: &Path) -> anyhow::Result<(BackupHeader, u64)> {
    let path = destination(path)?;
    let directory = path.parent().context("it is a directory")?;
    let mut draft = tempfile::Builder::new().prefix(".roadstead-backup-").tempfile_in(directory)?;
    download(connection, draft.as_file_mut()).await?;
    let size = draft.stream_position()?;
    draft.as_file().sync_all()?;
    draft.rewind()?;
    let header = Backup::verify(BufReader::new(&draft)).with_context(|| format!("what {} sent", connection.server))?;
    draft.persist(&path).map_err(|failure| failure.error)?;
    File::open(directory)?.sync_all()?;
    Ok((header, size))
}

/// Where a path leads, unless something other than a backup lies there.
fn destination(path: &Path) -> anyhow::Result<PathBuf> {
    ensure!(path != "-", "a backup is verified before it is kept, so it cannot go to standard output; name a file");
    let found = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(std::path::absolute(path)?),
        found => found?,
    };
    ensure!(found.is_file(), "it is not a regular file");
    let (magic, mut start) = (BackupHeader::MAGIC.as_bytes(), Vec::new());
    File::open(path)?.take(magic.len() as u64).read_to_end(&mut start)?;
    ensure!(magic.starts_with(&start), "the file exists, and is not a backup; remove it, or choose another name");
    Ok(fs::canonicalize(path)?)
}

async fn download(connection: &ServerConnection, file: &mut File) -> anyhow::Result<()> {
    let request = Request::get(BACKUP_PATH).body(Bytes::new())?;
    let reply = connection.api.open(request).await.map_err(|error| connection.explain(error))?;
    if !reply.status().is_success() {
        return Err(refused(connection, reply).await);
    }
    let mut body = reply.into_body();
    let bar = progress::bytes(body.size_hint().exact().unwrap_or_default());
    loop {
        let frame = match timeout(STALL, body.frame()).await {
            Ok(None) => return Ok(()),
            Ok(Some(frame)) => frame.with_context(|| format!("the connection to {} broke", connection.server))?,
            Err(_) => bail!("{} has sent nothing for {STALL:?}", connection.server),
        };
        let piece = frame.into_data().unwrap_or_default();
        file.write_all(&piece)?;
        bar.inc(piece.len() as u64);
    }
}

async fn refused(connection: &ServerConnection, reply: Response<ReplyBody>) -> anyhow::Error {
    let (head, body) = reply.into_parts();
    let body = timeout(STALL, Limited::new(body, MAX_REFUSAL_BYTES).collect()).await.ok().and_then(Result::ok);
    match refusal(&Response::from_parts(head, body.unwrap_or_default().to_bytes())) {
        status if status.code == 404 => {
            anyhow!("{} makes no backups; is it Roadstead, and the context that of the hub itself?", connection.server)
        }
        status => connection.explain(status.into()),
    }
}
