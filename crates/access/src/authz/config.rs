//! An `AuthorizationConfiguration`: the authorizers, in the order in which they are asked.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Cursor, time};

use super::Mode;
use super::chain::Link;
use super::webhook::{FailurePolicy, MAX_TIMEOUT, MatchConditions, Webhook, WebhookTerms};
use crate::config_file::Layout::{Flag, List, Object, Text};
use crate::config_file::{self, Layout};

const MAX_MATCH_CONDITIONS: usize = 64;

const LAYOUT: Layout = Object(&[
    ("apiVersion", Text),
    ("kind", Text),
    ("authorizers", List(&Object(&[("type", Text), ("name", Text), ("webhook", WEBHOOK)]))),
]);
const WEBHOOK: Layout = Object(&[
    ("timeout", Text),
    ("authorizedTTL", Text),
    ("unauthorizedTTL", Text),
    ("cacheAuthorizedRequests", Flag),
    ("cacheUnauthorizedRequests", Flag),
    ("subjectAccessReviewVersion", Text),
    ("matchConditionSubjectAccessReviewVersion", Text),
    ("failurePolicy", Text),
    ("connectionInfo", Object(&[("type", Text), ("kubeConfigFile", Text)])),
    ("matchConditions", List(&Object(&[("expression", Text)]))),
]);

/// Parses the file, and reads the kubeconfigs that it names.
pub(super) fn parse(text: &[u8]) -> Result<Vec<Link>, String> {
    config_file::parse(text, "AuthorizationConfiguration", &LAYOUT, |root| links(root.field("authorizers")))
}

fn links(authorizers: Cursor<'_>) -> Vec<Link> {
    authorizers.needed("at least one authorization mode must be defined");
    let (mut types, mut names) = (HashSet::new(), HashSet::new());
    let mut links = Vec::new();

    for authorizer in authorizers.each() {
        let (kind, name, details) = (authorizer.field("type"), authorizer.field("name"), authorizer.field("webhook"));
        if !kind.required() {
            continue;
        }
        let Some(mode) = Mode::named(kind.str()) else {
            kind.unsupported(&Mode::names());
            continue;
        };
        let is_named = name.required() && name.unique(&mut names) && name.is(DNS_SUBDOMAIN);

        if mode == Mode::Webhook {
            if details.needed_set("required when type=Webhook") {
                links.extend(webhook(name.str(), details).map(|it| Link::Webhook(Box::new(it))));
            }
            continue;
        }
        kind.unique(&mut types);
        details.absent("may only be specified when type=Webhook");
        let expected = kind.str().to_lowercase();
        if is_named && name.str() != expected {
            name.invalid(format_args!("expected name {expected} for authorizer {}", kind.str()));
        }
        links.push(Link::Local(mode));
    }
    links
}

fn webhook(name: &str, details: Cursor<'_>) -> Option<Webhook> {
    let defaults = WebhookTerms::default();
    let ttl = |field, switch: &str, default| {
        let given = duration(details.field(field));
        if details[switch].as_bool() == Some(false) { Duration::ZERO } else { given.unwrap_or(default) }
    };
    let version = choice(details.field("subjectAccessReviewVersion"), &["v1", "v1beta1"]);
    let denies = choice(details.field("failurePolicy"), &["NoOpinion", "Deny"]) == "Deny";

    let terms = WebhookTerms {
        name: name.into(),
        timeout: timeout(details.field("timeout")),
        authorized_ttl: ttl("authorizedTTL", "cacheAuthorizedRequests", defaults.authorized_ttl),
        unauthorized_ttl: ttl("unauthorizedTTL", "cacheUnauthorizedRequests", defaults.unauthorized_ttl),
        version: version.parse().unwrap_or_default(),
        failure_policy: if denies { FailurePolicy::Deny } else { FailurePolicy::NoOpinion },
        conditions: match_conditions(details),
    };

    let connection = details.field("connectionInfo");
    // `InClusterConfig` would have the server ask itself.
    if choice(connection.field("type"), &["KubeConfigFile"]) != "KubeConfigFile" {
        return None;
    }
    let file = connection.field("kubeConfigFile");
    let path = Path::new(file.str());
    if !file.required() || !file.check(path.is_absolute(), "must be an absolute path") {
        return None;
    }
    Webhook::new(path, terms).map_err(|why| file.invalid(why)).ok()
}

/// The text of a field that must be one of these.
fn choice<'a>(place: Cursor<'a>, allowed: &[&str]) -> &'a str {
    if place.required() {
        place.one_of(allowed);
    }
    place.str()
}

/// A duration above zero. Zero stands for none.
fn duration(place: Cursor<'_>) -> Option<Duration> {
    let parsed = time::parse_duration(place.as_str()?).and_then(|it| Duration::try_from(it).ok());
    place.check(parsed.is_some(), "must be > 0s, such as 30s or 5m");
    parsed.filter(|duration| !duration.is_zero())
}

fn timeout(place: Cursor<'_>) -> Duration {
    let faults = place.report().count();
    let given = duration(place);
    match given {
        None if place.report().count() == faults => place.missing(""),
        Some(timeout) if timeout > MAX_TIMEOUT => place.invalid("must be > 0s and <= 30s"),
        _ => {}
    }
    given.unwrap_or_default()
}

fn match_conditions(details: Cursor<'_>) -> MatchConditions {
    let conditions = details.field("matchConditions");
    let version = details.field("matchConditionSubjectAccessReviewVersion");
    if !version.is_zero() {
        version.one_of(&["v1"]);
    } else if !conditions.is_zero() {
        version.missing("required if match conditions are specified");
    }
    if conditions.max_items(MAX_MATCH_CONDITIONS) { MatchConditions::compile(conditions) } else { Default::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(authorizers: &str) -> String {
        let head = "\u{feff}apiVersion: apiserver.config.k8s.io/v1 # ours\r\nkind: AuthorizationConfiguration\r\n";
        parse(format!("{head}authorizers: [{authorizers}]\r\n").as_bytes()).err().unwrap_or_default()
    }

    #[test]
    fn each_authorizer_has_a_known_type_and_a_name_of_its_own() {
        assert_eq!(faults("{type: Node, name: node}, {type: RBAC, name: rbac}"), "");
        for (authorizers, fault) in [
            ("", "at least one authorization mode"),
            ("{type: ABAC, name: abac}", "authorizers[0].type: Unsupported value"),
            ("{type: RBAC}", "authorizers[0].name: Required value"),
            ("{type: RBAC, name: roles}", "expected name rbac"),
            ("{type: RBAC, name: rbac}, {type: RBAC, name: rbac}", "authorizers[1].type: Duplicate value"),
            ("{type: RBAC, name: rbac, webhook: {}}", "may only be specified when type=Webhook"),
            ("{type: Webhook, name: a}", "required when type=Webhook"),
        ] {
            assert!(faults(authorizers).contains(fault), "{authorizers}: {}", faults(authorizers));
        }
    }

    #[test]
    fn a_webhook_is_refused_for_each_unusable_field() {
        for (details, fault) in [
            ("", "webhook.timeout: Required value"),
            ("", "webhook.failurePolicy: Required value"),
            ("failurePolcy: Deny", "webhook.failurePolcy: Forbidden: unknown field"),
            ("timeout: 31s", "must be > 0s and <= 30s"),
            ("timeout: 3", "must be a string"),
            ("authorizedTTL: -1s", "must be > 0s"),
            ("subjectAccessReviewVersion: v2", "Unsupported value"),
            ("connectionInfo: {type: InClusterConfig}", "connectionInfo.type: Unsupported value"),
            ("connectionInfo: {type: KubeConfigFile, kubeConfigFile: a}", "must be an absolute path"),
            ("connectionInfo: {type: KubeConfigFile, kubeConfigFile: /no/such/file}", "cannot read"),
            ("matchConditions: [{expression: 'true'}]", "required if match conditions are specified"),
            ("matchConditions: [{expression: request.user}]", "must evaluate to bool"),
            ("matchConditions: [{expression: request.verb == 'get'}]", "undefined field 'verb'"),
        ] {
            let said = faults(&format!("{{type: Webhook, name: a, webhook: {{{details}}}}}"));
            assert!(said.contains(fault), "{details}: {said}");
        }
    }
}
