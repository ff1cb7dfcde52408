//! The files of `--authentication-config` and `--authorization-config`: read strictly, and again when they change.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use roadstead_model::config::read_bounded;
use roadstead_model::{Cursor, Fault, FaultReason, Report, SettingsError, Value, yaml};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

const API_VERSIONS: [&str; 3] =
    ["apiserver.config.k8s.io/v1", "apiserver.config.k8s.io/v1beta1", "apiserver.config.k8s.io/v1alpha1"];

const MAX_FILE_BYTES: u64 = 4 << 20;
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// When a refused file is tried again. What it names, such as a kubeconfig or an issuer, may have appeared meanwhile.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// The fields that a file may have, and their types.
pub(crate) enum Layout {
    Text,
    Flag,
    List(&'static Layout),
    Object(&'static [(&'static str, Layout)]),
}

impl Layout {
    /// Reports unknown fields and wrong types. Either would read as absent, and so drop a rule.
    fn check(&self, place: Cursor<'_>) {
        let refuse = |wanted: &str| place.fault(FaultReason::Invalid, format_args!("must be {wanted}"));
        match (self, place.value()) {
            (_, Value::Null) | (Self::Text, Value::String(_)) | (Self::Flag, Value::Bool(_)) => {}
            (Self::List(item), Value::Array(_)) => place.each().for_each(|each| item.check(each)),
            (Self::Object(fields), Value::Object(entries)) => {
                for name in entries.keys() {
                    match fields.iter().find(|(known, _)| *known == name) {
                        Some((_, layout)) => layout.check(place.field(name)),
                        None => place.field(name).forbidden("unknown field"),
                    }
                }
            }
            (Self::Text, _) => refuse("a string"),
            (Self::Flag, _) => refuse("true or false"),
            (Self::List(_), _) => refuse("a list"),
            (Self::Object(_), _) => refuse("an object"),
        }
    }
}

/// A configuration file, with what it held when it was read.
#[derive(Clone)]
pub(crate) struct ConfigFile {
    flag: &'static str,
    path: PathBuf,
    text: Vec<u8>,
}

/// Why the file as it is now has not been taken over.
struct Rejection {
    why: String,
    at: Instant,
}

impl ConfigFile {
    pub fn read(flag: &'static str, path: &Path) -> Result<Self, SettingsError> {
        let text = contents(path).map_err(|why| SettingsError::new(flag, format!("{path:?}: {why}")))?;
        Ok(Self { flag, path: path.into(), text })
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// The error with which a fault in the file stops the start.
    pub fn blame(&self, why: impl std::fmt::Display) -> SettingsError {
        SettingsError::new(self.flag, format!("{:?}: {why}", self.path))
    }

    /// Has `adopt` take over each new version of the file, for ever. If it or `parse` refuses one, the log says why.
    pub async fn follow<T, F>(mut self, parse: fn(&[u8]) -> Result<T, String>, adopt: impl Fn(T) -> F)
    where
        T: Send + 'static,
        F: Future<Output = Result<(), String>>,
    {
        let mut last_seen = Ok(self.text.clone());
        let mut rejection: Option<Rejection> = None;
        loop {
            sleep(LOOK_INTERVAL).await;
            let path = self.path.clone();
            let seen = off_the_runtime(move || contents(&path)).await;

            // The first half of a file that is being written can be valid, and lack the rules that refuse.
            if seen != last_seen {
                (last_seen, rejection) = (seen, None);
                continue;
            }
            let is_in_use = seen.as_ref() == Ok(&self.text);
            if is_in_use || rejection.as_ref().is_some_and(|it| it.at.elapsed() < RETRY_INTERVAL) {
                continue;
            }

            let parsed = off_the_runtime(move || seen.and_then(|text| Ok((parse(&text)?, text)))).await;
            let adopted = match parsed {
                Ok((config, text)) => adopt(config).await.map(|()| text),
                Err(why) => Err(why),
            };
            match adopted {
                Ok(text) => {
                    self.text = text;
                    tracing::info!("reloaded --{}", self.flag);
                }
                Err(why) => {
                    if rejection.as_ref().is_none_or(|earlier| earlier.why != why) {
                        tracing::warn!(cause = ?why, "cannot reload --{}; the old configuration stays", self.flag);
                    }
                    rejection = Some(Rejection { why, at: Instant::now() });
                }
            }
        }
    }
}

async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    spawn_blocking(work).await.map_err(|cause| cause.to_string())?
}

fn contents(path: &Path) -> Result<Vec<u8>, String> {
    File::open(path).and_then(|file| read_bounded(file, MAX_FILE_BYTES)).map_err(|cause| cause.to_string())
}

/// Parses a document of this kind and layout, and has `read` make something of it. That fails if `read` reports any
/// fault, so it may leave out whatever it has reported.
pub(crate) fn parse<T>(
    text: &[u8],
    kind: &str,
    layout: &Layout,
    read: impl FnOnce(Cursor<'_>) -> T,
) -> Result<T, String> {
    let documents = yaml::parse_all(text).map_err(|cause| cause.to_string())?;
    // Rules behind a stray `---` must not be passed over.
    let [document] = &documents[..] else { return Err("it must hold exactly one document".into()) };
    if let Some(path) = document.duplicates.first() {
        return Err(format!("duplicate field {path:?}"));
    }

    let report = Report::default();
    let faultless = || match report.take_faults() {
        faults if faults.is_empty() => Ok(()),
        faults => Err(Fault::join(&faults)),
    };
    let root = Cursor::new(&document.value, &report);
    root.field("apiVersion").one_of(&API_VERSIONS);
    root.field("kind").one_of(&[kind]);
    faultless()?;
    layout.check(root);
    faultless()?;

    let config = read(root);
    faultless().map(|()| config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_document_is_refused() {
        let layout = Layout::Object(&[("apiVersion", Layout::Text), ("kind", Layout::Text)]);
        let read = |text: String| parse(text.as_bytes(), "Example", &layout, |_| ());
        let document = "---\napiVersion: apiserver.config.k8s.io/v1\nkind: Example\n";
        assert_eq!(read(document.into()), Ok(()));
        assert_eq!(read(document.repeat(2)), Err("it must hold exactly one document".into()));
    }
}
