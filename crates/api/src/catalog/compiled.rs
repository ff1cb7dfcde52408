//! The resources of Roadstead itself and of a program that embeds it, from a schema and a strategy.

use std::sync::Arc;

use roadstead_kinds::CompiledKind;
use roadstead_model::{GroupResource, GroupVersion, Str, schema, yaml};
use tokio_util::sync::CancellationToken;

use super::{Form, Resource, Role, RuntimeConfig, StrategyRef, Subresource};
use crate::{SettingsError, action, effects};

const STORED_VERBS: [&str; 8] = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];

impl Resource {
    /// A resource that stores objects of this form and takes every verb, with a `/scale` if the form's strategy has one.
    pub(crate) fn storing(form: Form, plural: &str, has_status: bool, stopping: &CancellationToken) -> Self {
        let name = GroupResource::new(&form.version.group, plural);
        let scale = form.strategy.scale().map(|_| ("scale", Form::builtin("autoscaling", "v1", "Scale"), Role::Scale));
        let status = has_status.then(|| ("status", form.clone(), Role::Status));
        let subresource = |(name, form, role): (&str, Form, Role)| {
            Arc::new(Subresource {
                name: name.into(),
                form,
                verbs: ["get", "patch", "update"].map(Str::from).into(),
                role,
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
            role: Role::Whole,
            view: None,
            defined: None,
            effects: effects::find(&stored_as),
            stored_as: stored_as.into(),
            retired: stopping.child_token(),
            name,
            form,
        }
    }
}

pub(super) fn resource(
    kind: &CompiledKind,
    config: &RuntimeConfig,
    stopping: &CancellationToken,
) -> Result<Resource, SettingsError> {
    let refuse = |why: String| SettingsError::of_kind(kind, why);
    let version = GroupVersion::parse(kind.api_version).filter(|version| version.group.contains('.'));
    let version = version.ok_or_else(|| refuse("its group must have a dot, as in example.com/v1".into()))?;
    let schema = yaml::parse(kind.schema.as_bytes())
        .map_err(|error| refuse(format!("its schema cannot be read: {error}")))?
        .value;
    let served = config.serves(&version.group, &version.version, kind.plural);
    let action = action::find(&GroupResource::new(&version.group, kind.plural), "");
    let (shape, strategy) = (schema::from_openapi(&schema), StrategyRef::Static(kind.strategy));
    let form = Form { version, api_version: kind.api_version.into(), kind: kind.kind.into(), shape, strategy };

    let mut resource =
        Resource::storing(form, kind.plural, action.is_none() && schema.has("properties.status"), stopping);
    if let Some(action) = action {
        (resource.role, resource.verbs) = (Role::Action(action), vec!["create".into()]);
    }
    let short_names = kind.short_names.iter().copied().map(Str::from).collect();
    Ok(Resource { namespaced: kind.namespaced, short_names, served, schema: Some(Arc::new(schema)), ..resource })
}
