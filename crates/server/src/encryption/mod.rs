//! Reads Kubernetes' `EncryptionConfiguration` into rules for the store. No error message shows a secret.

#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{StreamExt, TryStreamExt, stream};
use roadstead_api::Api;
use roadstead_fleet::LAST_SEEN;
use roadstead_model::config::{only_fields, read_bounded};
use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Cursor, Fault, FaultReason, Report, SettingsError, schema, yaml};
use roadstead_operations::REPLACEMENTS;
use roadstead_operations::kind::OPERATIONS;
use roadstead_propagation::REVISIONS;
use roadstead_store::{Encryption, EncryptionRule, Key, Provider, Scope, SealingKey, Txn};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Reads the file of `--encryption-provider-config`.
pub fn read_encryption_config(path: &Path) -> Result<Encryption, SettingsError> {
    let text = File::open(path).and_then(|file| read_bounded(file, MAX_FILE_BYTES));
    let outcome = text.map_err(|error| error.to_string()).and_then(|text| parse(&text));
    outcome.map_err(|why| SettingsError::new("encryption-provider-config", format!("{path:?}: {why}")))
}

/// Encrypts again the records that no storage migration reaches. Every change of keys takes a restart.
pub(crate) async fn reseal(api: &Api) {
    const CONCURRENCY: usize = 128;
    if api.store().encryption().is_empty() {
        return;
    }
    let operations = api.store().snapshot().scan(&Scope::resource(OPERATIONS), None);
    let keys = operations.map(|operation| operation.key().clone()).chain(api.store().encryption().take_outdated());
    let rewrite = |key: Key| async move {
        let mut txn = Txn::new();
        txn.amend(key, |latest| Some(latest.payload().clone()));
        api.commit(txn).await.map(drop)
    };
    let rewrites = stream::iter(keys).map(rewrite).buffer_unordered(CONCURRENCY);
    if let Err(error) = rewrites.try_collect::<()>().await {
        tracing::warn!("some of the server's own records keep their earlier encryption until the next start: {error}");
    }
    if let Err(error) = api.store().journal().reseal().await {
        tracing::warn!("some of the objects' history keeps its earlier encryption until the next start: {error}");
    }
}

fn parse(text: &[u8]) -> Result<Encryption, String> {
    let (file, report) = (yaml::parse(text).map_err(|error| error.to_string())?, Report::default());
    if let Some(path) = file.duplicates.first() {
        return Err(format!("{path} is given twice"));
    }
    let root = Cursor::new(&file.value, &report);
    root.field("apiVersion").one_of(&["apiserver.config.k8s.io/v1"]);
    root.field("kind").one_of(&["EncryptionConfiguration"]);
    only_fields(root, &["apiVersion", "kind", "metadata"], &["resources"]);
    let (entries, mut rules) = (root.field("resources"), Vec::new());
    entries.required();
    for entry in entries.each() {
        rules.push(rule(entry, &rules));
    }
    let faults = report.take_faults();
    if !faults.is_empty() {
        return Err(Fault::join(&faults));
    }
    rules.extend(for_bookkeeping(&rules));
    Ok(Encryption::new(rules))
}

/// The rule for the server's bookkeeping records. An Operation's `spec.object`, a member's objects and a policy's
/// old sources may be of any kind, and a virtual cluster has keys, so they are encrypted if anything is, and by
/// preference as Secrets are.
fn for_bookkeeping(rules: &[EncryptionRule]) -> Option<EncryptionRule> {
    let preferred = ["secrets", OPERATIONS].map(|resource| rules.iter().find(|rule| rule.covers(resource)));
    let key = preferred.into_iter().flatten().chain(rules).find_map(EncryptionRule::sealing_key)?;
    let providers = vec![Provider::AesGcm(key.clone()), Provider::Identity];
    Some(EncryptionRule {
        resources: [REPLACEMENTS, LAST_SEEN, REVISIONS, roadstead_virtual::STATES].map(String::from).into(),
        providers,
    })
}

fn rule(entry: Cursor<'_>, earlier: &[EncryptionRule]) -> EncryptionRule {
    only_fields(entry, &[], &["resources", "providers"]);
    let (names, providers) = (entry.field("resources"), entry.field("providers"));
    names.required();
    providers.required();
    for name in names.each().filter(|name| check_name(*name)) {
        let is_masked =
            earlier.iter().any(|rule| rule.covers(name.str()) && !rule.resources.iter().any(|it| it == name.str()));
        name.check(!is_masked, "a wildcard in an earlier entry covers it, so this entry would never apply");
    }
    EncryptionRule {
        resources: names.strs().map(String::from).collect(),
        providers: providers.each().flat_map(provider).collect(),
    }
}

/// Refuses a resource name that can never match, because its resource would silently stay unencrypted.
fn check_name(name: Cursor<'_>) -> bool {
    let (plural, group) = name.str().split_once('.').unwrap_or((name.str(), ""));
    let is_builtin = || schema::resources().iter().any(|it| (it.plural, it.group) == (plural, group));
    let is_slip_for = |it: &schema::ResourceFacts| {
        (it.singular, it.group) == (plural, group)
            || (it.plural == plural && format!("{}.{}", it.version, it.group) == group)
    };
    match (plural, group) {
        ("*", "" | "*") => name.check(name.str() != "*", "write *.* for all groups, or *. for the core group"),
        (_, "events.k8s.io") => name.check(false, "these are stored as `events`"),
        ("*", group) => name.text_is(group, DNS_SUBDOMAIN),
        // A custom resource's group has a dot, and its CRD may come later.
        _ if group.contains('.') && !schema::resources().iter().any(is_slip_for) => name.is(DNS_SUBDOMAIN),
        _ => {
            let advice = "there is no such resource; write its plural and its group, as in secrets or deployments.apps";
            name.check(is_builtin() && !name.str().ends_with('.'), advice)
        }
    }
}

fn provider(entry: Cursor<'_>) -> Vec<Provider> {
    let kinds: Vec<_> = entry.entries().keys().collect();
    match kinds[..] {
        ["identity"] => return vec![Provider::Identity],
        ["aesgcm"] => {
            let (settings, keys) = (entry.field("aesgcm"), entry.field("aesgcm.keys"));
            only_fields(settings, &[], &["keys"]);
            keys.required();
            return keys.each().filter_map(key).map(Provider::AesGcm).collect();
        }
        [other] => entry.field(other).forbidden("Roadstead has the providers aesgcm and identity"),
        _ => entry.fault(FaultReason::Invalid, "must hold exactly one provider"),
    }
    Vec::new()
}

fn key(entry: Cursor<'_>) -> Option<SealingKey> {
    only_fields(entry, &["name", "secret"], &[]);
    let (name, secret) = (entry.field("name"), entry.field("secret"));
    if name.str().is_empty() {
        name.missing("a text; put a number in quotes");
    }
    let key = BASE64_STANDARD.decode(secret.str().trim()).ok().and_then(|secret| SealingKey::new(name.str(), &secret));
    if key.is_none() {
        secret.fault(FaultReason::Invalid, "must be 16, 24 or 32 bytes in base64, as from `openssl rand -base64 32`");
    }
    key
}
