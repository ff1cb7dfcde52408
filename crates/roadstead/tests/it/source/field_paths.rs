//! Every field path that the source spells out in a string exists.
//!
//! Objects are untyped trees, and a field that is absent reads as null. So a misspelt path compiles, and silently
//! turns off a default or a validation rule. These tests stand in for the compiler.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use roadstead_kinds::roadstead::{cluster, conversion, manifest_request, propagation};
use roadstead_kinds::table::Cell;
use roadstead_kinds::{ScaleSelector, Selectable, Strategy};
use roadstead_model::schema::{self, Shape, Special, StructRef};
use roadstead_model::{Str, yaml};

use super::source_files;
use super::written_paths::WrittenPaths;

/// Paths into documents that are not API objects of ours. Any part of such a path passes, in any file.
const OTHER_DOCUMENTS: &[(&str, &str)] = &[
    (
        "AdmissionReview and ConversionReview, which only webhooks exchange",
        "oldObject requestKind requestResource response.allowed response.auditAnnotations response.convertedObjects
         response.patch response.patchType response.result.message response.result.status response.status response.uid
         response.warnings",
    ),
    (
        "audit policies and events",
        "omitManagedFields omitStages userGroups users auditID impersonatedUser objectRef.name requestObject
         responseObject responseStatus stage stageTimestamp authenticationMetadata.impersonationConstraint",
    ),
    ("the resources in a rule of a role", "changerequests manifestrequests"),
    (
        "AdmissionConfiguration, and the configurations of its plugins",
        "configuration defaults exemptions kubeConfigFile limitedResources matchContains matchScopes plugins
         runtimeClasses staticManifestsDir usernames",
    ),
    (
        "AuthenticationConfiguration and AuthorizationConfiguration",
        "anonymous audienceMatchPolicy certificateAuthority claimMappings.extra claimMappings.groups claimMappings.uid
         claimMappings.username.claim claimMappings.username.expression claimValidationRules discoveryURL
         egressSelectorType enabled jwt requiredValue userValidationRules authorizedTTL authorizers
         cacheAuthorizedRequests cacheUnauthorizedRequests connectionInfo.kubeConfigFile connectionInfo.type
         matchConditionSubjectAccessReviewVersion subjectAccessReviewVersion unauthorizedTTL",
    ),
    ("EncryptionConfiguration", "providers aesgcm.keys"),
    (
        "JSON web tokens, their keys and OIDC discovery",
        "alg crit kid crv e kty n use endpoint issuer iss jti sub node pod serviceaccount warnafter",
    ),
    (
        "kubeconfigs and ExecCredential",
        "context extension extensions installHint interactiveMode password provideClusterInfo tokenFile spec.cluster as
         clientCertificateData clientKeyData",
    ),
    (
        "aggregated discovery, /version and Table",
        "freshness responseKind.kind singularResource gitVersion emulationMinor cells columnDefinitions rows",
    ),
    (
        "OpenAPI",
        "components.schemas serverRelativeURL consumes get head in operationId post produces put requestBody responses
         schemes",
    ),
    (
        "the record beside a VirtualCluster, the upload of an import, and Helm's record of a release",
        "establishedBy idle.lastWrite idle.setup idle.until importStage imported importing finished manifest hooks
         delete_policies events info.last_deployed last_run started_at",
    ),
    ("the Gateway API, for which waits have rules", "spec.parentRefs sectionName status.parents ancestors ancestorRef"),
    (
        "query parameters",
        "fieldManager fieldValidation includeObject insecureSkipTLSVerifyBackend limit limitBytes resourceVersionMatch
         sendInitialEvents sinceSeconds sinceTime sortBy sortOrder onlyPermitted stderr stdout stream tailLines timeout timestamps",
    ),
    ("continue tokens", "left ns rv"),
    ("an Operation's checkpoint", "applied awaited cordonedAt deleted descendants followsWrite"),
    (
        "ObjectHistory, its parameters, and the notes of the journal's entries",
        "gapsUntil previous redacted contents history keys",
    ),
    ("the fleet's bookkeeping records", "base fields lines"),
    ("the record of the key that signs an agent's credentials", "expiredBefore issued revoked"),
    ("ClusterProfile", "spec.clusterManager.name spec.displayName status.properties status.version.kubernetes"),
    (
        "propagation's bookkeeping records",
        "began cause clusterUID ending inputs origin policy reached runsOnce shares since sourceUID standing",
    ),
    ("the records of revisions and rollouts", "arrival bytes content done moved rolledBack sources staged approved"),
    (
        "the paths that kube-apiserver names in its errors, although no such field exists",
        "cephFS conversion.conversionReviewVersions conversion.webhookClientConfig deviceID initiatorname
         metadata.nodeSwapStatus.capacity metadata.taints metadata.uID persistentvolumesource spec.addressType
         spec.attachedRequired scheduling.tolerations.tolerations targetportal validation",
    ),
    ("what a claim's dataSource has for a moment, when it is copied from dataSourceRef", "dataSource.namespace"),
    ("field selectors that are not the path of their field", "spec.host status.successful"),
    (
        "no document: words that share a list with others that happen to be the names of fields",
        "api applet array boolean componentstatuses configmaps definition deletecollection dns double fs integer jobs.batch method
         mutating nodes plugin targets tcp uint windows",
    ),
];

/// Object types that a path may start from, by the names of their fields.
struct Types(HashMap<Str, Vec<Shape>>);

impl Types {
    /// The types of the built-in table, and those in the schemas of Roadstead's own kinds.
    fn all() -> Self {
        let table = source_files("txt").into_iter().find(|file| file.path.ends_with("schema/table.txt")).unwrap();
        let names = table.text.lines().filter_map(|line| line.strip_prefix("type ")?.split(' ').next());
        let own = source_files("yaml").into_iter().map(|file| own_type(&file.text));
        Self::within(names.map(|name| schema::builtin(name).unwrap()).chain(own).collect())
    }

    /// These types, and every type inside them.
    fn within(mut pending: Vec<Shape>) -> Self {
        let mut seen = HashSet::new();
        let mut by_field: HashMap<Str, Vec<Shape>> = HashMap::new();

        while let Some(shape) = pending.pop() {
            match &shape {
                Shape::List(list) => pending.push(list.item.clone()),
                Shape::Map(map) => pending.push(map.value.clone()),
                // Built-in types refer to each other in cycles.
                Shape::Struct(StructRef::Builtin(index)) if !seen.insert(*index) => {}
                Shape::Struct(object) => {
                    for field in &object.fields {
                        pending.push(field.shape.clone());
                        by_field.entry(field.name.clone()).or_default().push(shape.clone());
                    }
                }
                _ => {}
            }
        }
        Self(by_field)
    }

    /// Whether the path is a chain of fields from one of the types.
    fn have(&self, path: &str) -> bool {
        let starts = self.0.get(path.split('.').next().unwrap());
        starts.into_iter().flatten().any(|shape| has_path(shape, path))
    }
}

/// The paths in a file that lead nowhere. The module of a built-in kind is held to the types inside that kind.
fn unknown_paths(all_types: &Types, file: &Path, source: &str) -> Vec<String> {
    let kinds = kinds_of_module(file);
    let types = if kinds.is_empty() { all_types } else { &Types::within(kinds) };

    let WrittenPaths { mut paths, lists } = WrittenPaths::of(source);
    for list in lists {
        // It is taken for a list of paths if at least half of its items are.
        if 2 * list.iter().filter(|path| types.have(path)).count() >= list.len() {
            paths.extend(list);
        }
    }
    paths.into_iter().filter(|path| !types.have(path) && !is_in_other_document(path)).collect()
}

fn own_type(schema: &str) -> Shape {
    schema::from_openapi(&yaml::parse(schema.as_bytes()).unwrap().value)
}

/// Whether a dotted path exists in a type. It may lead through lists, and any key of a map will do.
fn has_path(shape: &Shape, path: &str) -> bool {
    let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
    let child = match shape {
        Shape::Any | Shape::Special(Special::RawExtension | Special::Json | Special::SchemaOrBool) => return true,
        Shape::List(list) => return has_path(&list.item, path),
        Shape::Map(map) if matches!(map.value, Shape::Struct(_) | Shape::List(_)) => Some(&map.value),
        // A key may have dots of its own, as `tls.crt` does.
        Shape::Map(_) => return true,
        Shape::Struct(object) => object.field(name).map(|field| &field.shape).or(object.additional.as_ref()),
        _ => None,
    };
    child.is_some_and(|child| rest.is_none_or(|rest| has_path(child, rest)))
}

fn is_in_other_document(path: &str) -> bool {
    let wanted = format!(".{path}.");
    let mut listed = OTHER_DOCUMENTS.iter().flat_map(|(_, paths)| paths.split_whitespace());
    listed.any(|listed| format!(".{listed}.").contains(&wanted))
}

/// The built-in kinds that a file is about: `kinds/src/rbac/role.rs` is about those of `rbac` with "Role" in their name.
fn kinds_of_module(file: &Path) -> Vec<Shape> {
    let module = file.with_extension("").to_string_lossy().replace('_', "");
    let ["kinds", "src", folder, name, ..] = module.split('/').collect::<Vec<_>>()[..] else {
        return Vec::new();
    };
    // The columns of the core Event also serve the one in `events.k8s.io`.
    let groups = if folder == "core" { ["", "events"] } else { [folder; 2] };
    schema::kinds()
        .filter(|([group, _, kind], _)| {
            groups.contains(&group.split('.').next().unwrap()) && kind.to_lowercase().contains(name)
        })
        .map(|(_, shape)| shape)
        .collect()
}

/// The paths that a strategy holds as data.
fn declared_paths(strategy: &dyn Strategy) -> Vec<&str> {
    let mut paths = Vec::new();
    for column in strategy.columns() {
        match column.cell {
            Cell::Text(path) | Cell::TextOr(path, _) | Cell::Int(path) | Cell::Flag(path) | Cell::Since(path) => {
                paths.push(path);
            }
            Cell::Of(_) | Cell::At(_) | Cell::Dynamic(_) => {}
        }
    }
    for field in strategy.selectable() {
        if let Selectable::Text(path) | Selectable::Since(_, path) = field {
            paths.push(path);
        }
    }
    if let Some(scale) = strategy.scale() {
        let (ScaleSelector::Structured(selector) | ScaleSelector::Labels(selector) | ScaleSelector::Text(selector)) =
            scale.selector;
        paths.extend([scale.replicas, scale.status_replicas, selector]);
    }
    paths.extend(strategy.parts().iter().flat_map(|part| part.unowned));
    paths
}

#[test]
fn every_path_in_the_source_exists() {
    let types = Types::all();
    let files = source_files("rs");
    assert!(files.iter().any(|file| file.path.starts_with("kinds/src")), "the sources were not found");

    let mut complaints = String::new();
    for file in files {
        let unknown = unknown_paths(&types, &file.path, &file.text);
        if !unknown.is_empty() {
            complaints += &format!("{}: {}\n", file.path.display(), unknown.join(" "));
        }
    }
    assert!(complaints.is_empty(), "No type has these paths. Mend them, or add to OTHER_DOCUMENTS:\n{complaints}");
}

#[test]
fn columns_selectable_fields_and_scales_name_fields_of_their_own_kind() {
    let built_in = schema::kinds().filter_map(|([group, version, kind], shape)| {
        Some((kind, shape, roadstead_kinds::strategy(group, version, kind)?))
    });
    let own = [
        cluster::KIND,
        conversion::KIND,
        manifest_request::KIND,
        propagation::KIND,
        propagation::CLUSTER_KIND,
        propagation::plan::KIND,
        propagation::orphan_review::KIND,
        roadstead_operations::kind::KIND,
    ];
    let own = own.into_iter().map(|own| (own.kind, own_type(own.schema), own.strategy));

    let mut unknown = Vec::new();
    for (kind, shape, strategy) in built_in.chain(own) {
        let paths = declared_paths(strategy).into_iter();
        unknown.extend(paths.filter(|path| !has_path(&shape, path)).map(|path| format!("{kind}: {path}")));
    }
    assert_eq!(unknown, [""; 0]);
}

#[test]
fn a_planted_typo_is_found() {
    let types = Types::all();
    let check = |file: &str, source: &str, right: &str, wrong: &str| {
        let unknown = |name| unknown_paths(&types, Path::new(file), &source.replace('@', name));
        assert_eq!(unknown(right), [""; 0], "{source}");
        assert!(unknown(wrong).iter().any(|path| path.contains(wrong)), "{wrong} passes in {source}");
    };

    for source in [
        r#"pod.at("spec.@")"#,
        r#"spec.field("@").required()"#,
        r#"pod["spec"]["@"]"#,
        r#"pods[0]["@"]"#,
        r#"self.spec["@"]"#,
        r#"template(job).has("spec.@")"#,
        r#"spec.set("@", name)"#,
        r#"spec.take("@")"#,
        r#"pod.entry("spec").copy_from(&old["spec"], "@")"#,
        r#"spec.immutable(old, &["hostname", "@"])"#,
        r#"Selectable::Computed("spec.@", node_of)"#,
        r#"const FIXED: [&str; 3] = ["hostname", "@", "subdomain"];"#,
        r#"for (name, most) in [("hostname", 63), ("@", 253)] {}"#,
        r#"let text = |name| spec[name].str(); text("@")"#,
    ] {
        check("control/src/any.rs", source, "nodeName", "nodName");
    }

    // Each of these is a field, but of another type.
    check("control/src/any.rs", r#"pod.at("metadata.@")"#, "labels", "replicas");
    check("control/src/any.rs", r#"let os = pod.field("spec.os"); os.field("@")"#, "name", "image");
    check("kinds/src/apps/deployment.rs", r#"object.at("spec.@")"#, "paused", "suspend");
    check("kinds/src/core/service/rules.rs", r#"port.field("@")"#, "nodePort", "hostPort");
}
