//! The resources of Kubernetes itself, from the type table and the strategies.

use std::sync::Arc;

use roadstead_kinds::Strategy;
use roadstead_model::schema::{self, ResourceFacts, Shape, StructRef, SubresourceFacts};
use roadstead_model::{GroupResource, GroupVersion, Str};
use tokio_util::sync::CancellationToken;

use super::{Form, Handler, IsAction, Resource, RuntimeConfig, StrategyRef, Subresource};

/// The deprecated built-in resources, whose every request draws a warning: group, plural, warning.
const DEPRECATED: [(&str, &str, &str); 2] = [
    ("", "componentstatuses", "v1 ComponentStatus is deprecated in v1.19+"),
    ("", "endpoints", "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"),
];

/// The strategy of a kind that is never stored, and only serves as the body of an action.
struct Plain;

impl Strategy for Plain {}

impl Form {
    /// A kind from the type table.
    pub fn builtin(group: &str, version: &str, kind: &str) -> Self {
        let strategy = StrategyRef::Static(roadstead_kinds::strategy(group, version, kind).unwrap_or(&Plain));
        // The options of `exec` and the like are discovered as kinds, but never sent as bodies.
        let shape = schema::of_kind(group, version, kind).unwrap_or(Shape::Any);
        let version = GroupVersion::new(group, version);
        Self { api_version: version.to_string().into(), version, kind: kind.into(), shape, strategy }
    }

    /// The form of a kind that belongs to no resource, such as `Status`, under this `apiVersion`.
    pub fn meta(api_version: &str, kind: &str) -> Self {
        let shape = schema::builtin(&format!("io.k8s.apimachinery.pkg.apis.meta.v1.{kind}")).unwrap_or(Shape::Any);
        let version = GroupVersion::parse(api_version).unwrap_or_default();
        Self {
            version,
            api_version: api_version.into(),
            kind: kind.into(),
            shape,
            strategy: StrategyRef::Static(&Plain),
        }
    }

    /// Whether the kind is in the type table, and so has protobuf and strategic merge patches.
    pub fn is_builtin(&self) -> bool {
        matches!(self.shape, Shape::Struct(StructRef::Builtin(_)))
    }

    /// Whether a CustomResourceDefinition defines the kind.
    pub fn is_custom(&self) -> bool {
        matches!(self.shape, Shape::Struct(StructRef::Custom(_)))
    }
}

pub(super) fn resource(
    facts: &ResourceFacts,
    config: &RuntimeConfig,
    is_action: IsAction<'_>,
    stopping: &CancellationToken,
) -> Resource {
    let name = GroupResource::new(facts.group, facts.plural);
    let form = Form::builtin(facts.group, facts.version, facts.kind);
    let strategy = roadstead_kinds::strategy(facts.group, facts.version, facts.kind);
    let view =
        strategy.and_then(Strategy::view).map(|view| (view, Form::builtin(view.group, view.version, facts.kind)));
    let stored_as =
        GroupResource::new(view.as_ref().map_or(facts.group, |(view, _)| view.group), facts.plural).to_string();
    let handler = if is_action(&name, "") {
        Handler::Action
    } else if strategy.is_some() && facts.verbs.contains(&"watch") {
        Handler::Whole
    } else {
        Handler::Objectless
    };
    let deprecation = DEPRECATED.iter().find(|(group, plural, _)| name.is(group, plural));
    Resource {
        singular: facts.singular.into(),
        list_kind: format!("{}List", facts.kind).into(),
        namespaced: facts.namespaced,
        verbs: texts(&facts.verbs),
        short_names: texts(&facts.short_names),
        categories: texts(&facts.categories),
        subresources: facts
            .subresources
            .iter()
            .map(|facts| Arc::new(subresource(facts, &name, &form, is_action)))
            .collect(),
        served: config.serves(facts.group, facts.version, facts.plural),
        deprecation: deprecation.map(|(_, _, warning)| (*warning).into()),
        schema: None,
        custom: None,
        other_views: Vec::new(),
        stored_as: stored_as.into(),
        retired: stopping.child_token(),
        name,
        form,
        handler,
        view,
    }
}

fn subresource(
    facts: &SubresourceFacts,
    parent: &GroupResource,
    parent_form: &Form,
    is_action: IsAction<'_>,
) -> Subresource {
    let form = match facts.version {
        "" => Form::builtin(&parent.group, &parent_form.version.version, facts.kind),
        version => Form::builtin(facts.group, version, facts.kind),
    };
    let part = parent_form.strategy.parts().iter().position(|part| part.name == facts.name);
    let handler = match (facts.name, part) {
        (_, Some(position)) => Handler::Part(position),
        ("status", _) => Handler::Status,
        ("scale", _) if parent_form.strategy.scale().is_some() => Handler::Scale,
        (name, _) if is_action(parent, name) => Handler::Action,
        _ => Handler::Objectless,
    };
    Subresource { name: facts.name.into(), form, verbs: texts(&facts.verbs), handler }
}

fn texts(words: &[&str]) -> Vec<Str> {
    words.iter().copied().map(Str::from).collect()
}
