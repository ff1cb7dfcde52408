//! Whether one set of rules grants all that another does.

use std::collections::{BTreeMap, BTreeSet};

use roadstead_model::Str;
use roadstead_model::go::quoted_list;

use super::PolicyRule;
use crate::authz::Attributes;

/// Bounds the work of one comparison. A rule stands for the product of its lists, so a small body can stand for
/// trillions of rights.
const MAX_COMPARISONS: usize = 20_000_000;

/// Bounds the size of the list of missing rights. Each repeats the words of its rule, which may be long.
const MAX_MISSING_BYTES: usize = 256 << 10;

/// The rules are too many to be compared in reasonable time.
#[derive(Debug, PartialEq)]
pub struct TooMany;

/// The first `most` rights in `wanted` that no rule in `held` grants, each as a rule of its own. Fewer if their
/// words are very long.
pub fn uncovered(held: &[&PolicyRule], wanted: &[PolicyRule], most: usize) -> Result<Vec<PolicyRule>, TooMany> {
    let (mut missing, mut bytes, mut budget) = (Vec::new(), 0, MAX_COMPARISONS);
    for right in wanted.iter().flat_map(rights) {
        let is_held = held.iter().any(|rule| {
            roadstead_model::effort::spend(1 + rule.size());
            budget = budget.saturating_sub(1 + rule.size());
            right.is_in(rule)
        });
        if !is_held {
            let rule = right.to_rule();
            bytes += rule.bytes();
            missing.push(rule);
        }
        if missing.len() >= most || bytes > MAX_MISSING_BYTES {
            break;
        }
        if budget == 0 {
            return Err(TooMany);
        }
    }
    Ok(missing)
}

/// The lines by which Kubernetes names the rights that [`uncovered`] has found: one for all verbs on a resource.
pub fn describe(rights: &[PolicyRule]) -> BTreeSet<String> {
    let (mut lines, mut verbs_on) = (BTreeSet::new(), BTreeMap::<String, Vec<&Str>>::new());
    for PolicyRule { verbs, groups, resources, names, urls } in rights {
        if !urls.is_empty() {
            lines.insert(format!("{{NonResourceURLs:{}, Verbs:{}}}", quoted_list(urls), quoted_list(verbs)));
            continue;
        }

        let mut thing = format!("APIGroups:{}, Resources:{}", quoted_list(groups), quoted_list(resources));
        if !names.is_empty() {
            thing += &format!(", ResourceNames:{}", quoted_list(names));
        }
        verbs_on.entry(thing).or_default().extend(verbs);
    }

    lines.extend(verbs_on.iter().map(|(thing, verbs)| format!("{{{thing}, Verbs:{}}}", quoted_list(verbs))));
    lines
}

/// One verb on one thing.
enum Permission<'a> {
    Resource { verb: &'a Str, group: &'a Str, resource: &'a Str, name: Option<&'a Str> },
    Path { verb: &'a Str, url: &'a Str },
}

fn rights(rule: &PolicyRule) -> impl Iterator<Item = Permission<'_>> {
    let names = || rule.names.iter().map(Some).chain(rule.names.is_empty().then_some(None));
    rule.verbs.iter().flat_map(move |verb| {
        let on_resources = rule.groups.iter().flat_map(move |group| {
            (rule.resources.iter())
                .flat_map(move |resource| names().map(move |name| Permission::Resource { verb, group, resource, name }))
        });
        on_resources.chain(rule.urls.iter().map(move |url| Permission::Path { verb, url }))
    })
}

impl Permission<'_> {
    /// A wildcard in the right is compared as a plain word, which only another wildcard matches.
    fn is_in(&self, rule: &PolicyRule) -> bool {
        match *self {
            Self::Path { verb, url } => {
                rule.is_about_paths() && rule.allows(&Attributes { verb, path: url, ..Attributes::default() })
            }
            Self::Resource { verb, group, resource, name } => {
                let parts = resource.split_once('/').filter(|(_, subresource)| !subresource.is_empty());
                let (resource, subresource) = parts.unwrap_or((resource, ""));
                let asked = Attributes { verb, group, resource, subresource, ..Attributes::default() };
                (name.is_some() || rule.names.is_empty())
                    && rule.allows(&Attributes { name: name.map_or("", Str::as_str), ..asked })
            }
        }
    }

    fn to_rule(&self) -> PolicyRule {
        let (verb, group, resource, name, url) = match *self {
            Self::Path { verb, url } => (verb, None, None, None, Some(url)),
            Self::Resource { verb, group, resource, name } => (verb, Some(group), Some(resource), name, None),
        };
        let [verbs, groups, resources, names, urls] =
            [Some(verb), group, resource, name, url].map(|word| word.into_iter().cloned().collect());
        PolicyRule { verbs, groups, resources, names, urls }
    }
}
