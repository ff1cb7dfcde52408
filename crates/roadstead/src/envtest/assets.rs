//! `roadstead envtest DIR`.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, ensure};
use clap::Args;

use super::{API_SERVER, ETCD};
use crate::serve::export_line;
use crate::terminal;

const KUBECTL: &str = "kubectl";

#[derive(Args)]
#[command(after_help = "Examples:
  eval \"$(roadstead envtest bin/assets)\" && go test ./...")]
pub struct EnvtestFlags {
    /// The folder for KUBEBUILDER_ASSETS. It is made if it is missing
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn fill(flags: &EnvtestFlags) -> anyhow::Result<()> {
    // `eval` of nothing succeeds, and the tests would run with whatever assets they had before.
    make(&flags.directory).inspect_err(|_| terminal::say("false"))
}

fn make(directory: &Path) -> anyhow::Result<()> {
    let made = fs::create_dir_all(directory).and_then(|()| directory.canonicalize());
    let directory = made.with_context(|| format!("cannot make the folder {directory:?}"))?;
    let own = env::current_exe().context("cannot find this program")?;
    let stand_ins = [API_SERVER, ETCD].map(|name| directory.join(name));
    for path in &stand_ins {
        ensure!(
            path.is_symlink() || !path.exists(),
            "{path:?} exists and is no link; remove it, or choose another folder"
        );
    }
    stand_ins.iter().try_for_each(|path| link(&own, path))?;
    let kubectl = directory.join(KUBECTL);
    if !kubectl.exists() {
        match find_kubectl() {
            Some(found) => link(&found, &kubectl)?,
            None => terminal::remark("warning: there is no kubectl on the PATH; only tests that run it need one"),
        }
    }
    std::io::stdout().write_all(&export_line("KUBEBUILDER_ASSETS", &directory)).ok();
    Ok(())
}

/// Replaces a link in one step, so that tests which are starting never miss it.
fn link(target: &Path, path: &Path) -> anyhow::Result<()> {
    let draft = path.with_added_extension(std::process::id().to_string());
    let linked = symlink(target, &draft).and_then(|()| fs::rename(&draft, path));
    if linked.as_ref().is_err_and(|error| error.kind() != ErrorKind::AlreadyExists) {
        fs::remove_file(&draft).ok();
    }
    linked.with_context(|| format!("cannot make the link {path:?}"))
}

fn find_kubectl() -> Option<PathBuf> {
    let can_run =
        |path: &PathBuf| fs::metadata(path).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    std::path::absolute(env::split_paths(&env::var_os("PATH")?).map(|it| it.join(KUBECTL)).find(can_run)?).ok()
}
