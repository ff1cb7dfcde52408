//! The status of a ValidatingAdmissionPolicy, which clients wait for although the policy is in force once it is stored.

use roadstead_api::Resource;
use roadstead_kinds::admissionregistration::type_check;
use roadstead_model::cel::Type;
use roadstead_model::{Value, value};
use roadstead_store::Key;

use crate::{Controller, Plan, Trigger, World, Write};

const POLICIES: &str = "validatingadmissionpolicies.admissionregistration.k8s.io";
const MANAGER: &str = "validatingadmissionpolicy-status";
const CRDS: &str = "customresourcedefinitions.apiextensions.k8s.io";
/// How many of the kinds that a policy matches its expressions are checked against.
const MAX_KINDS: usize = 10;

pub(crate) struct PolicyStatus;

impl Controller for PolicyStatus {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself(POLICIES)]
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        if let Some(old) = world.get(key).filter(|it| it.at("status.observedGeneration").int() < it.generation()) {
            let (spec, param_kind) = (&old["spec"], old.at("spec.paramKind"));
            let params = world.catalog.of_kind(param_kind["apiVersion"].str(), param_kind["kind"].str());
            let params = params.and_then(|resource| type_of(world, resource));

            let checked = type_check(spec, &matched_kinds(world, spec), params.as_ref());
            let status = value!({"status": {"observedGeneration": old.generation(), "typeChecking": checked}});
            plan.add(Write::apply(POLICIES, &old, MANAGER, status).through("status"));
        }
        plan
    }
}

/// The kinds that the policy's rules name outright, with their types. A rule with a wildcard group or version names none.
fn matched_kinds(world: &World, spec: &Value) -> Vec<(String, Type)> {
    let mut matched: Vec<&Resource> = Vec::new();
    for rule in spec.at("matchConstraints.resourceRules").items() {
        let names = |field: &str, name: &str| rule[field].strs().any(|named| named == name);
        let named = world.catalog.served().map(|resource| &**resource).filter(|resource| {
            names("apiGroups", &resource.name.group)
                && names("apiVersions", &resource.form.version.version)
                && names("resources", &resource.name.resource)
        });
        let mut named: Vec<&Resource> = named.collect();
        named.sort_by_key(|it| (&it.name.group, &it.form.version.version, &it.name.resource));
        matched.extend(named);
        if matched.len() >= MAX_KINDS {
            break;
        }
    }
    matched.truncate(MAX_KINDS);
    matched.sort_by_key(|it| (&it.name.group, &it.form.version.version, &it.form.kind));
    matched.dedup_by(|left, right| std::ptr::eq(*left, *right));

    let typed = matched.into_iter().filter_map(|resource| {
        let name = format!("{}/{}, Kind={}", resource.name.group, resource.form.version.version, resource.form.kind);
        Some((name, type_of(world, resource)?))
    });
    typed.collect()
}

fn type_of(world: &World, resource: &Resource) -> Option<Type> {
    if let Some(schema) = &resource.schema {
        return Type::of_custom(schema);
    }
    let name = format!("{}.{}", resource.name.resource, resource.name.group);
    let Some(crd) = world.find(CRDS, "", &name) else { return Type::of_builtin(&resource.form.shape) };
    let versions = crd.at("spec.versions").items();
    let version = versions.iter().find(|version| version["name"].str() == resource.form.version.version.as_str())?;
    Type::of_custom(version.at("schema.openAPIV3Schema"))
}
