//! Reads Kubernetes' `AdmissionConfiguration`. Whatever it would not honour is refused, since a mistake in it would
//! otherwise leave a cluster open without a word.

pub(crate) mod fields;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use roadstead_api::webhook::WebhookUsers;
use roadstead_model::config::read_bounded;
use roadstead_model::{Cursor, Fault, Report, SettingsError, Value, yaml};

use self::fields::{API_VERSION, absolute_path, object, text, typed};
use crate::dynamic::{MUTATING_POLICIES, MUTATING_WEBHOOKS, Sort, VALIDATING_POLICIES, VALIDATING_WEBHOOKS};
use crate::pod_security::PodSecurity;
use crate::quota::LimitedResources;

pub(crate) const FLAG: &str = "admission-control-config-file";

const MAX_FILE_BYTES: u64 = 1 << 20;

type ReadPlugin = fn(&mut Configuration, Cursor<'_>);

/// The plugins that have a configuration.
const PLUGINS: [(&str, ReadPlugin); 6] = [
    (MUTATING_POLICIES.plugin, |all, file| all.read_policies(&MUTATING_POLICIES, file)),
    (MUTATING_WEBHOOKS.plugin, |all, file| all.mutating_users = all.read_webhooks(&MUTATING_WEBHOOKS, file)),
    ("PodSecurity", |all, file| all.pod_security = PodSecurity::configured(file)),
    ("ResourceQuota", |all, file| all.limited_resources = LimitedResources::configured(file)),
    (VALIDATING_POLICIES.plugin, |all, file| all.read_policies(&VALIDATING_POLICIES, file)),
    (VALIDATING_WEBHOOKS.plugin, |all, file| all.validating_users = all.read_webhooks(&VALIDATING_WEBHOOKS, file)),
];

/// The settings of the plugins that have any. The default is that of a server without the file.
#[derive(Clone, Default)]
pub struct Configuration {
    pub(crate) pod_security: PodSecurity,
    pub(crate) limited_resources: LimitedResources,
    pub(crate) mutating_users: Arc<WebhookUsers>,
    pub(crate) validating_users: Arc<WebhookUsers>,
    /// Each plugin's `staticManifestsDir`.
    pub(crate) manifests: Vec<(&'static Sort, PathBuf)>,
}

impl Configuration {
    pub(crate) fn read(path: &Path) -> Result<Self, SettingsError> {
        let folder = path.parent().unwrap_or(Path::new(""));
        let configuration = read_document(path).and_then(|file| Self::parse(&file, folder));
        configuration.map_err(|why| SettingsError::new(FLAG, format!("{path:?}: {why}")))
    }

    /// A plugin's `path` starts at `folder`.
    fn parse(file: &Value, folder: &Path) -> Result<Self, String> {
        let report = Report::default();
        let root = Cursor::new(file, &report);
        typed(root, "AdmissionConfiguration", &[API_VERSION, "apiserver.k8s.io/v1alpha1"]);
        object(root, &["apiVersion", "kind"], &["plugins"]);

        let mut configuration = Self::default();
        let mut names = HashSet::new();
        for entry in root.field("plugins").each() {
            entry.field("name").unique(&mut names);
            configuration.read_entry(entry, folder);
        }
        outcome(&report).map(|()| configuration)
    }

    fn read_entry(&mut self, entry: Cursor<'_>, folder: &Path) {
        object(entry, &["name", "path", "configuration"], &[]);
        let (name, path, inline) = (entry.field("name"), entry.field("path"), entry.field("configuration"));
        let Some((_, read)) = PLUGINS.iter().find(|(plugin, _)| *plugin == name.str()) else {
            return name.unsupported(&PLUGINS.map(|(plugin, _)| plugin));
        };

        // Kubernetes would pass over the file, and with it whatever that enforces.
        if inline.is_set() && !text(path).is_empty() {
            return path.forbidden("it cannot be given together with `configuration`");
        }
        if inline.is_set() {
            return read(self, inline);
        }
        if text(path).is_empty() {
            return;
        }
        let read_file = read_document(&folder.join(path.str())).and_then(|file| {
            let report = Report::default();
            read(self, Cursor::new(&file, &report));
            outcome(&report)
        });
        if let Err(why) = read_file {
            path.invalid(why);
        }
    }

    fn read_policies(&mut self, sort: &'static Sort, file: Cursor<'_>) {
        typed(file, &format!("{}Configuration", sort.plugin), &[API_VERSION]);
        object(file, &["apiVersion", "kind", "staticManifestsDir"], &[]);
        self.read_manifests_dir(sort, file);
    }

    fn read_webhooks(&mut self, sort: &'static Sort, file: Cursor<'_>) -> Arc<WebhookUsers> {
        if file["kind"] == "WebhookAdmission" {
            typed(file, "WebhookAdmission", &["apiserver.config.k8s.io/v1alpha1"]);
        } else {
            typed(file, "WebhookAdmissionConfiguration", &[API_VERSION]);
        }
        object(file, &["apiVersion", "kind", "kubeConfigFile", "staticManifestsDir"], &[]);
        self.read_manifests_dir(sort, file);

        let kubeconfig = file.field("kubeConfigFile");
        let Some(path) = absolute_path(kubeconfig) else { return Arc::default() };
        let users = WebhookUsers::load(&path).inspect_err(|why| kubeconfig.invalid(why));
        Arc::new(users.unwrap_or_default())
    }

    fn read_manifests_dir(&mut self, sort: &'static Sort, file: Cursor<'_>) {
        if let Some(folder) = absolute_path(file.field("staticManifestsDir")) {
            self.manifests.push((sort, folder));
        }
    }
}

/// The faults of a report, as one message.
pub(crate) fn outcome(report: &Report) -> Result<(), String> {
    let faults = report.take_faults();
    if faults.is_empty() { Ok(()) } else { Err(Fault::join(&faults)) }
}

fn read_document(path: &Path) -> Result<Value, String> {
    let text =
        File::open(path).and_then(|file| read_bounded(file, MAX_FILE_BYTES)).map_err(|error| error.to_string())?;
    let mut documents = yaml::parse_all(&text).map_err(|error| error.to_string())?;
    let Some(document) = documents.pop().filter(|_| documents.is_empty()) else {
        return Err("it must hold exactly one document".into());
    };
    match document.duplicates.first() {
        Some(path) => Err(format!("{path} is given twice")),
        None => Ok(document.value),
    }
}
