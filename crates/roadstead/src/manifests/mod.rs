//! The objects in the files that `-f` names, read as kubectl reads them.

mod files;
mod namespaces;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::{Args, ValueHint};
use roadstead_model::validation::format::CONFIG_KEY;
use roadstead_model::{Value, yaml};

use self::files::{FoundFiles, STANDARD_INPUT};
use crate::flags::GoSyntax;
use crate::object_diff::{SECRET_FIELDS, is_secret};

/// The most text in all files together. Comments and indentation count here, but not towards a request's own limit.
const MAX_TEXT_BYTES: usize = 256 << 20;

#[derive(Args)]
pub struct FileFlags {
    /// Manifests in YAML or JSON: a file, a folder of them, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, value_hint = ValueHint::AnyPath)]
    pub files: Vec<PathBuf>,

    /// Also read the folders within a folder
    #[arg(short = 'R', long, switch = None)]
    pub recursive: Option<bool>,
}

/// What the files hold.
pub struct Manifests {
    /// In the order of the files.
    pub objects: Vec<Manifest>,
    /// A folder with manifests that was passed over for lack of `-R`.
    pub unread_folder: Option<PathBuf>,
}

/// An object that has an `apiVersion`, a `kind` and a name.
pub struct Manifest {
    pub object: Value,
    /// Where it is written, for messages.
    pub origin: String,
}

impl FileFlags {
    /// Reads every file, or fails. There is at least one object.
    pub fn read(&self) -> anyhow::Result<Manifests> {
        let found = FoundFiles::at(&self.files, self.recursive == Some(true))?;
        let mut objects = Vec::new();
        let mut room = MAX_TEXT_BYTES;
        for file in &found.files {
            let name = if file == STANDARD_INPUT { "standard input".into() } else { file.display().to_string() };
            let parsed = read_text(file, &mut room).and_then(|text| parse(&text, &name));
            objects.extend(parsed.with_context(|| format!("cannot read {name}"))?);
        }

        if objects.is_empty() {
            let paths: Vec<_> = self.files.iter().map(|path| path.display().to_string()).collect();
            let advice = match &found.unread_folder {
                Some(_) => "; -R also reads the folders within",
                None if found.files.is_empty() => "; of a folder, the files *.yaml, *.yml and *.json are read",
                None => "",
            };
            bail!("there are no objects in {}{advice}", paths.join(", "));
        }
        Ok(Manifests { objects, unread_folder: found.unread_folder })
    }
}

impl Manifests {
    pub fn into_objects(self) -> Vec<Value> {
        self.objects.into_iter().map(|manifest| manifest.object).collect()
    }
}

fn read_text(file: &Path, room: &mut usize) -> anyhow::Result<Vec<u8>> {
    let source: Box<dyn Read> = if file == STANDARD_INPUT {
        if std::io::stdin().is_terminal() {
            crate::terminal::remark("reading manifests from the terminal; Ctrl-D ends them");
        }
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(file)?)
    };
    let mut text = Vec::new();
    source.take(*room as u64 + 1).read_to_end(&mut text)?;
    ensure!(text.len() <= *room, "the files have more than {} MiB", MAX_TEXT_BYTES >> 20);
    *room -= text.len();
    Ok(text)
}

fn parse(text: &[u8], file: &str) -> anyhow::Result<Vec<Manifest>> {
    let documents = yaml::parse_all(&tidy(text)).map_err(yaml::YamlError::without_quotation)?;
    let mut manifests = Vec::new();
    for (document, number) in documents.into_iter().zip(1..) {
        // The last of the objects would replace the others without a word, and a set would then prune them.
        let is_repeated = |field: &&str| document.duplicates.iter().any(|path| path == field);
        if ["kind", "metadata"].iter().all(is_repeated) {
            bail!("document {number} has `kind` and `metadata` twice: put a line of --- between its objects");
        }

        let mut objects = Vec::new();
        unpack(document.value, &format!("document {number}"), &mut objects)?;
        manifests
            .extend(objects.into_iter().map(|(object, place)| Manifest { object, origin: format!("{file}, {place}") }));
    }
    Ok(manifests)
}

/// Mends two forms of which kubectl reads the first object and drops the rest, so that a set would prune them: lines that
/// end in a carriage return alone, and JSON objects with comments among them.
fn tidy(bytes: &[u8]) -> Cow<'_, [u8]> {
    let Ok(text) = std::str::from_utf8(bytes) else { return bytes.into() };
    let text = text.trim_start_matches('\u{feff}');
    let first_line = text.lines().map(str::trim_start).find(|line| !line.is_empty() && !line.starts_with('#'));

    if text.contains("\r---") {
        text.replace("\r\n", "\n").replace('\r', "\n").into_bytes().into()
    } else if first_line.is_some_and(|line| line.starts_with('{')) {
        let lines = text.split_inclusive('\n').map(|line| if line.starts_with('#') { "\n" } else { line });
        lines.collect::<String>().into_bytes().into()
    } else {
        bytes.into()
    }
}

/// Adds an object, or the items of a list, to `objects`, each with its place in the file. As for kubectl, a list may hold
/// lists, and the items of a `PodList` need not say that they are pods.
fn unpack(mut object: Value, place: &str, objects: &mut Vec<(Value, String)>) -> anyhow::Result<()> {
    let has_items = matches!(object.get("items"), Some(Value::Null | Value::Array(_)));
    if !has_items || !object["kind"].str().ends_with("List") {
        check(&object, place)?;
        objects.push((object, place.into()));
        return Ok(());
    }

    let kind = object["kind"].str().trim_end_matches("List").to_owned();
    for (mut item, number) in std::mem::take(object.entry("items").make_array()).into_iter().zip(1..) {
        if item["kind"].is_zero() && item["apiVersion"].is_zero() {
            item.set("kind", kind.as_str());
            item.copy_from(&object, "apiVersion");
        }
        unpack(item, &format!("{place}, item {number}"), objects)?;
    }
    Ok(())
}

fn check(object: &Value, place: &str) -> anyhow::Result<()> {
    if object["kind"] == "Kustomization" && object.name().is_empty() {
        bail!("{place} is a kustomization: pipe the output of `kubectl kustomize` to `-f -`");
    }
    for field in ["apiVersion", "kind", "metadata.name", "metadata.namespace"] {
        match object.at(field) {
            Value::Null | Value::String(_) => {}
            // YAML takes `name: 2048` for a number and `namespace: no` for false.
            other => bail!("{place} has a {} as its {field}: put it in quotes", other.type_name()),
        }
    }
    if let Some(field) = ["apiVersion", "kind", "metadata.name"].iter().find(|it| object.at(it).str().is_empty()) {
        bail!("{place} has no {field}");
    }
    if is_secret(object) { check_secret(object, place) } else { Ok(()) }
}

/// A server would quote a value of the wrong type in its refusal. It would also quote a key that has swallowed its value, as
/// `{password:hunter2}` and `password=hunter2:` have.
fn check_secret(secret: &Value, place: &str) -> anyhow::Result<()> {
    let fields = SECRET_FIELDS.into_iter().chain(["metadata"]).map(|field| (field, &secret[field]));
    for (field, map) in fields.chain([("the Secret", secret)]) {
        ensure!(
            map.entries().keys().all(|key| CONFIG_KEY.accepts(key)),
            "{place}: {field} has a key that is not valid, and that is not shown since it may hold a value. \
             A key has only letters, digits, '-', '_' and '.', and is followed by a colon and a space"
        );
    }
    for field in SECRET_FIELDS {
        ensure!(matches!(secret[field], Value::Null | Value::Object(_)), "{place}: {field} must have keys and values");
        for (key, value) in secret[field].entries().iter() {
            let is_text = matches!(value, Value::Null | Value::String(_));
            ensure!(is_text, "{place}: {field}.{key} is a {}: put it in quotes", value.type_name());
        }
    }
    Ok(())
}
