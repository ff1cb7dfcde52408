//! `helmRelease`: the objects of a Helm release that is installed on the hub.
//!
//! Helm puts a label and two annotations on the objects of a chart, but nothing that names the release on its *hooks*.
//! Those are found in Helm's *records* of the release, each of which is stored before its hooks are created.

use std::collections::HashSet;
use std::io::Read;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use roadstead_api::{Resource, Target};
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, Value, json};
use roadstead_store::{Key, Record, Scope, stored};

use super::{HubView, SourceDigest};
use crate::copy::ObservedCopy;
use crate::policy::{ParsedPolicy, ReleaseRule};
use crate::timeline::Signature;

/// What the ledger has in place of a label selector for an object of a release, and for a hook of one.
pub(crate) const AS_RELEASE: &str = "(release)";
pub(crate) const AS_HOOK: &str = "(hook)";

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const HELM: &str = "Helm";

/// The resources in which Helm's storage drivers keep their records, and how the name of a record starts.
const RECORD_RESOURCES: [&str; 2] = ["secrets", "configmaps"];
pub(super) const RECORD_PREFIX: &str = "sh.helm.release.v1.";

/// How far a record may unpack: by this factor, and to this size. Helm cannot store one that packs to more than 1 MiB.
const MAX_EXPANSION: u64 = 200;
const MAX_RECORD_BYTES: u64 = 16 << 20;

/// The namespace and the name of the release that an object's annotations name.
pub(super) fn release_of(object: &Value) -> Option<(Str, Str)> {
    let namespace = object.annotation("meta.helm.sh/release-namespace")?;
    Some((namespace.into(), object.annotation("meta.helm.sh/release-name")?.into()))
}

/// The name of the release of which this is one of Helm's records.
pub(crate) fn recorded_release(record: &Record) -> Option<&str> {
    let key = record.key();
    let is_record = RECORD_RESOURCES.contains(&key.resource.as_str()) && key.name.starts_with(RECORD_PREFIX);
    record.label("name").filter(|_| is_record)
}

/// A hook that Helm has started for one version of a release. Tests are not counted, as they come after the fact.
#[derive(Clone)]
pub(crate) struct HookRun {
    pub kind: Str,
    pub name: Str,
    /// What Helm says of a hook that it deletes when it fails, so that no copy is left to tell.
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Outstanding,
    Failed,
}

impl HookRun {
    /// The record of a rollback repeats the runs of the version that it returns to. Both times are by Helm's clock.
    fn read(release: &Value, hook: &Value) -> Option<Self> {
        let time = |value: &Value| value.str().parse::<Timestamp>().ok();
        let run = &hook["last_run"];
        let is_test = hook["events"].strs().all(|event| event == "test");
        if is_test || time(&run["started_at"])? < time(&release["info"]["last_deployed"])? {
            return None;
        }
        let verdict = match run["phase"].str() {
            _ if !hook["delete_policies"].strs().any(|policy| policy == "hook-failed") => None,
            "Running" => Some(Verdict::Outstanding),
            "Failed" => Some(Verdict::Failed),
            _ => None,
        };
        Some(Self { kind: hook["kind"].str().into(), name: hook["name"].str().into(), verdict })
    }
}

/// When the hub made a copy for another hook than the one of that name which it has now.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OtherRun {
    Earlier,
    /// In a future that the hub has lost.
    Later,
}

/// Whether a hook of this resource is work that is run, and cannot be changed afterwards.
fn is_run(resource: &str) -> bool {
    matches!(resource, "jobs.batch" | "pods")
}

/// The [digest](Record::digest) of one of Helm's records.
#[derive(Default)]
struct RecordedHooks {
    created: Option<Timestamp>,
    /// The kind and the name of each hook.
    hooks: HashSet<(Str, Str)>,
    runs: Vec<HookRun>,
}

impl RecordedHooks {
    fn of(record: &Record) -> &Self {
        record.digest(|record| Self::read(record).unwrap_or_default())
    }

    /// A record is JSON under gzip and base64, and in a Secret under base64 once more.
    fn read(record: &Record) -> Option<Self> {
        let object = stored::decode_lean(record).ok()?;
        let mut packed = BASE64_STANDARD.decode(object["data"]["release"].str()).ok()?;
        if record.key().resource == "secrets" {
            packed = BASE64_STANDARD.decode(packed).ok()?;
        }
        let limit = MAX_RECORD_BYTES.min(packed.len() as u64 * MAX_EXPANSION);
        let mut text = Vec::new();
        GzDecoder::new(&*packed).take(limit).read_to_end(&mut text).ok()?;
        let release = json::parse(&text).ok()?.value;
        let hooks = release["hooks"].items().iter().map(|hook| (hook["kind"].str().into(), hook["name"].str().into()));
        let runs = release["hooks"].items().iter().filter_map(|hook| HookRun::read(&release, hook)).collect();
        Some(Self { created: object.at("metadata.creationTimestamp").time(), hooks: hooks.collect(), runs })
    }
}

/// Whether a release's objects of this resource are propagated. A chart may well hold its own policy, which is not.
fn travels(resource: &Resource) -> bool {
    let is_of_hub = matches!(resource.stored_as.as_str(), "events" | "nodes") || resource.name.group == "roadstead.dev";
    resource.allows("watch") && !is_of_hub
}

impl HubView {
    /// Whether an object is of some release, or a hook of one.
    pub fn is_helms(&self, record: &Record) -> bool {
        record.owners().next().is_none()
            && self.catalog.stored_as(&record.key().resource).is_some_and(|resource| travels(resource))
            && (record.label(MANAGED_BY) == Some(HELM) || SourceDigest::of(record).is_hook)
    }

    /// Whether an entry selects an object, whatever the rights of its policy's author.
    pub(super) fn is_in_release(&self, rule: &ReleaseRule, record: &Record) -> bool {
        self.belongs_to(rule, record) && SourceDigest::of(record).travels_unnamed()
    }

    fn belongs_to(&self, rule: &ReleaseRule, record: &Record) -> bool {
        if !self.is_helms(record) {
            return false;
        }
        match &SourceDigest::of(record).release {
            Some((namespace, name)) => *namespace == rule.namespace && *name == rule.name,
            None => SourceDigest::of(record).is_hook && self.is_recorded_hook(rule, record),
        }
    }

    fn is_recorded_hook(&self, rule: &ReleaseRule, hook: &Record) -> bool {
        let Some(resource) = self.catalog.stored_as(&hook.key().resource) else { return false };
        let id = (Str::from(&*resource.form.kind), hook.key().name.clone());
        // A Job that an uninstalled release of this name has left behind, perhaps to wipe its data, must not run again.
        let runs = is_run(&resource.stored_as);
        self.records_of(rule).any(|record| {
            let recorded = RecordedHooks::of(&record);
            recorded.hooks.contains(&id) && (!runs || recorded.created <= SourceDigest::of(hook).created)
        })
    }

    /// The hooks of the newest version of each of a policy's releases. What an earlier one has left behind says nothing
    /// about the present sources.
    pub fn hook_runs(&self, policy: &ParsedPolicy) -> Vec<HookRun> {
        let version = |record: &Record| record.label("version").and_then(|it| it.parse::<u64>().ok());
        let mut runs = Vec::new();
        for rule in &policy.releases {
            let Some(newest) = self.records_of(rule).max_by_key(version) else { continue };
            // The records of another namespace are not for the policy's readers.
            let is_near = rule.namespace == policy.key.namespace;
            let told = |run: &HookRun| HookRun { verdict: run.verdict.filter(|_| is_near), ..run.clone() };
            runs.extend(RecordedHooks::of(&newest).runs.iter().map(told));
        }
        runs
    }

    /// Whether a copy is one that the hub made for another run of a hook's Job or pod. Helm creates those anew each time.
    pub fn other_run(&self, key: &Key, source_uid: &str, copy: &ObservedCopy) -> Option<OtherRun> {
        let Signature::Valid(written) = &copy.signature else { return None };
        if copy.marks.source_uid == source_uid || !copy.is_applied || !is_run(&key.resource) {
            return None;
        }
        let hook = self.snapshot.get(key).filter(|it| it.uid() == source_uid && SourceDigest::of(it).is_hook)?;
        let is_later = !written.is_in_past_of(&self.snapshot)
            && SourceDigest::of(&hook).created?.as_second() <= written.time.as_second();
        Some(if is_later { OtherRun::Later } else { OtherRun::Earlier })
    }

    fn records_of<'a>(&'a self, rule: &'a ReleaseRule) -> impl Iterator<Item = Record> + 'a {
        let scope = |resource| Scope::resource(resource).in_namespace(&rule.namespace).with_label("name", &rule.name);
        let labelled =
            RECORD_RESOURCES.into_iter().flat_map(move |resource| self.snapshot.scan(&scope(resource), None));
        labelled.filter(|record| recorded_release(record).is_some())
    }

    /// The resource of a release's object in the version that Helm wrote, or why the policy cannot have it.
    pub(super) fn resolve_in_release(&self, policy: &ParsedPolicy, record: &Record) -> Result<Arc<Resource>, String> {
        let key = record.key();
        let unserved = || format!("the hub does not serve {}", key.resource);
        let stored = self.catalog.stored_as(&key.resource).ok_or_else(unserved)?;
        let written = &SourceDigest::of(record).helms_version;
        let versions = || self.catalog.versions_of(stored).filter(|it| it.served);
        let resource = versions().find(|it| it.form.api_version == *written).or_else(|| versions().next());
        let resource = resource.ok_or_else(unserved)?;
        let asked = Target::new(resource.clone(), &key.namespace, "");
        self.api.authorize(&policy.author, &asked.attributes("list")).map_err(|refusal| refusal.message.clone())?;
        Ok(resource.clone())
    }

    /// A release's objects in the policy's namespace, some perhaps twice, whatever the rights of its author.
    fn objects_of(&self, policy: &ParsedPolicy, rule: &ReleaseRule) -> Vec<Record> {
        let namespace = &policy.key.namespace;
        let records: Vec<_> = self.records_of(rule).collect();
        let hooks: HashSet<_> = records.iter().flat_map(|record| &RecordedHooks::of(record).hooks).collect();
        let mut objects = Vec::new();
        for resource in self.snapshot.resources().filter_map(|(name, _)| self.catalog.stored_as(name)) {
            if resource.namespaced == namespace.is_empty() || !travels(resource) {
                continue;
            }
            let labelled = Scope::resource(&resource.stored_as).in_namespace(namespace).with_label(MANAGED_BY, HELM);
            objects.extend(self.snapshot.scan(&labelled, None));
            let names = hooks.iter().filter(|(kind, _)| *kind == resource.form.kind).map(|(_, name)| name);
            objects.extend(names.filter_map(|name| self.snapshot.get(&Key::new(&resource.stored_as, namespace, name))));
        }
        objects.retain(|record| self.belongs_to(rule, record));
        objects.sort_by(|a, b| a.key().cmp(b.key()));
        objects
    }

    /// The objects that a policy may select by one of its releases.
    pub(super) fn release_candidates(&self, policy: &ParsedPolicy, rule: &ReleaseRule) -> Vec<Record> {
        let mut objects = self.objects_of(policy, rule);
        objects.retain(|it| SourceDigest::of(it).travels_unnamed() && self.resolve_in_release(policy, it).is_ok());
        objects
    }

    /// The first entry whose release has an object that the policy cannot have, and why not.
    pub fn withheld_from_release(&self, policy: &ParsedPolicy) -> Option<String> {
        let why_not = |record: &Record| match self.resolve_in_release(policy, record) {
            Err(_) if self.grounds(policy, record).is_some() => None,
            Err(refusal) => Some(refusal),
            Ok(_) => self.unnamed_kubeconfig(policy, record),
        };
        policy.releases.iter().find_map(|rule| {
            let why = self.objects_of(policy, rule).iter().find_map(why_not)?;
            Some(format!("spec.resources[{}]: {why}", rule.position))
        })
    }

    /// The first entry whose release has nothing for the policy, in words.
    pub(super) fn missing_release(&self, policy: &ParsedPolicy) -> Option<String> {
        let rule = policy.releases.iter().find(|rule| self.objects_of(policy, rule).is_empty())?;
        let place = if policy.key.namespace.is_empty() { "without a namespace" } else { "in this namespace" };
        Some(format!("spec.resources[{}]: the Helm release {:?} has no objects {place}", rule.position, rule.name))
    }
}
