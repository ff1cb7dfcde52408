//! The resources of Roadstead itself and of a program that embeds it, from a schema and a strategy.

use std::sync::Arc;

use roadstead_kinds::CompiledKind;
use roadstead_model::{Features, GroupResource, GroupVersion, Release, SettingsError, Str, Value, schema, yaml};

use super::{Blueprint, Form, Handler, Resource, StrategyRef, Subresource, discovery_order, soundness};

const STORED_VERBS: [&str; 8] = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];

impl Resource {
    /// A resource that stores objects of this form and takes every verb, with a `/scale` if the form's strategy has one.
    pub(crate) fn storing(form: Form, plural: &str, has_status: bool) -> Self {
        let name = GroupResource::new(&form.version.group, plural);
        let scale =
            form.strategy.scale().map(|_| ("scale", Form::builtin("autoscaling", "v1", "Scale"), Handler::Scale));
        let status = has_status.then(|| ("status", form.clone(), Handler::Status));
        let subresource = |(name, form, handler): (&str, Form, Handler)| {
            Arc::new(Subresource {
                name: name.into(),
                form,
                verbs: ["get", "patch", "update"].map(Str::from).into(),
                handler,
            })
        };
        let stored_as = name.to_string();
        Self {
            singular: form.kind.to_lowercase(),
            list_kind: format!("{}List", form.kind).into(),
            namespaced: true,
            verbs: STORED_VERBS.map(Str::from).into(),
            short_names: Vec::new(),
            categories: Vec::new(),
            subresources: scale.into_iter().chain(status).map(subresource).collect(),
            served: true,
            deprecation: None,
            schema: None,
            release: Release::NEWEST,
            handler: Handler::Whole,
            view: None,
            custom: None,
            other_views: Vec::new(),
            stored_as: stored_as.into(),
            name,
            form,
        }
    }
}

/// One resource for each kind, in the order of discovery.
pub(super) fn resources(kinds: &[CompiledKind], blueprint: &Blueprint<'_>) -> Result<Vec<Resource>, SettingsError> {
    let Blueprint { config, is_action, actions_below, .. } = blueprint;
    let versions: Vec<_> = kinds.iter().map(KindVersion::read).collect::<Result<_, _>>()?;
    let mut resources = Vec::new();
    for version in &versions {
        let KindVersion { kind, name, form, schema } = version;
        let siblings: Vec<_> = versions.iter().filter(|other| other.name == *name).collect();
        let stored = version.stored_among(&siblings).map_err(|why| refusal(kind, why))?;

        let is_action = is_action(name, "");
        let has_status = !is_action && schema.has("properties.status");
        let mut resource = Resource::storing(form.clone(), kind.plural, has_status);
        if is_action {
            resource.handler = Handler::Action;
            resource.verbs = vec!["create".into()];
        }
        resource.subresources.extend(actions_below(name).into_iter().map(|name| {
            let verbs = vec!["create".into()];
            Arc::new(Subresource { name: name.into(), form: form.clone(), verbs, handler: Handler::Action })
        }));

        let views = siblings.iter().filter_map(|it| Some((it.form.api_version.clone(), it.kind.strategy.view()?)));
        resources.push(Resource {
            namespaced: kind.namespaced,
            short_names: kind.short_names.iter().copied().map(Str::from).collect(),
            served: config.switch(&name.group, &form.version.version, kind.plural).unwrap_or(true),
            schema: Some(schema.clone()),
            view: kind.strategy.view().map(|view| (view, stored.form.clone())),
            other_views: views.collect(),
            ..resource
        });
    }
    resources.sort_by(discovery_order);
    Ok(resources)
}

/// A [`CompiledKind`] whose version and schema have been read.
struct KindVersion<'a> {
    kind: &'a CompiledKind,
    name: GroupResource,
    form: Form,
    schema: Arc<Value>,
}

impl<'a> KindVersion<'a> {
    fn read(kind: &'a CompiledKind) -> Result<Self, SettingsError> {
        let version = GroupVersion::parse(kind.api_version).filter(|version| version.group.contains('.'));
        let version = version.ok_or_else(|| refusal(kind, "its group must have a dot, as in example.com/v1"))?;
        if schema::resources().iter().any(|facts| version.group == facts.group) {
            return Err(refusal(kind, "its group is one of Kubernetes'"));
        }
        let parsed = yaml::parse(kind.schema.as_bytes());
        let schema = parsed.map_err(|error| refusal(kind, format!("its schema cannot be read: {error}")))?.value;
        soundness::check_definition(kind.plural, &schema).map_err(|why| refusal(kind, why))?;

        let name = GroupResource::new(&version.group, kind.plural);
        let form = Form {
            version,
            api_version: kind.api_version.into(),
            kind: kind.kind.into(),
            shape: schema::from_openapi(&schema),
            strategy: StrategyRef::Static(kind.strategy),
            features: Features::default(),
        };
        Ok(Self { kind, name, form, schema: Arc::new(schema) })
    }

    /// Finds this version's storage version among all the versions of its resource.
    fn stored_among<'s>(&self, siblings: &[&'s Self]) -> Result<&'s Self, String> {
        if siblings.iter().filter(|other| other.form.version == self.form.version).count() > 1 {
            return Err("its plural is taken".into());
        }
        let without_view: Vec<_> = siblings.iter().filter(|other| other.kind.strategy.view().is_none()).collect();
        let [stored] = without_view[..] else {
            return Err("one of its versions must be stored, and the strategy of each other must have a view".into());
        };

        let (own, theirs) = (self.kind, stored.kind);
        let has_status = |version: &Self| version.schema.has("properties.status");
        if own.kind != theirs.kind || own.namespaced != theirs.namespaced || has_status(self) != has_status(stored) {
            return Err(format!(
                "it must have the name and the scope of {theirs:?}, and a status only if that has one"
            ));
        }
        match own.strategy.view() {
            Some(view) if GroupVersion::new(view.group, view.version) != stored.form.version => {
                Err(format!("its view must be of the stored version, which is {}", theirs.api_version))
            }
            _ => Ok(stored),
        }
    }
}

fn refusal(kind: &CompiledKind, problem: impl Into<String>) -> SettingsError {
    SettingsError::about(format!("the kind {kind:?}"), problem)
}
