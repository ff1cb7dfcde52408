//! What lists, watches and bulk deletes have in common: which members, and which of their objects.

use std::sync::Arc;

use futures_util::future::join_all;
use roadstead_api::authz::Attributes;
use roadstead_api::{Result, stored};
use roadstead_model::{Status, Str, User, Value, json, validation::format::PATH_SEGMENT};
use roadstead_store::{Record, Scope};

use super::{Kind, Visit, listing};
use crate::mirror::entry::{Mirrored, RESOURCE};
use crate::mirror::{Lease, State};
use crate::selection::Local;
use crate::{Fleet, Member, Offered, Selection, names};

/// A request for a collection.
pub struct Collection {
    pub(super) offered: Offered,
    pub(super) namespace: Str,
    pub(super) selection: Selection,
    /// Whether a member that is not up to date fails the request.
    pub require_all: bool,
    /// Whether the client wants nothing but metadata.
    pub is_metadata_only: bool,
}

/// A collection in its mirror, for one user.
pub(super) struct Reading {
    pub fleet: Fleet,
    pub user: Arc<User>,
    pub verb: Str,
    pub collection: Collection,
    pub mirror: Lease,
    pub scope: Scope,
}

impl Collection {
    pub(super) fn attributes<'a>(&'a self, verb: &'a str) -> Attributes<'a> {
        let name =
            self.selection.required("metadata.name").filter(|_| verb != "deletecollection").map_or("", |it| it.0);
        // A selector that names a Namespace does not put the request into it.
        Attributes { name, ..self.offered.attributes(verb, &self.namespace, "") }
    }

    /// For a request that deletes, or whose client deletes what it finds: it must say which clusters it means.
    pub fn require_choice(&mut self) -> Result<()> {
        self.require_all = true;
        if self.selection.has_cluster_requirement() {
            return Ok(());
        }
        Err(Status::bad_request(
            "a deletion of many objects must choose its clusters: add clusterSelector=KEY=VALUE, or a label selector such \
             as roadstead.dev/cluster=NAME or cluster.roadstead.dev/KEY=VALUE; roadstead.dev/cluster alone means every cluster",
        ))
    }
}

impl Visit {
    /// A collection in a namespace, or in all. A watch's path may also name one object.
    pub fn collection(
        &self,
        kind: &Kind,
        mut namespace: &str,
        name: &str,
        mut selection: Selection,
    ) -> Result<Collection> {
        // `kubectl describe namespace` looks for these under the name that it was given.
        let is_described =
            kind.offered.version.group.is_empty() && ["resourcequotas", "limitranges"].contains(&&*kind.offered.plural);
        if let Some((bare, cluster)) =
            names::split(namespace).filter(|_| is_described && self.verb != "deletecollection")
        {
            selection.require("metadata.namespace", bare, cluster);
            namespace = bare;
            check_segment("namespace", namespace)?;
        }
        check_namespace(namespace)?;
        if !name.is_empty() {
            let unqualified =
                || Status::bad_request(format_args!("{name:?} does not say its cluster: write {name}@CLUSTER"));
            let (bare, cluster) = names::split(name).ok_or_else(unqualified)?;
            selection.require("metadata.name", bare, cluster);
        }
        selection.named_clusters().try_for_each(|cluster| self.named(cluster).map(drop))?;
        let permitted: Vec<_> = self.permitted.iter().map(Arc::as_ref).collect();
        selection.suspicions(&permitted).into_iter().for_each(|warning| self.warn(warning));
        let (offered, namespace) = (kind.offered.clone(), namespace.into());
        Ok(Collection { offered, namespace, selection, require_all: false, is_metadata_only: false })
    }

    /// The members that the request chooses and the hub allows, each with its selectors.
    pub(super) fn chosen(&self, collection: &Collection) -> Vec<(Arc<Member>, Local)> {
        let mut chosen = Vec::new();
        for member in self.members.values() {
            match collection.selection.for_member(member) {
                Some(local) if self.permitted.iter().any(|it| Arc::ptr_eq(it, member)) => {
                    chosen.push((member.clone(), local))
                }
                Some(_) => self.note_refused(member),
                None => {}
            }
        }
        chosen
    }

    /// Asks the chosen members about the user, and waits for their objects. Returns each with its selectors if it allows.
    pub(super) async fn read(
        &self,
        kind: &Kind,
        collection: Collection,
    ) -> Result<(Reading, Vec<(Arc<Member>, Option<Local>)>)> {
        self.check_fields(kind, &collection).await?;
        let (chosen, asked) = (self.chosen(&collection), collection.attributes(&self.verb));
        let consult = async |(member, local): (Arc<Member>, Local)| {
            let verdict = self.fleet.may(&member, &self.user, &asked).await;
            let state = match verdict {
                Ok(()) => self.fleet.mirror(&collection.offered).settle(&self.fleet, member.name()).await,
                Err(_) => None,
            };
            (member, verdict.map(|()| local), state)
        };
        let (mut members, mut refusals, mut lacking, mut failures) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (member, verdict, state) in join_all(chosen.into_iter().map(consult)).await {
            let outage = self.fleet.member(member.name()).and_then(|now| now.client().err());
            let failure = match state {
                Some(State::Failing { since, why }) => Some(member.unreachable(since, &why)),
                Some(State::Loading { .. }) => {
                    Some(member.unreachable(member.link.last_contact(), "its objects are still being loaded"))
                }
                Some(State::Lacking) => {
                    lacking.push(format!("{:?}", member.name()));
                    None
                }
                _ => outage,
            };
            failures.extend(failure.inspect(|failure| self.note_unreachable(&member, failure)));
            match &verdict {
                Ok(_) => self.note_consulted(&member),
                Err(refusal) => {
                    self.note_refused(&member);
                    refusals.push(refusal.clone());
                }
            }
            members.push((member, verdict.ok()));
        }
        self.judge(&collection, members.len(), refusals, &failures)?;
        self.warn_of_lack(&collection.offered, lacking);
        let (fleet, user, verb) = (self.fleet.clone(), self.user.clone(), self.verb.clone());
        let (mirror, scope) = (fleet.mirror(&collection.offered), scope_of(&collection));
        Ok((Reading { fleet, user, verb, collection, mirror, scope }, members))
    }

    /// Fails a request that needs every member and lacks one, or that every member refuses. Other refusals are warnings.
    pub(super) fn judge(
        &self,
        collection: &Collection,
        chosen: usize,
        mut refusals: Vec<Status>,
        failures: &[Status],
    ) -> Result<()> {
        if collection.require_all && !failures.is_empty() {
            let failures = failures.iter().take(super::MAX_NAMED).map(|it| it.message.as_str()).collect::<Vec<_>>();
            return Err(Status::unavailable(format_args!(
                "every chosen cluster is needed, but {}",
                failures.join("; ")
            )));
        }
        let last = refusals.pop_if(|_| chosen > 0).map(|last| (refusals.len() + 1 == chosen, last));
        refusals.into_iter().for_each(|refusal| self.warn(refusal.to_string()));
        match last {
            Some((true, refusal)) => return Err(refusal),
            Some((false, refusal)) => self.warn(refusal.to_string()),
            None => {}
        }
        Ok(())
    }

    pub(super) fn warn_of_lack(&self, offered: &Offered, clusters: Vec<String>) {
        let Offered { plural, version, .. } = offered;
        match clusters.len() {
            0 => {}
            1 => self.warn(format!("cluster {} does not serve {plural} in {version}", clusters[0])),
            _ => self.warn(format!("clusters {} do not serve {plural} in {version}", listing(clusters.into_iter()))),
        }
    }

    async fn check_fields(&self, kind: &Kind, collection: &Collection) -> Result<()> {
        let encoder = crate::mirror::entry::Encoder::new(&kind.offered);
        let is_known =
            |field: &str| matches!(field, "metadata.name" | "metadata.namespace") || encoder.has_field(field);
        let others: Vec<_> = collection.selection.fields().filter(|field| !is_known(field)).collect();
        let definition =
            if others.is_empty() || kind.strategy().is_some() { Value::Null } else { self.definition(kind).await };
        let is_declared = |field: &str| {
            definition["selectableFields"]
                .items()
                .iter()
                .any(|it| it["jsonPath"].str().strip_prefix('.') == Some(field))
        };
        match others.into_iter().find(|field| !is_declared(field)) {
            Some(field) => Err(Status::bad_request(format_args!("field label not supported: {field}"))),
            None => Ok(()),
        }
    }
}

impl Reading {
    /// Whether the record's Cluster had the labels that are asked for.
    pub fn chooses(&self, record: &Record) -> bool {
        self.scope.matches(record)
            && self.collection.selection.chooses(record.place().1, |key| record.cluster_label(key))
    }

    /// Whether a record is selected, given the selectors of its cluster.
    pub fn selects(&self, local: &Local, record: &Record) -> bool {
        let has = |field: &str, wanted: &str| match field {
            "metadata.name" => record.place().0 == wanted,
            "metadata.namespace" => record.key().namespace == wanted,
            _ if self.mirror.encoder.has_field(field) => record.field(field).unwrap_or_default() == wanted,
            _ => match stored::decode(record).unwrap_or_default().at(field) {
                text @ (Value::String(_) | Value::Null) => text.str() == wanted,
                other => json::to_vec(other) == wanted.as_bytes(),
            },
        };
        self.chooses(record)
            && local.labels.matches_by(|key| record.label(key))
            && local.fields.requirements.iter().all(|it| has(&it.field, &it.value) == it.equal)
    }
}

fn scope_of(Collection { namespace, selection, offered, .. }: &Collection) -> Scope {
    let mut scope = Scope::resource(RESOURCE);
    let selected = selection.required("metadata.namespace").map(|(namespace, _)| namespace);
    if let Some(namespace) = Some(namespace.as_str()).filter(|it| !it.is_empty() || !offered.namespaced).or(selected) {
        scope = scope.in_namespace(namespace);
    }
    let node = selection
        .required("spec.nodeName")
        .filter(|(node, _)| !node.is_empty() && offered.kind == "Pod" && offered.version.group.is_empty());
    match (selection.required("metadata.name"), node, selection.required_label()) {
        (Some((name, Some(cluster))), _, _) => scope.named(&names::join(name, cluster)),
        (_, Some((node, _)), _) => scope.with_field("spec.nodeName", node),
        (_, _, Some((key, value))) => scope.with_label(key, value),
        _ => scope,
    }
}

/// In a member's path, an empty name would be the collection, and `..` its parent.
pub(super) fn check_segment(what: &str, text: &str) -> Result<()> {
    if !text.is_empty() && PATH_SEGMENT.accepts(text) {
        return Ok(());
    }
    Err(Status::bad_request(format_args!("{text:?} is no {what}")))
}

pub(super) fn check_namespace(namespace: &str) -> Result<()> {
    match names::split(namespace) {
        _ if namespace.is_empty() => Ok(()),
        None => check_segment("namespace", namespace),
        Some((bare, cluster)) => Err(Status::bad_request(format_args!(
            "a namespace in a path has no cluster: ask for the namespace {bare:?}, with the label roadstead.dev/cluster={cluster}"
        ))),
    }
}
