//! IngressClass.

use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::{Cursor, Features, Release, Value};

use super::reference;
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits, domain};

const MAX_CONTROLLER_BYTES: usize = 250;

pub(super) struct IngressClass {
    /// Whether a table shows which class is the default.
    pub marks_default: bool,
}

impl Strategy for IngressClass {
    fn variant(&self, features: Features) -> Option<&'static dyn Strategy> {
        features.since(Release::V1_36).then_some(&Self { marks_default: true })
    }

    fn traits(&self) -> Traits {
        Traits { generation: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, class: &mut Value) {
        if let Some(parameters) = class.at_mut("spec.parameters") {
            parameters.set_default("scope", "Cluster");
        }
    }

    fn validate(&self, class: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let controller = class.field("spec.controller");
        controller.max_bytes(MAX_CONTROLLER_BYTES);
        domain::prefixed_path(controller);
        let Some(parameters) = class.field("spec.parameters").present() else { return };
        reference::typed(parameters);
        let scope = parameters.field("scope");
        let namespace = parameters.field("namespace");
        match scope.str() {
            "Namespace" => namespace.needed_set("`parameters.scope` is set to 'Namespace'") && namespace.is(DNS_LABEL),
            "Cluster" => namespace.absent("`parameters.scope` is set to 'Cluster'"),
            _ => scope.one_of(&["Cluster", "Namespace"]),
        };
    }

    fn validate_update(&self, class: Cursor<'_>, old: &Value, _: &Context<'_>) {
        class.immutable(old, &["spec.controller"]);
    }

    fn columns(&self) -> &[Column] {
        const MARKED_NAME: Column = Column::new(
            "Name",
            "string",
            "name",
            0,
            "The class's name, and whether it is the default.",
            Cell::Of(name),
        );
        const CONTROLLER: Column =
            Column::text("Controller", "What carries out its Ingresses.", Cell::Text("spec.controller"));
        const PARAMETERS: Column = Column::text("Parameters", "The object that configures it.", Cell::Of(parameters));
        const MARKED: &[Column] = &[MARKED_NAME, CONTROLLER, PARAMETERS, AGE];
        const PLAIN: &[Column] = &[NAME, CONTROLLER, PARAMETERS, AGE];
        if self.marks_default { MARKED } else { PLAIN }
    }
}

fn name(class: &Value) -> Value {
    match class.annotation("ingressclass.kubernetes.io/is-default-class") {
        Some("true") => format!("{} (default)", class.name()).into(),
        _ => class.name().into(),
    }
}

fn parameters(class: &Value) -> Value {
    let Some(parameters) = class["spec"].get("parameters") else { return "<none>".into() };
    let group = parameters["apiGroup"].as_str().map(|group| format!(".{group}")).unwrap_or_default();
    format!("{}{group}/{}", parameters["kind"].str(), parameters["name"].str()).into()
}
