//! An audit `Policy`: the first rule that matches a request says how much of it is recorded.

use roadstead_model::config::only_fields;
use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Cursor, Fault, Features, Release, Report, User, Value, yaml};

use crate::authz::Attributes;

pub(super) const LEVELS: [&str; 4] = ["None", "Metadata", "Request", "RequestResponse"];
pub(super) const STAGES: [&str; 4] = ["RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"];

const POLICY_FIELDS: [&str; 6] = ["apiVersion", "kind", "metadata", "rules", "omitStages", "omitManagedFields"];
const RULE_LISTS: [&str; 7] =
    ["users", "userGroups", "verbs", "resources", "namespaces", "nonResourceURLs", "omitStages"];
const RESOURCE_LISTS: [&str; 2] = ["resources", "resourceNames"];

/// How much of one request is recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct AuditDetail {
    /// A position in [`LEVELS`].
    pub level: usize,
    /// Whether each of [`STAGES`] is omitted.
    pub omits_stage: [bool; 4],
    pub omits_managed_fields: bool,
}

pub(super) struct AuditPolicy(Value);

impl AuditPolicy {
    /// Parses a policy. A misspelt field is refused, since dropping it would make its rule match more than was meant.
    pub fn parse(text: &[u8], features: Features) -> Result<Self, String> {
        let policy = yaml::parse(text).map_err(|error| error.to_string())?.value;
        let report = Report::default().under(features);
        let root = Cursor::new(&policy, &report);
        root.field("apiVersion").one_of(&["audit.k8s.io/v1"]);
        root.field("kind").one_of(&["Policy"]);
        only_fields(root, &POLICY_FIELDS, &[]);
        stages(root);
        let rules = root.field("rules");
        rules.check(!rules.items().is_empty(), "a policy needs a list of at least one rule");
        rules.each().for_each(validate_rule);
        let faults = report.take_faults();
        if faults.is_empty() { Ok(Self(policy)) } else { Err(Fault::join(&faults)) }
    }

    pub fn detail(&self, user: &User, asked: &Attributes<'_>) -> Option<AuditDetail> {
        let rule = self.0["rules"].items().iter().find(|rule| matches(rule, user, asked))?;
        let either = [rule, &self.0];
        Some(AuditDetail {
            level: LEVELS.iter().position(|level| rule["level"] == *level).filter(|level| *level > 0)?,
            omits_stage: STAGES
                .map(|stage| either.iter().any(|it| it["omitStages"].strs().any(|omitted| omitted == stage))),
            omits_managed_fields: either.iter().find_map(|it| it["omitManagedFields"].as_bool()).unwrap_or(false),
        })
    }
}

fn stages(holder: Cursor<'_>) {
    for stage in holder.field("omitStages").each() {
        stage.one_of(&STAGES);
    }
}

fn validate_rule(rule: Cursor<'_>) {
    only_fields(rule, &["level", "omitManagedFields"], &RULE_LISTS);
    rule.field("level").one_of(&LEVELS);
    stages(rule);
    let urls = rule.field("nonResourceURLs");
    urls.check(urls.is_zero() || !is_about_resources(&rule), "a rule cannot be about both resources and URLs");
    for url in urls.each() {
        let stem = url.str().strip_suffix('*').unwrap_or(url.str());
        url.check(
            url.str() == "*" || (stem.starts_with('/') && !stem.contains('*')),
            "must start with '/', and have '*' only at its end",
        );
    }
    for group in rule.field("resources").each() {
        only_fields(group, &["group"], &RESOURCE_LISTS);
        if group["group"] != "*" || !rule.features().since(Release::V1_36) {
            group.field("group").is_empty_or(DNS_SUBDOMAIN);
        }
        group
            .field("resourceNames")
            .check(group["resourceNames"].is_zero() || !group["resources"].is_zero(), "needs resources");
    }
}

fn is_about_resources(rule: &Value) -> bool {
    !rule["resources"].is_zero() || !rule["namespaces"].is_zero()
}

/// Whether one of a rule's lists has an entry that `accepts` takes. An empty list allows anything.
fn allows(list: &Value, accepts: impl Fn(&str) -> bool) -> bool {
    list.is_zero() || list.strs().any(accepts)
}

fn matches(rule: &Value, user: &User, asked: &Attributes<'_>) -> bool {
    let is_path = |url: &str| url.strip_suffix('*').map_or(url == asked.path, |stem| asked.path.starts_with(stem));
    let is_resource = |pattern: &str| match pattern.split_once('/') {
        None => pattern == "*" || (pattern == asked.resource && asked.subresource.is_empty()),
        Some((resource, "*")) => resource == asked.resource,
        Some((resource, subresource)) => ["*", asked.resource].contains(&resource) && subresource == asked.subresource,
    };
    let is_group = |group: &Value| {
        ["*", asked.group].contains(&group["group"].str())
            && allows(&group["resources"], is_resource)
            && allows(&group["resourceNames"], |name| name == asked.name)
    };
    let place_matches = if asked.resource.is_empty() {
        !is_about_resources(rule) && allows(&rule["nonResourceURLs"], is_path)
    } else {
        rule["nonResourceURLs"].is_zero()
            && allows(&rule["namespaces"], |namespace| namespace == asked.namespace)
            && (rule["resources"].is_zero() || rule["resources"].items().iter().any(is_group))
    };
    place_matches
        && allows(&rule["users"], |name| name == user.name)
        && allows(&rule["userGroups"], |group| user.is_in(group))
        && allows(&rule["verbs"], |verb| verb == asked.verb)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(rules: &str) -> Result<AuditPolicy, String> {
        AuditPolicy::parse(
            format!("\u{feff}# note\r\napiVersion: audit.k8s.io/v1\r\nkind: Policy\r\nrules: {rules}\r\n").as_bytes(),
            Features::default(),
        )
    }

    #[test]
    fn the_first_matching_rule_decides() {
        let policy = parse(
            "[{level: None, nonResourceURLs: [/healthz*]}, {level: Request, resources: [{resources: ['*/status', pods]}]},
              {level: RequestResponse, userGroups: [dev], verbs: [get], namespaces: [a]}, {level: Metadata, users: [root]}]",
        );
        let (policy, dev, root) = (policy.unwrap(), User::new("x", &["dev"]), User::new("root", &[]));
        let get = |resource, subresource| Attributes {
            verb: "get",
            resource,
            subresource,
            namespace: "a",
            ..Attributes::default()
        };
        let path = |path| Attributes { verb: "get", path, ..Attributes::default() };
        for (user, asked, expected) in [
            (&root, path("/healthz/ping"), "None"),
            (&root, path("/metrics"), "Metadata"),
            (&dev, path("/metrics"), "None"),
            (&dev, get("pods", ""), "Request"),
            (&dev, get("nodes", "status"), "Request"),
            (&dev, get("pods", "log"), "RequestResponse"),
        ] {
            assert_eq!(LEVELS[policy.detail(user, &asked).map_or(0, |detail| detail.level)], expected, "{asked:?}");
        }
    }

    #[test]
    fn a_rule_that_would_match_more_than_meant_is_refused() {
        for (rules, blamed) in [
            ("[{level: None, user: [a]}]", "rules[0].user"),
            ("[{level: None, users: a}]", "rules[0].users"),
            ("[]", "rules"),
        ] {
            assert!(parse(rules).err().unwrap().starts_with(blamed), "{rules}");
        }
    }
}
