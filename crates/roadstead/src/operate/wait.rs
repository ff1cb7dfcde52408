//! `roadstead wait`: from its command line to the objects that it waits for.

use std::collections::{HashMap, HashSet};
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::{Context, bail, ensure};
use roadstead_kinds::settled::Goal;
use tokio::time::Instant;

use super::flags::WaitFlags;
use super::follow::follow;
use super::many::{Awaited, Crowd, Outcome};
use super::members::{Hub, Place, in_members};
use super::subject::{NamedObject, NoTarget, TypedTarget};
use super::{TIMED_OUT, conclude, interrupted};
use crate::client::{DiscoveredResource, ListQuery, ServerConnection};
use crate::manifests::{FileFlags, Manifests};
use crate::terminal::{remark, say};

/// Which objects the command line asks for.
enum Wanted<'a> {
    Named(Vec<TypedTarget<'a>>),
    InFiles(Manifests),
    /// Those of these kinds that the selectors match.
    Selected(Vec<&'a str>),
}

pub async fn run(flags: WaitFlags) -> anyhow::Result<ExitCode> {
    let wanted = Wanted::of(&flags)?;
    let hub = Hub::connect(&flags.connection, flags.clusters.as_ref())?;
    let connection = &hub.connection;
    let places = if matches!(wanted, Wanted::Named(_)) { Vec::new() } else { hub.places().await? };
    let waiting = Waiting { flags: &flags, connection, places: &places };

    let subjects = match wanted {
        Wanted::Named(targets) => hub.locate_all(&targets).await?,
        Wanted::InFiles(manifests) => waiting.in_files(manifests)?,
        Wanted::Selected(kinds) => return unless_interrupted(waiting.for_selection(&kinds)).await,
    };
    if let [subject] = subjects.as_slice() {
        let following = async { Ok(follow(connection, subject, &flags.goal, flags.timeout).await) };
        return conclude(subject, &flags.connection, following).await;
    }

    let awaited = subjects.into_iter().map(|subject| Awaited::named(subject, &flags.goal)).collect();
    unless_interrupted(async { Ok(report(&Crowd::new(connection).wait(awaited, waiting.deadline()).await)) }).await
}

impl<'a> Wanted<'a> {
    fn of(flags: &'a WaitFlags) -> anyhow::Result<Self> {
        if !flags.files.is_empty() {
            let files = FileFlags { files: flags.files.clone(), recursive: Some(flags.recursive) };
            return Ok(Self::InFiles(files.read()?));
        }

        let selects = flags.all || flags.selector.is_some() || flags.field_selector.is_some();
        match flags.words.as_slice() {
            [kinds] if selects && !kinds.contains('/') => Ok(Self::Selected(kinds.split(',').collect())),
            _ if selects => {
                bail!(NoTarget::new("give --all, -l and --field-selector a kind, such as pods, and no name"))
            }
            _ if flags.all_namespaces => bail!(NoTarget::new("-A needs --all, -l or --field-selector")),
            words => Ok(Self::Named(TypedTarget::several(words, flags.namespace.as_deref())?)),
        }
    }
}

struct Waiting<'a> {
    flags: &'a WaitFlags,
    connection: &'a ServerConnection,
    /// The clusters in which files and selectors are looked up.
    places: &'a [Rc<Place>],
}

impl Waiting<'_> {
    fn awaits_deletion(&self) -> bool {
        self.flags.goal.parse() == Ok(Goal::Deleted)
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.flags.timeout
    }

    fn in_files(&self, mut manifests: Manifests) -> anyhow::Result<Vec<NamedObject>> {
        let mut subjects = Vec::new();
        for place in self.places {
            manifests.place(&place.resources, self.flags.namespace.as_deref(), &self.connection.namespace)?;
            subjects.extend(self.in_files_at(place, &manifests)?);
        }
        Ok(subjects)
    }

    fn in_files_at(&self, place: &Rc<Place>, manifests: &Manifests) -> anyhow::Result<Vec<NamedObject>> {
        let by_kind: HashMap<_, _> =
            place.resources.iter().map(|it| ((it.api_version(), it.kind.as_str()), it)).collect();

        let mut subjects = Vec::new();
        for manifest in &manifests.objects {
            let object = &manifest.object;
            let (api_version, kind) = (object["apiVersion"].str(), object["kind"].str());
            // The files may name a version that is no longer served.
            let in_any_version = || {
                let group = api_version.split_once('/').map_or("", |(group, _)| group);
                place.resources.iter().find(|it| it.group == group && it.kind == kind)
            };
            match by_kind.get(&(api_version.to_owned(), kind)).copied().or_else(in_any_version) {
                Some(resource) => subjects.push(place.object(resource, object.namespace(), object.name())),
                // A deleted CRD has taken its objects along.
                None if self.awaits_deletion() => {
                    let searched = in_members(std::slice::from_ref(place));
                    say(format_args!("the kind {kind} of {} is gone{searched}", manifest.origin));
                }
                None => bail!("{}: the server has no kind {kind:?} in {api_version:?}", manifest.origin),
            }
        }
        Ok(subjects)
    }

    /// Waits for what the selectors match now. If some of that is deleted meanwhile, as pods are in a rollout, it waits
    /// for what they match then.
    async fn for_selection(&self, kinds: &[&str]) -> anyhow::Result<ExitCode> {
        let deadline = self.deadline();
        let mut settled = HashSet::new();
        loop {
            let mut selected = Vec::new();
            for place in self.places {
                selected.extend(self.select(place, kinds).await?);
            }
            if selected.is_empty() {
                let searched = in_members(self.places);
                ensure!(self.awaits_deletion(), "no matching resources found{searched}");
                let there = if searched.is_empty() { "" } else { " there" };
                say(format_args!("nothing matches{searched}, so all is gone{there}"));
                return Ok(ExitCode::SUCCESS);
            }

            selected.retain(|awaited| !settled.contains(&awaited.uid));
            let outcome = Crowd::new(self.connection).wait(selected, deadline).await;
            if outcome.vanished == 0 || !outcome.failures.is_empty() || !outcome.late.is_empty() {
                return Ok(report(&outcome));
            }
            if Instant::now() >= deadline {
                remark("error: timed out while the selected objects were being replaced");
                return Ok(TIMED_OUT.into());
            }
            settled.extend(outcome.met_uids);
        }
    }

    async fn select(&self, place: &Place, kinds: &[&str]) -> anyhow::Result<Vec<Awaited>> {
        let flags = self.flags;
        let query = ListQuery {
            labels: flags.selector.as_deref().unwrap_or_default(),
            fields: flags.field_selector.as_deref().unwrap_or_default(),
            ..ListQuery::ALL
        };
        let namespace = flags.namespace.as_deref().unwrap_or(&self.connection.namespace);
        let awaits_deletion = self.awaits_deletion();

        let mut selected = Vec::new();
        for kind in kinds {
            let resource = DiscoveredResource::named(&place.resources, kind)?;
            let collection = if flags.all_namespaces { resource.everywhere() } else { resource.collection(namespace) };
            let collection = place.prefix() + &collection;
            let listed = self.connection.list(&collection, query, |object| {
                // What is being deleted will meet no other goal.
                let counts = awaits_deletion || !object.is_deleting();
                let subject = place.object(resource, object.namespace(), object.name());
                counts.then(|| Awaited::selected(subject, &flags.goal, object.uid()))
            });
            let listed = listed.await.map_err(|error| self.connection.explain(error));
            selected.extend(listed.with_context(|| format!("cannot list {}", resource.plural))?);
        }
        Ok(selected)
    }
}

fn report(outcome: &Outcome) -> ExitCode {
    outcome.complaints().iter().for_each(|complaint| remark(format_args!("error: {complaint}")));
    match outcome {
        Outcome { failures, .. } if !failures.is_empty() => ExitCode::FAILURE,
        Outcome { late, .. } if !late.is_empty() => TIMED_OUT.into(),
        _ => ExitCode::SUCCESS,
    }
}

async fn unless_interrupted(waiting: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    let signal = interrupted()?;
    tokio::select! {
        outcome = waiting => outcome,
        code = signal => Ok(code.into()),
    }
}
