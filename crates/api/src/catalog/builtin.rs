//! The resources of Kubernetes itself, from the type table and the strategies.

use std::sync::Arc;

use roadstead_kinds::Strategy;
use roadstead_model::schema::{self, ResourceFacts, Shape, StructRef, SubresourceFacts, Types};
use roadstead_model::{Features, GroupResource, GroupVersion, Str};

use super::{Blueprint, Form, Handler, Resource, StrategyRef, Subresource};

/// The beta versions that a kind may have, in the order of discovery.
const BETA_VERSIONS: [&str; 3] = ["v1beta3", "v1beta2", "v1beta1"];

/// The deprecated stable resources, whose every request draws a warning: group, plural, warning.
const DEPRECATED: [(&str, &str, &str); 2] = [
    ("", "componentstatuses", "v1 ComponentStatus is deprecated in v1.19+"),
    ("", "endpoints", "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"),
];

/// The strategy of a kind that is never stored, and only serves as the body of an action.
struct Plain;

impl Strategy for Plain {}

impl Form {
    /// A kind from the type table, with the fields of any release and the strategy of the oldest.
    pub fn builtin(group: &str, version: &str, kind: &str) -> Self {
        Self::among(Types::ANY, Features::default(), group, version, kind)
    }

    /// A kind as these types have it. A stable version that they lack may still be the one in which a beta version's
    /// objects are stored.
    fn among(types: Types, features: Features, group: &str, version: &str, kind: &str) -> Self {
        let strategy = roadstead_kinds::strategy(group, version, kind).unwrap_or(&Plain);
        let strategy = StrategyRef::Static(strategy.variant(features).unwrap_or(strategy));
        let shape = types.of_kind(group, version, kind).or_else(|| schema::of_kind(group, version, kind));
        // The options of `exec` and the like are discovered as kinds, but never sent as bodies.
        let shape = shape.unwrap_or(Shape::Any);
        let version = GroupVersion::new(group, version);
        Self { api_version: version.to_string().into(), version, kind: kind.into(), shape, strategy, features }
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
            features: Features::default(),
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

/// Kubernetes' resources in the order of discovery: the stable ones of all releases, served or not, and the beta
/// versions that this release has of them.
pub(super) fn resources(blueprint: &Blueprint<'_>) -> Vec<Resource> {
    let exact = Types::of(blueprint.features.release());
    let mut resources = Vec::new();
    for group in schema::resources().chunk_by(|a, b| a.group == b.group) {
        resources.extend(group.iter().map(|facts| resource(facts, facts.version, blueprint)));
        for beta in BETA_VERSIONS {
            let has_beta = |facts: &&ResourceFacts| exact.of_kind(facts.group, beta, facts.kind).is_some();
            resources.extend(group.iter().filter(has_beta).map(|facts| resource(facts, beta, blueprint)));
        }
    }
    schema::resources().iter().for_each(|facts| warn_of_missing_flag(facts, blueprint));
    resources
}

/// A kind that is still in beta needs both its gate and `--runtime-config`. One of them alone does nothing.
fn warn_of_missing_flag(facts: &ResourceFacts, Blueprint { features, config, .. }: &Blueprint<'_>) {
    let Some(gate) = facts.gate.filter(|_| facts.since > Some(features.release())) else { return };
    let exists = |beta: &&str| Types::of(features.release()).of_kind(facts.group, beta, facts.kind).is_some();
    let Some(beta) = BETA_VERSIONS.into_iter().find(exists) else { return };

    let ResourceFacts { group, plural, .. } = facts;
    match (features.is_on(gate), config.switch(group, beta, plural)) {
        (true, None) => tracing::warn!("{plural} are served only with --runtime-config={group}/{beta}=true"),
        (false, Some(true)) => tracing::warn!("{plural} are served only with --feature-gates={}=true", gate.name()),
        _ => {}
    }
}

/// A stable version is served from its first release on, and a beta version only on request.
fn is_served(facts: &ResourceFacts, version: &str, Blueprint { features, config, .. }: &Blueprint<'_>) -> bool {
    let switch = config.switch(facts.group, version, facts.plural);
    let is_wanted = if version == facts.version {
        facts.since.is_none_or(|first| features.since(first)) && switch.unwrap_or(true)
    } else {
        switch.unwrap_or(false)
    };
    is_wanted && facts.gate.is_none_or(|gate| features.is_on(gate))
}

fn resource(facts: &ResourceFacts, version: &str, blueprint: &Blueprint<'_>) -> Resource {
    let Blueprint { types, features, is_action, .. } = *blueprint;
    let name = GroupResource::new(facts.group, facts.plural);
    let form = Form::among(types, features, facts.group, version, facts.kind);
    let strategy = roadstead_kinds::strategy(facts.group, version, facts.kind);
    let view = strategy
        .and_then(Strategy::view)
        .map(|view| (view, Form::among(types, features, view.group, view.version, facts.kind)));
    let stored_as =
        GroupResource::new(view.as_ref().map_or(facts.group, |(view, _)| view.group), facts.plural).to_string();
    let handler = if is_action(&name, "") {
        Handler::Action
    } else if strategy.is_some() && facts.verbs.contains(&"watch") {
        Handler::Whole
    } else {
        Handler::Objectless
    };
    let deprecation = match DEPRECATED.iter().find(|(group, plural, _)| name.is(group, plural)) {
        Some((_, _, warning)) => Some(Str::from(*warning)),
        None => types.deprecation(facts.group, version, facts.kind).map(Str::from),
    };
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
            .map(|facts| Arc::new(subresource(facts, &name, &form, blueprint)))
            .collect(),
        served: is_served(facts, version, blueprint),
        deprecation,
        schema: None,
        release: blueprint.features.release(),
        custom: None,
        other_views: Vec::new(),
        stored_as: stored_as.into(),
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
    blueprint: &Blueprint<'_>,
) -> Subresource {
    let Blueprint { types, features, is_action, .. } = *blueprint;
    let form = match facts.version {
        "" => Form::among(types, features, &parent.group, &parent_form.version.version, facts.kind),
        version => Form::among(types, features, facts.group, version, facts.kind),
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
