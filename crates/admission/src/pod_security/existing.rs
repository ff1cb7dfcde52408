//! Warnings about the pods that a namespace already has when its standard tightens.

use std::collections::{BTreeMap, HashSet};

use roadstead_api::Result;
use roadstead_model::{Features, Str};
use roadstead_store::{Scope, Snapshot, stored};

use super::checks;
use super::configuration::Exemptions;
use super::policy::Standard;

/// How many pods are checked, and how many bytes of them.
const MAX_PODS: usize = 3000;
const MAX_BYTES: usize = 32 << 20;

/// One warning for each set of failed checks, after one that introduces them.
pub fn warnings(
    snapshot: &Snapshot,
    namespace: &str,
    standard: Standard,
    exemptions: &Exemptions,
    features: Features,
) -> Result<Vec<String>> {
    let pods: Vec<_> = snapshot.scan(&Scope::resource("pods").in_namespace(namespace), None).collect();
    // Pods of one owner are alike, so one of each goes first in case not all can be checked.
    let mut owners = HashSet::new();
    let (firsts, siblings): (Vec<_>, Vec<_>) =
        pods.iter().partition(|pod| pod.owners().next().is_none_or(|owner| owners.insert(owner)));

    let (mut groups, mut checked, mut bytes) = (BTreeMap::<String, Vec<&Str>>::new(), 0, 0);
    for pod in firsts.into_iter().chain(siblings).take(MAX_PODS) {
        bytes += pod.body().len();
        if bytes > MAX_BYTES {
            break;
        }
        checked += 1;
        let object = stored::decode(pod)?;
        if exemptions.has_runtime_class_of(&object) {
            continue;
        }
        let reasons: Vec<_> = checks::violations(standard, &object, features).iter().map(|it| it.reason).collect();
        if !reasons.is_empty() {
            groups.entry(reasons.join(", ")).or_default().push(&pod.key().name);
        }
    }

    let mut lines: Vec<_> = groups.iter().filter_map(|(reasons, names)| line(reasons, names)).collect();
    lines.sort_unstable();
    let partial = (checked < pods.len()).then(|| {
        format!(
            "new PodSecurity enforce level only checked against the first {checked} of {} existing pods",
            pods.len()
        )
    });
    let heading = (!lines.is_empty()).then(|| {
        format!("existing pods in namespace {namespace:?} violate the new PodSecurity enforce level \"{standard}\"")
    });
    Ok(partial.into_iter().chain(heading).chain(lines).collect())
}

fn line(reasons: &str, names: &[&Str]) -> Option<String> {
    let first = names.iter().min()?;
    Some(match names.len() - 1 {
        0 => format!("{first}: {reasons}"),
        1 => format!("{first} (and 1 other pod): {reasons}"),
        others => format!("{first} (and {others} other pods): {reasons}"),
    })
}
