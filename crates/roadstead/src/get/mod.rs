//! `roadstead get`: prints objects as `kubectl get` does, and leaves filtering and sorting to the server.

mod documents;
mod fetch;
mod flags;
mod tables;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use roadstead_model::Value;

use self::documents::{Documents, Names};
use self::fetch::Fetcher;
pub use self::flags::GetFlags;
use self::flags::{CHOOSING, Format};
use self::tables::Tables;
use crate::client::{self, DiscoveredResource, ServerConnection};
use crate::terminal::{self, remark};

/// One way to print what the server sends.
trait Printer {
    /// The media types to ask for, for a list or for one object.
    fn accept(&self, is_list: bool) -> &'static str;

    /// Takes one object, or one page of a list. Returns how many objects that has.
    fn take(&mut self, resource: &DiscoveredResource, reply: Value) -> io::Result<usize>;

    fn finish(&mut self) -> io::Result<()>;
}

/// The objects of a type that have these names, or with none all that are chosen.
struct Wanted {
    resource: DiscoveredResource,
    names: Vec<String>,
}

pub fn run(flags: &GetFlags) -> ExitCode {
    match client::block_on(get(flags)) {
        Ok(code) => code,
        // `head` has read enough.
        Err(error) if error.downcast_ref().is_some_and(is_closed) => ExitCode::SUCCESS,
        Err(error) => terminal::fail(&error),
    }
}

fn is_closed(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe
}

async fn get(flags: &GetFlags) -> anyhow::Result<ExitCode> {
    let is_document = matches!(flags.output, Some(Format::Json | Format::Yaml));
    ensure!(is_document || flags.fields.is_none(), "--fields needs -o json or -o yaml");
    let targets = targets(&flags.words)?;
    let name_count: usize = targets.iter().map(|(_, names)| names.len()).sum();
    ensure!(name_count == 0 || !flags.chooses(), "names do not go with {CHOOSING}");

    let connection = connect(flags)?;
    let wanted = resolve(&connection, targets).await?;
    let is_one_object = matches!(&wanted[..], [only] if only.names.len() == 1);
    let mut printer: Box<dyn Printer> = match flags.output {
        None | Some(Format::Wide) => Box::new(Tables::new(flags, wanted.len() > 1)),
        Some(Format::Name) => Box::new(Names),
        Some(Format::Json | Format::Yaml) => Box::new(Documents::new(flags, is_one_object)),
    };

    // As with kubectl, one type that is forbidden or one name that is missing does not hide the others.
    let (mut fetcher, mut count, mut failures) = (Fetcher::new(&connection, flags), 0, Vec::new());
    for Wanted { resource, names } in &wanted {
        for name in names.iter().map(Some).chain(names.is_empty().then_some(None)) {
            let outcome = match name {
                Some(name) => fetcher.one(resource, name, &mut *printer).await,
                None => fetcher.list(resource, &mut *printer).await,
            };
            match outcome {
                Ok(printed) => count += printed,
                Err(error) if error.is::<io::Error>() => return Err(error),
                Err(error) => failures.push(error),
            }
        }
    }
    if count > 0 || failures.is_empty() {
        printer.finish()?;
    }
    if count == 0 && failures.is_empty() && matches!(flags.output, None | Some(Format::Wide)) {
        match fetcher.namespace().filter(|_| wanted.iter().any(|it| it.resource.namespaced)) {
            Some(namespace) => remark(format_args!("No resources found in {namespace} namespace.")),
            None => remark("No resources found"),
        }
    }
    failures.dedup_by_key(|error| error.to_string());
    Ok(failures.iter().fold(ExitCode::SUCCESS, |_, error| terminal::fail(error)))
}

fn connect(flags: &GetFlags) -> anyhow::Result<ServerConnection> {
    let mut context = flags.connection.context()?;
    if flags.fleet && !context.server().ends_with("/fleet") {
        context = context.with_server(&format!("{}/fleet", context.server()));
    }
    ServerConnection::to(&context)
}

/// The types that the words name, each with its names.
fn targets(words: &[String]) -> anyhow::Result<Vec<(&str, Vec<&str>)>> {
    let mut targets: Vec<(&str, Vec<&str>)> = Vec::new();
    match words.split_first() {
        Some((types, names)) if words.iter().all(|word| !word.contains('/')) => {
            targets.extend(types.split(',').map(|it| (it, names.iter().map(String::as_str).collect())));
        }
        _ => {
            for word in words {
                let Some((of_type, name)) = word.split_once('/') else {
                    bail!("write either TYPE NAME or TYPE/NAME for all objects, not {word:?} among the others");
                };
                match targets.last_mut().filter(|(last, _)| *last == of_type) {
                    Some((_, names)) => names.push(name),
                    None => targets.push((of_type, vec![name])),
                }
            }
        }
    }
    let is_wrong = |name: &&&str| ["", ".", ".."].contains(*name) || name.contains('/');
    match targets.iter().flat_map(|(_, names)| names).find(is_wrong) {
        Some(name) => bail!("{name:?} is no name"),
        None => Ok(targets),
    }
}

/// Finds the resources for types, and for categories such as `all`.
async fn resolve(connection: &ServerConnection, targets: Vec<(&str, Vec<&str>)>) -> anyhow::Result<Vec<Wanted>> {
    let mut wanted = Vec::new();
    for (word, names) in targets {
        let resources = match connection.resource(word).await {
            Ok(resource) => vec![resource],
            Err(unknown) => {
                let mut members: Vec<DiscoveredResource> = Vec::new();
                for resource in connection.resources().await? {
                    let is_known =
                        members.iter().any(|it| (&it.group, &it.plural) == (&resource.group, &resource.plural));
                    if !is_known && resource.categories.iter().any(|category| category == word) {
                        members.push(resource);
                    }
                }
                if members.is_empty() {
                    return Err(unknown);
                }
                members
            }
        };
        let names: Vec<_> = names.into_iter().map(String::from).collect();
        wanted.extend(resources.into_iter().map(|resource| Wanted { resource, names: names.clone() }));
    }
    Ok(wanted)
}

/// The objects in a reply, which is a list or one object.
fn objects_in(mut reply: Value) -> Vec<Value> {
    if reply.name().is_empty() { std::mem::take(reply.entry("items").make_array()) } else { vec![reply] }
}

/// What kubectl puts before a name to show its type, such as `deployment.apps/`.
fn type_prefix(resource: &DiscoveredResource) -> String {
    let dot = if resource.group.is_empty() { "" } else { "." };
    format!("{}{dot}{}/", resource.kind.to_lowercase(), resource.group)
}
