//! RoleBinding and ClusterRoleBinding.

use roadstead_model::validation::format::{DNS_SUBDOMAIN, PATH_SEGMENT};
use roadstead_model::{Cursor, Value};

use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

const GROUP: &str = "rbac.authorization.k8s.io";

pub(super) struct Binding {
    pub(super) namespaced: bool,
}

impl Strategy for Binding {
    fn traits(&self) -> Traits {
        super::TRAITS
    }

    fn apply_defaults(&self, binding: &mut Value) {
        binding.set_default("roleRef.apiGroup", GROUP);
        for subject in binding.each_mut("subjects") {
            if matches!(subject["kind"].str(), "User" | "Group") {
                subject.set_default("apiGroup", GROUP);
            }
        }
    }

    fn validate(&self, binding: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let role = binding.field("roleRef");
        role.field("apiGroup").one_of(&[GROUP]);
        role.field("kind").one_of(if self.namespaced { &["Role", "ClusterRole"] } else { &["ClusterRole"] });
        let name = role.field("name");
        if name.required() {
            name.is(PATH_SEGMENT);
        }
        binding.field("subjects").each().for_each(|subject| self.validate_subject(subject));
    }

    fn validate_update(&self, binding: Cursor<'_>, old: &Value, _: &Context<'_>) {
        binding.field("roleRef").check(binding["roleRef"] == old["roleRef"], "cannot change roleRef");
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Role", "The role that it grants.", Cell::Of(role)),
            AGE,
            Column::text("Users", "The users who get the role.", Cell::Of(|it| subjects(it, "User"))).wide(),
            Column::text("Groups", "The groups that get the role.", Cell::Of(|it| subjects(it, "Group"))).wide(),
            Column::text(
                "ServiceAccounts",
                "The service accounts that get the role.",
                Cell::Of(|it| subjects(it, "ServiceAccount")),
            )
            .wide(),
        ];
        COLUMNS
    }
}

impl Binding {
    fn validate_subject(&self, subject: Cursor<'_>) {
        let name = subject.field("name");
        let kind = subject.field("kind");
        name.required();
        if kind.str() == "ServiceAccount" {
            name.is_empty_or(DNS_SUBDOMAIN);
            subject.field("apiGroup").one_of(&[""]);
            if !self.namespaced {
                subject.field("namespace").required();
            }
        } else if kind.one_of(&["ServiceAccount", "User", "Group"]) {
            subject.field("apiGroup").one_of(&[GROUP]);
        }
    }
}

fn role(binding: &Value) -> Value {
    format!("{}/{}", binding.at("roleRef.kind").str(), binding.at("roleRef.name").str()).into()
}

fn subjects(binding: &Value, kind: &str) -> Value {
    let name = |subject: &Value| match kind {
        "ServiceAccount" => format!("{}/{}", subject["namespace"].str(), subject["name"].str()),
        _ => subject["name"].str().to_owned(),
    };
    let names: Vec<_> = binding["subjects"].items().iter().filter(|it| it["kind"] == kind).map(name).collect();
    names.join(", ").into()
}
