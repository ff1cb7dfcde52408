//! Kubeconfigs, read as kubectl reads them.

mod allowed;
mod context;
mod in_cluster;
mod plugin;
#[cfg(test)]
mod tests;
mod webhook_users;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use roadstead_model::{Str, Value, yaml};

pub use self::allowed::AllowedPlugin;
pub use self::context::Context;
pub(crate) use self::plugin::Plugin;
use self::plugin::Setting;
pub use self::webhook_users::WebhookUsers;
use crate::SetupError;

/// The size of a kubeconfig, of a file that it names, and of a plugin's output.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// The file name that stands for standard input. Relative paths in a kubeconfig from there start at the working
/// directory.
const STANDARD_INPUT: &str = "-";
/// The fields of a cluster or a user that name a file.
const FILE_FIELDS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// Why a kubeconfig leads to no server.
#[derive(Debug, thiserror::Error)]
pub enum KubeconfigError {
    /// The kubeconfig, or a file that it names, cannot be read.
    #[error("cannot read {0:?}: {1}")]
    Read(PathBuf, io::Error),
    /// The text is malformed, incomplete, or asks for what is not supported or not allowed.
    #[error("{0}")]
    Invalid(String),
    /// Its certificates cannot be used.
    #[error(transparent)]
    Tls(#[from] SetupError),
}

type Result<T> = std::result::Result<T, KubeconfigError>;

fn invalid(message: impl ToString) -> KubeconfigError {
    KubeconfigError::Invalid(message.to_string())
}

/// One or more kubeconfigs, merged: the first to define a name, or the current context, wins.
#[derive(Default)]
pub struct Kubeconfig {
    clusters: BTreeMap<Str, Value>,
    users: BTreeMap<Str, Value>,
    contexts: BTreeMap<Str, Value>,
    current: Option<Str>,
}

impl Kubeconfig {
    /// The file at `path`, or else those in `$KUBECONFIG`, or else `~/.kube/config`.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        if let Some(path) = path {
            return Self::read_all(&[path.into()]);
        }
        let mut paths = split_list(&std::env::var_os("KUBECONFIG").unwrap_or_default());
        if paths.is_empty() {
            paths.push(std::env::home_dir().unwrap_or_default().join(".kube/config"));
        }
        Self::read_all(&paths)
    }

    /// The files in a list such as `$KUBECONFIG` holds, in which `-` is standard input.
    pub fn load_list(list: &OsStr) -> Result<Self> {
        let paths = split_list(list);
        // A file that is named after a cluster's ARN has colons in its name.
        if paths.is_empty() || Path::new(list).exists() {
            return Self::read_all(&[list.into()]);
        }
        Self::read_all(&paths)
    }

    /// Files that do not exist are passed over, as long as one does.
    fn read_all(paths: &[PathBuf]) -> Result<Self> {
        let exists = |path: &PathBuf| path == STANDARD_INPUT || path.exists();
        let any_exists = paths.iter().any(exists);
        let mut merged = Self::default();
        for path in paths.iter().filter(|path| !any_exists || exists(path)) {
            let unreadable = |error| KubeconfigError::Read(path.clone(), error);
            let text =
                if path == STANDARD_INPUT { read_bounded(io::stdin()).map_err(unreadable)? } else { read_file(path)? };
            let added = merged.add(&text, std::path::absolute(path).map_err(unreadable)?.parent());
            added.map_err(|error| invalid(format_args!("{path:?}: {error}")))?;
        }
        Ok(merged)
    }

    /// The current context of a kubeconfig that somebody else supplied, which is data: it may name no local file, and no
    /// credential plugin but those that a line in `allowed_plugins` [allows](AllowedPlugin).
    pub fn stored(text: &[u8], allowed_plugins: &[String]) -> Result<Context> {
        let mut config = Self::default();
        config.add(text, None)?;
        config.choose(None)?.restricted_to_data(allowed_plugins)?.checked()
    }

    /// The context of that name, or else the current one, or else the only one.
    pub fn context(&self, name: Option<&str>) -> Result<Context> {
        self.choose(name)?.with_certificates_inlined()?.checked()
    }

    /// The current context as the way to a webhook, and the path at which that is called. Unlike an API server, a
    /// webhook may have an `http` URL. It is then sent no credentials.
    pub fn webhook(&self) -> Result<(Context, String)> {
        self.choose(None)?.with_certificates_inlined()?.split_for_webhook()
    }

    fn choose(&self, name: Option<&str>) -> Result<Context> {
        let only = || self.contexts.keys().next().filter(|_| self.contexts.len() == 1).map(Str::as_str);
        let known = || format!("the contexts are {:?}", self.contexts.keys().collect::<Vec<_>>());
        let name = name.or(self.current.as_deref()).or_else(only);
        let name = name.ok_or_else(|| invalid(format_args!("the kubeconfig has no current context; {}", known())))?;
        let missing = || invalid(format_args!("the kubeconfig has no context {name:?}; {}", known()));
        let context = self.contexts.get(name).ok_or_else(missing)?;
        let part = |entries: &BTreeMap<Str, Value>, part: &str| {
            let wanted = context[part].str();
            let missing =
                || invalid(format_args!("context {name:?} needs the {part} {wanted:?}, which is not defined"));
            entries.get(wanted).cloned().ok_or_else(missing)
        };
        Ok(Context {
            namespace: context["namespace"].str().into(),
            cluster: part(&self.clusters, "cluster")?,
            user: if context["user"].is_zero() { Value::object() } else { part(&self.users, "user")? },
            plugin_setting: Setting::Unattended,
            is_in_cluster: false,
        })
    }

    fn add(&mut self, text: &[u8], directory: Option<&Path>) -> Result<()> {
        let file = yaml::parse(text).map_err(|error| invalid(format_args!("not a kubeconfig: {error}")))?.value;
        if file.is_set() && (file.as_object().is_none() || file["kind"].as_str().is_some_and(|kind| kind != "Config")) {
            return Err(invalid("not a kubeconfig: it should be an object of the kind Config"));
        }
        let sections = [(&mut self.clusters, "cluster"), (&mut self.users, "user"), (&mut self.contexts, "context")];
        for (entries, section) in sections {
            for entry in file[format!("{section}s").as_str()].items() {
                let mut content = entry[section].clone();
                if let Some(directory) = directory {
                    anchor_paths(&mut content, directory);
                }
                entries.entry(entry["name"].str().into()).or_insert(content);
            }
        }
        let current = file["current-context"].as_str().filter(|name| !name.is_empty());
        self.current = self.current.take().or(current.map(Str::from));
        Ok(())
    }
}

/// Relative paths start at the file that holds them. A bare command is looked up in `$PATH` instead.
fn anchor_paths(entry: &mut Value, directory: &Path) {
    let command = entry.at("exec.command").str().contains(std::path::is_separator).then_some("exec.command");
    for field in FILE_FIELDS.into_iter().chain(command) {
        if let Some(path) = entry.at_mut(field).filter(|path| !path.is_zero()) {
            *path = directory.join(path.str()).to_string_lossy().as_ref().into();
        }
    }
}

fn split_list(list: &OsStr) -> Vec<PathBuf> {
    std::env::split_paths(list).filter(|path| !path.as_os_str().is_empty()).collect()
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::File::open(path).and_then(read_bounded).map_err(|error| KubeconfigError::Read(path.into(), error))
}

fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    roadstead_model::config::read_bounded(source, MAX_FILE_BYTES)
}
