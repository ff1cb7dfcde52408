//! `roadstead envtest DIR`.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, ensure};
use clap::Args;

use super::folder::{Choices, Folder};
use super::{API_SERVER, ETCD, KUBECTL};
use crate::serve::export_line;
use crate::terminal;

#[derive(Args)]
#[command(after_help = "Examples:
  eval \"$(roadstead envtest bin/assets)\" && make test
  eval \"$(roadstead envtest bin/assets --controllers='*' --simulated-nodes=3)\" && go test ./...")]
pub struct EnvtestFlags {
    /// The folder for KUBEBUILDER_ASSETS. It is made if it is missing
    #[arg(value_name = "DIR")]
    directory: PathBuf,

    #[command(flatten)]
    choices: Choices,
}

pub fn fill(flags: &EnvtestFlags) -> anyhow::Result<()> {
    let directory = make(&flags.directory, &flags.choices)?;
    let lines = [
        export_line("KUBEBUILDER_ASSETS", &directory),
        // These variables outrank KUBEBUILDER_ASSETS, which Makefiles set themselves.
        export_line("TEST_ASSET_KUBE_APISERVER", &directory.join(API_SERVER)),
        export_line("TEST_ASSET_ETCD", &directory.join(ETCD)),
        // setup-envtest then downloads nothing.
        b"export ENVTEST_USE_ENV=true\n".to_vec(),
    ];
    std::io::stdout().write_all(&lines.concat()).ok();
    Ok(())
}

/// Fills the folder, and returns its full path.
fn make(directory: &Path, choices: &Choices) -> anyhow::Result<PathBuf> {
    roadstead_server::command_line::parse_controllers(&choices.controllers.join(","))?;
    let made = fs::create_dir_all(directory).and_then(|()| directory.canonicalize());
    let directory = made.with_context(|| format!("cannot make the folder {directory:?}"))?;
    let own = env::current_exe().context("cannot find this program")?;
    let stand_ins = [API_SERVER, ETCD].map(|name| directory.join(name));
    for path in &stand_ins {
        ensure!(
            path.is_symlink() || !path.exists(),
            "{path:?} exists and is no link; remove it, or choose another folder"
        );
        // A link that leads nowhere is from a `roadstead` that has been moved.
        let Ok(program) = path.canonicalize() else { continue };
        let is_roadstead =
            program == own || program.file_name().is_some_and(|it| it.to_string_lossy().contains("roadstead"));
        ensure!(is_roadstead, "{path:?} is a link to {program:?}; remove it, or choose another folder");
    }
    Folder::write(&directory, choices)?;
    stand_ins.iter().try_for_each(|path| link(&own, path))?;

    let kubectl = directory.join(KUBECTL);
    if !kubectl.exists() || leads_to(&kubectl, &own) {
        let found = find_kubectl(&own);
        if found.is_none() {
            terminal::remark("warning: there is no kubectl on the PATH; only tests that run it need one");
        }
        // setup-envtest passes over a folder that has nothing of this name.
        link(found.as_deref().unwrap_or(&own), &kubectl)?;
    }
    Ok(directory)
}

fn leads_to(link: &Path, program: &Path) -> bool {
    link.canonicalize().is_ok_and(|target| target == program)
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

fn find_kubectl(own: &Path) -> Option<PathBuf> {
    let can_run = |path: &Path| fs::metadata(path).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let path = env::var_os("PATH")?;
    let found = env::split_paths(&path).map(|it| it.join(KUBECTL)).find(|it| can_run(it) && !leads_to(it, own))?;
    std::path::absolute(found).ok()
}
