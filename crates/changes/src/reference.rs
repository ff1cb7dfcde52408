//! An object's type and name, as a request gives them.

use std::fmt;

use roadstead_api::{Catalog, Result, Target};
use roadstead_kinds::roadstead::reference::validate_reference;
use roadstead_model::{Cursor, GroupKind, Report, Status, Str, Value, value};
use roadstead_store::Key;

/// Names an object. Its kind need not be served yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reference {
    pub api_version: Str,
    pub kind: Str,
    pub namespace: Str,
    pub name: Str,
}

impl Reference {
    /// From the fields `apiVersion`, `kind`, `namespace` and `name`.
    pub fn of_fields(fields: &Value) -> Self {
        let [api_version, kind, namespace, name] =
            ["apiVersion", "kind", "namespace", "name"].map(|it| fields[it].str().into());
        Self { api_version, kind, namespace, name }
    }

    pub fn of_object(object: &Value) -> Self {
        Self { namespace: object.namespace().into(), name: object.name().into(), ..Self::of_fields(object) }
    }

    pub fn of_target(target: &Target) -> Self {
        let (form, namespace, name) = (target.form(), target.namespace.clone(), target.name.clone());
        Self { api_version: form.api_version.clone(), kind: form.kind.clone(), namespace, name }
    }

    pub fn to_value(&self) -> Value {
        let mut fields = value!({"apiVersion": &self.api_version, "kind": &self.kind, "name": &self.name});
        fields.set("namespace", (!self.namespace.is_empty()).then_some(&self.namespace));
        fields
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn group_kind(&self) -> GroupKind {
        GroupKind::new(self.group(), &self.kind)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group
    }

    /// Where the object is stored, if its kind exists in any version.
    pub fn key(&self, catalog: &Catalog, default_namespace: &str) -> Option<Key> {
        let resource = catalog.versions_of_kind(self.group(), &self.kind).next()?;
        let namespace = if resource.namespaced { self.namespace_or(default_namespace) } else { "" };
        Some(Key::new(&resource.stored_as, namespace, &self.name))
    }

    /// The route of the object, which must take this verb.
    pub fn locate(&self, catalog: &Catalog, default_namespace: &str, verb: &str) -> Result<Target> {
        let (fields, report) = (self.to_value(), Report::default());
        let fields = Cursor::new(&fields, &report);
        validate_reference(fields);
        self.refuse_faults(&report)?;

        let resource = catalog.of_kind(&self.api_version, &self.kind).filter(|resource| resource.served);
        let Some(resource) = resource else {
            let why = format!(
                "the server has no kind {:?} in {:?}, and this request defines none",
                self.kind, self.api_version
            );
            return Err(Status::new(404, "NotFound", why));
        };
        if !resource.allows(verb) || !resource.allows("get") {
            return Err(Status::method_not_allowed(format_args!("{} cannot be part of a change set", resource.name)));
        }
        if !resource.namespaced {
            return Ok(Target::new(resource.clone(), "", &self.name));
        }

        let namespace = self.namespace_or(default_namespace);
        if namespace.is_empty() {
            fields.field("namespace").missing("give the object one, or give the request spec.namespace");
        }
        self.refuse_faults(&report)?;
        Ok(Target::new(resource.clone(), namespace, &self.name))
    }

    fn namespace_or<'a>(&'a self, default: &'a str) -> &'a str {
        if self.namespace.is_empty() { default } else { &self.namespace }
    }

    fn refuse_faults(&self, report: &Report) -> Result<()> {
        let faults = report.take_faults();
        if faults.is_empty() { Ok(()) } else { Err(Status::invalid(&self.group_kind(), &self.name, &faults)) }
    }
}

/// `Deployment shop/web`, on one line of bounded length whatever the request has said.
impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        let kind = if self.kind.is_empty() { "object" } else { &self.kind };
        let text = format!("{kind:.63} {:.63}{slash}{:.253}", self.namespace, self.name);
        write!(out, "{}", text.trim_end().escape_debug())
    }
}
