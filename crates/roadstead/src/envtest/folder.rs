//! The files that lie beside the stand-ins: the choices of `roadstead envtest`, and a log of the servers that started.

use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, iter};

use anyhow::{Context, bail};
use clap::Args;
use roadstead_model::time::Timestamp;
use roadstead_model::{Release, Value, value, yaml};

use crate::terminal;

const CHOICES: &str = "roadstead-envtest.yaml";
const LOG: &str = "roadstead-envtest.log";

/// The size at which the log starts over.
const MAX_LOG_BYTES: u64 = 1 << 20;

/// How many links may lead to a stand-in.
const MAX_LINKS: usize = 8;

/// How the servers of one folder differ from kube-apiserver alone.
#[derive(Args, Default)]
pub(super) struct Choices {
    /// The release of Kubernetes to serve, from 1.34 to 1.37, unless a suite asks for another [default: the newest]
    #[arg(long, value_name = "RELEASE")]
    pub emulated_version: Option<Release>,

    /// Controllers to run: * for all, or names such as garbagecollector,namespace [default: none of Kubernetes']
    #[arg(long, value_name = "NAMES", value_delimiter = ',', allow_hyphen_values = true)]
    pub controllers: Vec<String>,

    /// Nodes to simulate: their pods are scheduled and become Ready, but run no containers
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub simulated_nodes: u16,

    /// Flags of kube-apiserver that Roadstead cannot honour, and that a suite is to run without, such as feature-gates
    #[arg(long, value_name = "NAMES", value_delimiter = ',', allow_hyphen_values = true)]
    pub ignore_flags: Vec<String>,
}

impl Choices {
    fn from_yaml(text: &[u8]) -> anyhow::Result<Self> {
        let words = |list: &Value| -> Option<Vec<String>> {
            list.as_array()?.iter().map(|word| word.as_str().map(String::from)).collect()
        };
        let mut choices = Self::default();
        for (name, field) in yaml::parse(text)?.value.entries().iter() {
            match name {
                "controllers" => choices.controllers = words(field).context("controllers must be a list of names")?,
                "emulatedVersion" => {
                    let text = field.as_str().map_or_else(|| field.to_string(), String::from);
                    choices.emulated_version = Some(text.parse()?);
                }
                "ignoreFlags" => choices.ignore_flags = words(field).context("ignoreFlags must be a list of names")?,
                "simulatedNodes" => {
                    let count = field.as_int().and_then(|count| count.try_into().ok());
                    choices.simulated_nodes = count.context("simulatedNodes must be a number from 0 to 65535")?;
                }
                _ => bail!("unknown field {name:?}"),
            }
        }
        Ok(choices)
    }

    fn to_yaml(&self) -> Vec<u8> {
        let list = |words: &[String]| words.iter().map(String::as_str).collect::<Value>();
        let fields = value!({
            "controllers": list(&self.controllers),
            "emulatedVersion": self.emulated_version.map(|release| release.to_string()),
            "ignoreFlags": list(&self.ignore_flags),
            "simulatedNodes": i64::from(self.simulated_nodes),
        });
        [&b"# `roadstead envtest` writes this file anew each time.\n"[..], &yaml::to_vec(&fields)].concat()
    }

    /// Whether the suite is to run without this flag of kube-apiserver.
    pub fn ignores(&self, flag: &str) -> bool {
        self.ignore_flags.iter().any(|ignored| ignored.trim_start_matches('-') == flag)
    }
}

/// A folder that `roadstead envtest` has filled.
pub(super) struct Folder(PathBuf);

impl Folder {
    /// Records the choices in one step, so that a server that is starting never reads half of them.
    pub fn write(directory: &Path, choices: &Choices) -> anyhow::Result<()> {
        let path = directory.join(CHOICES);
        let draft = path.with_added_extension(std::process::id().to_string());
        let written = fs::write(&draft, choices.to_yaml()).and_then(|()| fs::rename(&draft, &path));
        written.with_context(|| format!("cannot write {path:?}"))
    }

    /// The folder of the stand-in that was started as `program`, which may be a link to it or a name on the `PATH`.
    pub fn of(program: &Path) -> Option<Self> {
        let started = match program.components().count() {
            1 => env::split_paths(&env::var_os("PATH")?).map(|it| it.join(program)).find(|it| it.is_file())?,
            _ => program.to_owned(),
        };
        let links = iter::successors(Some(started), |link| Some(link.parent()?.join(link.read_link().ok()?)));
        let mut folders = links.take(MAX_LINKS).filter_map(|link| link.parent().map(Path::to_owned));
        folders.find(|folder| folder.join(CHOICES).exists()).map(Self)
    }

    pub fn choices(&self) -> anyhow::Result<Choices> {
        let path = self.0.join(CHOICES);
        let read = || Choices::from_yaml(&fs::read(&path)?);
        read().with_context(|| format!("cannot read {path:?}"))
    }

    /// Adds a line to the log, with the suite's directory. envtest throws away what the server prints, so this is how
    /// users see that it ran, or why it did not. A folder that is read-only has no log.
    pub fn log(&self, event: impl Display) {
        let Ok(mut log) = fs::File::options().create(true).append(true).open(self.0.join(LOG)) else { return };
        if log.metadata().is_ok_and(|file| file.len() > MAX_LOG_BYTES) {
            log.set_len(0).ok();
        }
        let suite = env::current_dir().unwrap_or_default();
        let line = terminal::printable(format_args!("{:.0} {}: {event}", Timestamp::now(), suite.display()));
        log.write_all((line + "\n").as_bytes()).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_are_read_as_written_or_as_an_editor_saves_them() {
        let written = Choices {
            controllers: vec!["*".into(), "-job".into()],
            simulated_nodes: 3,
            emulated_version: Some(Release::V1_35),
            ..Choices::default()
        };
        let text = String::from_utf8(written.to_yaml()).unwrap();
        for text in [format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")), text] {
            let read = Choices::from_yaml(text.as_bytes()).unwrap();
            assert_eq!((&read.controllers, read.simulated_nodes), (&written.controllers, 3));
            assert_eq!(read.emulated_version, written.emulated_version);
        }
        assert!(Choices::from_yaml(b"controlers: []").is_err());
    }
}
