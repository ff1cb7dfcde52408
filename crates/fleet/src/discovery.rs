//! The resources that a member serves.

use std::fmt::Write;

use roadstead_access::authz::Attributes;
use roadstead_model::{GroupVersion, Str};
use roadstead_outbound::escape;

/// A member's discovery.
#[derive(Debug, Default, PartialEq)]
pub struct Discovery(pub(crate) Vec<ApiResource>);

/// One resource in one version, as discovery describes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ApiResource {
    /// The group and version.
    pub version: GroupVersion,
    /// The name in its path.
    pub plural: Str,
    /// The singular, which old members leave empty.
    pub singular: Str,
    /// Its objects' kind.
    pub kind: Str,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// What can be done with it.
    pub verbs: Vec<Str>,
    /// Abbreviations for kubectl.
    pub short_names: Vec<Str>,
    /// Groupings for kubectl.
    pub categories: Vec<Str>,
    /// Its subresources.
    pub subresources: Vec<ApiSubresource>,
}

/// A subresource, as discovery describes it.
#[derive(Clone, Debug, PartialEq)]
pub struct ApiSubresource {
    /// The last segment of its path.
    pub name: Str,
    /// The group and version of its kind.
    pub version: GroupVersion,
    /// What it takes and returns.
    pub kind: Str,
    /// What can be done with it.
    pub verbs: Vec<Str>,
}

impl Discovery {
    /// Every resource.
    pub fn resources(&self) -> &[ApiResource] {
        &self.0
    }

    /// The resource at this place in the URL space.
    pub fn find(&self, group: &str, version: &str, plural: &str) -> Option<&ApiResource> {
        self.0.iter().find(|it| it.plural == plural && it.version.group == group && it.version.version == version)
    }

    /// Another version of a resource, if the member serves one.
    pub(crate) fn other_version(&self, of: &ApiResource) -> Option<&ApiResource> {
        self.0
            .iter()
            .find(|it| it.plural == of.plural && it.version.group == of.version.group && it.version != of.version)
    }

    /// The resource of a kind, as a manifest names it.
    pub fn of_kind(&self, api_version: &str, kind: &str) -> Option<&ApiResource> {
        let version = GroupVersion::parse(api_version)?;
        self.0.iter().find(|it| it.kind == kind && it.version == version)
    }
}

impl ApiResource {
    /// The path of an object; with an empty name, of a collection; with an empty namespace too, of all namespaces.
    pub fn path(&self, namespace: &str, name: &str) -> String {
        let mut path = root_of(&self.version);
        let scope = if self.namespaced && !namespace.is_empty() { ["namespaces", namespace] } else { [""; 2] };
        for segment in scope.into_iter().chain([self.plural.as_str(), name]).filter(|segment| !segment.is_empty()) {
            write!(path, "/{}", escape(segment)).expect("a string accepts every write");
        }
        path
    }

    /// How to ask kubectl for this resource in a version, as in `horizontalpodautoscalers.v1.autoscaling`.
    pub(crate) fn typed_in(&self, version: &GroupVersion) -> String {
        format!("{}.{}.{}", self.plural, version.version, version.group)
    }

    /// A verb on an object or a collection, as authorization sees it.
    pub fn attributes<'a>(&'a self, verb: &'a str, namespace: &'a str, name: &'a str) -> Attributes<'a> {
        let GroupVersion { group, version } = &self.version;
        let namespace = match self.namespaced {
            true => namespace,
            false if group.is_empty() && self.plural == "namespaces" => name,
            false => "",
        };
        Attributes { verb, group, version, resource: &self.plural, namespace, name, ..Attributes::default() }
    }

    /// Whether it can be followed by list and watch.
    pub(crate) fn is_mirrored(&self) -> bool {
        self.allows("list") && self.allows("watch")
    }

    /// Whether discovery lists this verb for it.
    pub fn allows(&self, verb: &str) -> bool {
        self.verbs.iter().any(|allowed| allowed == verb)
    }
}

/// `/api/v1` or `/apis/apps/v1`.
pub(crate) fn root_of(GroupVersion { group, version }: &GroupVersion) -> String {
    match group.as_str() {
        "" => format!("/api/{}", escape(version)),
        group => format!("/apis/{}/{}", escape(group), escape(version)),
    }
}
