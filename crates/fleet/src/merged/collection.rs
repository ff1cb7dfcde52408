//! What a request for a collection asks for: which members, which of their objects, and how sure it must be of them.

use std::sync::Arc;

use roadstead_access::authz::Attributes;
use roadstead_api::Result;
use roadstead_model::selector::FieldRequirement;
use roadstead_model::validation::format::PATH_SEGMENT;
use roadstead_model::{Status, Str};
use roadstead_store::Scope;

use super::{FleetKind, FleetRequest};
use crate::mirror::entry::RESOURCE;
use crate::selection::MemberSelectors;
use crate::{ApiResource, Member, Selection, names};

/// A request for a collection.
pub struct CollectionRequest {
    pub(super) api_resource: ApiResource,
    pub(super) namespace: Str,
    pub(super) selection: Selection,
    /// How complete each chosen member's objects must be.
    pub completeness: Completeness,
    /// Whether it needs more of each object than the metadata.
    pub bodies: Bodies,
    /// Whether a member that refuses it all namespaces is asked about each.
    pub only_permitted: bool,
    /// Warnings about the labels and values in its cluster selector that no cluster has.
    selector_warnings: Vec<String>,
}

/// What a request does about objects of which the hub has only the metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bodies {
    /// The request asks for metadata only.
    Unwanted,
    /// The objects are fetched. If their member does not answer, the metadata will do.
    Wanted,
    /// The objects are fetched. If their member does not answer, the request gets 503, since its client would take the
    /// metadata for the whole object.
    Required,
}

/// What a request must have of each chosen member, or else get 503. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Completeness {
    /// Nothing: the answer is printed, with warnings about what it lacks.
    Nothing,
    /// Whatever the caller was shown before. An informer would take its absence for a deletion.
    SeenBefore,
    /// All its objects as they are now.
    Current,
}

impl CollectionRequest {
    pub(super) fn attributes<'a>(&'a self, verb: &'a str) -> Attributes<'a> {
        let name =
            self.selection.required("metadata.name").filter(|_| verb != "deletecollection").map_or("", |it| it.0);
        // A selector that names a Namespace does not put the request into it.
        Attributes { name, ..self.api_resource.attributes(verb, &self.namespace, "") }
    }

    /// 400 unless the request says which clusters it means. This guards requests that delete, or whose client changes
    /// what it finds.
    pub fn require_choice(&mut self) -> Result<()> {
        self.completeness = Completeness::Current;
        if self.selection.has_cluster_requirement() {
            return self.require_known_clusters();
        }
        Err(Status::bad_request(
            "a change to many objects must choose its clusters: add clusterSelector=KEY=VALUE, or a label selector such \
             as roadstead.dev/cluster=NAME or cluster.roadstead.dev/KEY=VALUE; roadstead.dev/cluster alone means every cluster",
        ))
    }

    /// 400 if it selects on a name, a label or a value that no cluster has. A warning would come too late for a client
    /// that acts on the answer.
    pub fn require_known_clusters(&self) -> Result<()> {
        if self.selector_warnings.is_empty() {
            return Ok(());
        }
        let selector_warnings = self.selector_warnings.join("; ");
        Err(Status::bad_request(format_args!(
            "{selector_warnings}, so the selector may choose other clusters than it means"
        )))
    }

    /// Removes and returns the JSONPaths of its field selector, which are for a query to apply.
    pub fn take_paths(&mut self) -> Vec<FieldRequirement> {
        self.selection.take_paths()
    }

    /// Whether it asks for objects by their name.
    pub fn is_by_name(&self) -> bool {
        self.selection.required("metadata.name").is_some()
    }

    /// The part of the mirror that holds every match.
    pub(super) fn scope(&self) -> Scope {
        let Self { namespace, selection, api_resource, .. } = self;
        let mut scope = Scope::resource(RESOURCE);
        let selected = selection.required("metadata.namespace").map(|(namespace, _)| namespace);
        if let Some(namespace) =
            Some(namespace.as_str()).filter(|it| !it.is_empty() || !api_resource.namespaced).or(selected)
        {
            scope = scope.in_namespace(namespace);
        }
        let node = selection.required("spec.nodeName").filter(|(node, _)| {
            !node.is_empty() && api_resource.kind == "Pod" && api_resource.version.group.is_empty()
        });
        match (selection.required("metadata.name"), node, selection.required_label()) {
            (Some((name, Some(cluster))), _, _) => scope.named(&names::join(name, cluster)),
            (_, Some((node, _)), _) => scope.with_field("spec.nodeName", node),
            (_, _, Some((key, value))) => scope.with_label(key, value),
            _ => scope,
        }
    }
}

impl FleetRequest {
    /// A collection in a namespace, or in all. A watch's path may also name one object.
    pub fn collection(
        &self,
        kind: &FleetKind,
        mut namespace: &str,
        name: &str,
        mut selection: Selection,
    ) -> Result<CollectionRequest> {
        // k9s and `kubectl describe namespace` look for a namespace's objects under the name that it was listed with.
        if let Some((bare, cluster)) = names::split(namespace).filter(|_| self.verb != "deletecollection") {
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
        let selector_warnings = selection.selector_warnings(&permitted);
        selector_warnings.iter().for_each(|warning| self.warn(warning));
        let api_resource = kind.api_resource.clone();
        let namespace = namespace.into();
        Ok(CollectionRequest {
            api_resource,
            namespace,
            selection,
            completeness: Completeness::SeenBefore,
            bodies: Bodies::Wanted,
            only_permitted: false,
            selector_warnings,
        })
    }

    /// The members that the request chooses and the hub allows, each with its selectors.
    pub(super) fn chosen(&self, collection: &CollectionRequest) -> Vec<(Arc<Member>, MemberSelectors)> {
        let mut chosen = Vec::new();
        for member in self.members.values() {
            match collection.selection.for_member(member) {
                Some(selectors) if self.is_permitted(member) => chosen.push((member.clone(), selectors)),
                Some(_) => self.note_refused(member),
                None => {}
            }
        }
        chosen
    }
}

/// 400 unless the text is safe as a segment of a member's path. An empty name would be the collection, and `..` its
/// parent.
pub(crate) fn check_segment(what: &str, text: &str) -> Result<()> {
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
            "this request takes a namespace without a cluster: ask for the namespace {bare:?}, with the label roadstead.dev/cluster={cluster}"
        ))),
    }
}
