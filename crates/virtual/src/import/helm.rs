//! Helm's record of a release, without what may be secret.
//!
//! An upgrade removes what the last manifest had and the new one lacks, and a rollback installs an earlier manifest. So
//! the manifest stays, with its Secrets redacted like any other. The values, the chart's files, the hooks and the notes go.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use roadstead_model::{Value, json, value, yaml};

use super::secrets;

/// The key of the Secret or the ConfigMap that holds a release.
pub(super) const KEY: &str = "release";

/// How far a record may unpack: by this factor, and to this size. Helm cannot store one that packs to more than 1 MiB.
const MAX_EXPANSION: u64 = 200;
const MAX_BYTES: u64 = 16 << 20;

const KEPT: [&str; 11] = [
    "name",
    "namespace",
    "version",
    "apply_method",
    "info.status",
    "info.first_deployed",
    "info.last_deployed",
    "chart.metadata.apiVersion",
    "chart.metadata.name",
    "chart.metadata.version",
    "chart.metadata.appVersion",
];

/// Redacts a record, which is JSON under gzip and base64. `None` if any part of it cannot be read.
pub(super) fn redact(record: &[u8]) -> Option<String> {
    let (packed, mut text) = (BASE64_STANDARD.decode(record).ok()?, Vec::new());
    GzDecoder::new(&*packed).take(MAX_BYTES.min(packed.len() as u64 * MAX_EXPANSION)).read_to_end(&mut text).ok()?;
    let release = json::parse(&text).ok()?.value;

    let mut redacted = value!({"info": {"description": "Imported"}});
    for path in KEPT.into_iter().filter(|path| release.has(path)) {
        redacted.set(path, release.at(path));
    }
    let mut manifest = String::new();
    for document in yaml::parse_all(release["manifest"].str().as_bytes()).ok()? {
        add_objects(document.value, &mut manifest);
    }
    redacted.set("manifest", manifest);

    let mut packed = Vec::new();
    GzEncoder::new(&*json::to_vec(&redacted), Compression::default()).read_to_end(&mut packed).ok()?;
    Some(BASE64_STANDARD.encode(packed))
}

/// Adds the objects of one document to a manifest. They are written anew, since a comment may hold anything.
fn add_objects(mut document: Value, manifest: &mut String) {
    if document["kind"].str().ends_with("List") && document.has("items") {
        document.entry("items").make_array().drain(..).for_each(|item| add_objects(item, manifest));
    } else if document.has("kind") {
        if document["kind"] == "Secret" {
            secrets::redact_in_manifest(&mut document);
        }
        manifest.push_str(&format!("---\n{document}\n"));
    }
}
