//! A PropagationPlan: what the engine would do if some objects were applied, and nothing were paused. All is read and
//! tried as the caller, and the plan names nothing that they may not see.

mod change;
mod rehearsal;
mod revisions;
mod scope;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::discriminant;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use roadstead_api::{Api, Call, Result};
use roadstead_fleet::Fleet;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::{Status, Str, Value, json, value};
use roadstead_store::{Key, Record};

use self::change::{Asker, PlannedAction, PlannedCopy};
use self::rehearsal::Rehearsed;
use self::revisions::{KeptPolicies, Revisions};
use self::scope::{Questions, Rendering};
use crate::hub::{Fate, HubView, Orphaned, is_drastic};
use crate::kind::{CRDS, NAMESPACES, RemoteKind, holds_data};
use crate::ledger::{Entry, EntryState};
use crate::policy::ParsedPolicy;

const MAX_ANSWER_BYTES: usize = 256 << 20;
const QUESTIONS_AT_ONCE: usize = 64;

/// The note for a caller who may not see everything. It is added even if nothing was left out, since its absence would
/// be telling.
const PARTIAL: &str = "this covers only the objects, policies and clusters that you may see";

struct Preview<'a> {
    call: &'a Call,
    before: HubView,
    after: HubView,
    kept_before: Revisions,
    kept_after: Revisions,
    /// The keys of the objects that the caller has sent.
    applied: BTreeSet<Key>,
    /// By the uid of a policy, whether its deselected copies would be held.
    holds: HashMap<Str, bool>,
    notes: Vec<String>,
    has_broken_policy: bool,
    /// The uids of the policies whose rollouts have been considered for a note.
    remarked: BTreeSet<Str>,
}

pub(crate) async fn answer(api: &Api, fleet: &Fleet, call: &Call, mut spec: Value) -> Result<Value> {
    let before = HubView::at(api, api.latest().await?);
    let mut questions = Questions::new(&spec)?;
    let mut notes = Vec::new();
    let Rehearsed { snapshot, applied, deleted } = rehearsal::rehearse(&before, call, &mut spec, &mut notes).await?;
    let after = HubView::at(api, snapshot);
    for crd in deleted.iter().filter(|record| record.key().resource == CRDS) {
        notes.push(format!(
            "{}: its objects go with it, and their copies too, which this plan does not list",
            crd.key()
        ));
    }
    let written: Vec<_> = applied.iter().cloned().chain(deleted).collect();
    let keys = written.iter().map(|record| record.key().clone()).collect();
    let mut preview = Preview {
        call,
        kept_before: Revisions::of(&before),
        kept_after: Revisions::of(&after),
        before,
        after,
        applied: keys,
        holds: HashMap::new(),
        notes,
        has_broken_policy: false,
        remarked: BTreeSet::new(),
    };
    preview.add_dependencies(&written);
    applied.iter().for_each(|record| preview.remark_on(record));

    let mut policies = preview.policies(&written, spec["all"].is_true());
    policies.extend(preview.ended_rollbacks(&written));
    for key in preview.keys(&policies, spec["all"].is_true()) {
        for question in preview.questions(&key).await {
            if questions.is_chosen([&preview.before, &preview.after], &question.cluster) {
                questions.add(question)?;
            }
        }
        tokio::task::consume_budget().await;
    }
    // The other clusters of a Cluster's policies are in question only for what it does to their shares.
    let is_about_clusters = written.iter().all(|record| record.key().resource == CLUSTERS);
    let is_named =
        |it: &PlannedCopy| !is_about_clusters || preview.applied.contains(&Key::new(CLUSTERS, "", &it.cluster));
    let questions = questions.finish(is_named)?;
    if !preview.sees_everything() {
        preview.notes.push(PARTIAL.into());
    }

    let (mut clusters, mut bytes) = (BTreeMap::<Str, Vec<Value>>::new(), 0);
    let includes_manifests = spec["includeManifests"].is_true();
    let asker = Asker { hub: &preview.after, fleet, user: &call.user, includes_manifests };
    let asked: Vec<_> = questions.iter().map(|question| question.ask(&asker)).collect();
    let mut answers = stream::iter(asked).buffered(QUESTIONS_AT_ONCE);
    while let Some(answer) = answers.next().await {
        let Some((cluster, change)) = answer else { continue };
        bytes += json::to_vec(&change).len();
        if bytes > MAX_ANSWER_BYTES {
            return Err(Status::too_large(format_args!("a plan may have {MAX_ANSWER_BYTES} bytes at most")));
        }
        clusters.entry(cluster).or_default().push(change);
    }
    let clusters: Value =
        clusters.into_iter().map(|(name, changes)| value!({"name": name, "changes": changes})).collect();
    let mut status = value!({"notes": Value::from_iter(&preview.notes)});
    status.set("clusters", clusters);
    status.set("hasBrokenPolicy", preview.has_broken_policy.then_some(true));
    Ok(status)
}

impl Preview<'_> {
    /// Counts what the written workloads name, or named, as written too, if a policy takes it along.
    fn add_dependencies(&mut self, written: &[Record]) {
        for hub in [&self.before, &self.after] {
            for record in written.iter().filter_map(|record| hub.snapshot.get(record.key())) {
                let dependencies = hub.dependencies(&record);
                if !dependencies.is_empty() && hub.claims(&record).iter().any(|it| it.policy.includes_dependencies) {
                    self.applied.extend(dependencies.iter().cloned());
                }
            }
        }
    }

    /// The written policies as they were and would be, those that select a written Cluster, and those of a deleted
    /// namespace.
    fn policies(&self, applied: &[Record], all: bool) -> Vec<Arc<ParsedPolicy>> {
        let hub = &self.before;
        let versions = || applied.iter().flat_map(|new| hub.snapshot.get(new.key()).into_iter().chain([new.clone()]));
        let clusters: Vec<_> = versions().filter(|record| record.key().resource == CLUSTERS).collect();
        let is_closed = |policy: &ParsedPolicy| self.after.policy(&policy.key).is_none();
        let is_concerned =
            |it: &ParsedPolicy| is_closed(it) || clusters.iter().any(|cluster| it.selects_cluster(cluster));
        let others = hub.all_policies().filter(|it| all || is_concerned(it));
        versions().filter_map(|record| ParsedPolicy::of(&record)).chain(others).collect()
    }

    /// The policies whose rollback the change ends. All their sources go out then, and not only the written ones.
    fn ended_rollbacks(&mut self, written: &[Record]) -> Vec<Arc<ParsedPolicy>> {
        let namespaces: BTreeSet<_> = written.iter().map(|record| &record.key().namespace).collect();
        let mut ended = Vec::new();
        for namespace in namespaces {
            let (before, after) = (self.kept_before.in_namespace(namespace), self.kept_after.in_namespace(namespace));
            let gone = before.all().filter(|it| it.state.is_rolled_back && after.get(&it.policy.uid).is_none());
            ended.extend(gone.map(|it| it.policy.clone()));
        }
        ended
    }

    /// The applied objects, and those that these policies select, have copies of or keep in revisions.
    fn keys(&mut self, policies: &[Arc<ParsedPolicy>], all: bool) -> BTreeSet<Key> {
        let hub = &self.before;
        let mut keys = self.applied.clone();
        for policy in policies {
            keys.extend(hub.candidates(policy).map(|record| record.key().clone()));
            keys.extend(Entry::of_policy(&hub.snapshot, &policy.uid).map(|entry| entry.source.clone()));
            if let Some(kept) = self.kept_after.in_namespace(&policy.key.namespace).get(&policy.uid) {
                keys.extend(kept.keys().into_iter().cloned());
            }
        }
        if all {
            keys.extend(Entry::all(&hub.snapshot).map(|entry| entry.source.clone()));
        }
        keys.retain(|key| self.may_know(key));
        keys
    }

    fn may(&self, verb: &str, key: &Key) -> bool {
        self.before.allows(&self.call.user, verb, key)
    }

    fn sees_everything(&self) -> bool {
        let asked =
            roadstead_access::authz::Attributes { verb: "list", group: "*", resource: "*", ..Default::default() };
        self.before.api.allows(&self.call.user, &asked)
    }

    /// Whether the caller may be shown an object. To learn its name from the plan takes `list` besides `get`.
    fn may_know(&self, key: &Key) -> bool {
        let is_named = |policy: Arc<ParsedPolicy>| {
            policy.rules.iter().any(|it| it.name == key.name) && self.may("get", &policy.key)
        };
        let knows_name = || {
            self.applied.contains(key)
                || self.may("list", &Key::new(&key.resource, &key.namespace, ""))
                || self.after.policies(&key.namespace).any(is_named)
        };
        match self.before.catalog.stored_as(&key.resource) {
            Some(_) => self.may("get", key) && knows_name(),
            // The objects of a deleted CRD may still have copies.
            None => self.sees_everything(),
        }
    }

    /// Says why an applied object leads to less than might be expected.
    fn remark_on(&mut self, record: &Record) {
        let hub = &self.after;
        let key = record.key();
        let mut notes = Vec::new();
        match ParsedPolicy::of(record) {
            Some(policy) => self.has_broken_policy |= self.remark_on_policy(&policy, &mut notes),
            None if key.resource == CLUSTERS => {
                for (policy, obstacle) in hub.staying_on(&self.call.user, record) {
                    self.has_broken_policy |= obstacle.needs_attention();
                    notes.push(format!("{policy} stays: {obstacle}"));
                }
            }
            None if key.resource == NAMESPACES => {}
            None if hub.claim(record).is_some_and(|claim| self.may("get", &claim.policy.key)) => {}
            None if self.sees_everything() => notes.push("no policy selects it".into()),
            None => notes.push("no policy selects it that you may see".into()),
        }
        self.notes.extend(notes.into_iter().map(|note| format!("{key}: {note}")));
    }

    /// Tells whether the policy could not be followed.
    fn remark_on_policy(&self, policy: &ParsedPolicy, notes: &mut Vec<String>) -> bool {
        let hub = &self.after;
        // The hub's kinds lack those that the same files define.
        let defines_kinds = self.applied.iter().any(|key| key.resource == CRDS);
        let mut is_broken = false;
        for rule in &policy.rules {
            let at = rule.position;
            match hub.resolve(policy, rule) {
                Err(why) => {
                    is_broken |= !defines_kinds || hub.catalog.of_kind(&rule.api_version, &rule.kind).is_some();
                    notes.push(format!("spec.resources[{at}]: {why}"));
                }
                Ok(_) if rule.is_void() => {
                    notes.push(format!("spec.resources[{at}]: roles and bindings are selected only by name"));
                }
                Ok(_) => {}
            }
        }
        if policy.author.name == self.call.user.name {
            notes.extend(hub.missing_source(policy));
            let withheld = hub.withheld_from_release(policy).or_else(|| hub.withheld_dependency(policy));
            is_broken |= withheld.is_some();
            notes.extend(withheld);
        }
        if !hub.clusters(policy).iter().any(|cluster| hub.shows(&self.call.user, &cluster.key().name)) {
            notes.push("it selects no cluster".into());
        }
        for source in hub.candidates(policy).filter(|source| self.may_know(source.key())) {
            let Some(first) = hub.claim(&source).filter(|it| !it.has_keeper(&policy.uid)).map(|it| it.policy) else {
                continue;
            };
            let rival = match self.may("get", &first.key) {
                true => format!("the policy {:?}", first.key.name),
                false => "another policy".into(),
            };
            notes.push(format!("{} follows {rival}, which selects it too and comes first", source.key()));
        }
        is_broken
    }

    /// Says why the clusters do not simply get an object as the hub has it. `selector` is the policy that it follows.
    fn remark_on_rollouts(&mut self, key: &Key, selector: Option<&Arc<ParsedPolicy>>, kept: &KeptPolicies) {
        for policy in selector.into_iter().chain(kept.with(key).iter().map(|it| &it.policy)) {
            if self.may("get", &policy.key) && self.remarked.insert(policy.uid.clone()) {
                self.notes.extend(match kept.get(&policy.uid) {
                    Some(kept) => kept.note(),
                    None => self.after.rollout_note(policy),
                });
            }
        }
        for kept in kept.with(key) {
            if self.may("get", &kept.policy.key) {
                self.notes.extend(kept.outlook(key));
            }
        }
    }

    /// What to ask the clusters that an object goes to, or went to.
    async fn questions(&mut self, key: &Key) -> Vec<PlannedCopy> {
        let hub = self.after.clone();
        let mut questions = BTreeMap::new();
        let live = Rendering::of(&hub, key).await.map(Arc::new);
        if live.as_ref().is_some_and(|it| !it.inputs.claim.keepers().any(|it| self.may("get", &it.policy.key))) {
            return Vec::new();
        }
        let kept = self.kept_after.in_namespace(&key.namespace);
        self.remark_on_rollouts(key, live.as_ref().map(|it| &it.inputs.claim.policy), &kept);
        let versions = kept.versions(&hub, key, live.as_ref()).await;

        let before = self.before.clone();
        let former_live = Rendering::of(&before, key).await.map(Arc::new);
        let former_kept = self.kept_before.in_namespace(&key.namespace);
        let former_versions = former_kept.versions(&before, key, former_live.as_ref()).await;

        let (source, former_source) = (hub.evaluate(key), before.evaluate(key));
        for entry in Entry::of_source(&hub.snapshot, key).filter(|entry| entry.is_copy()) {
            let fate = source.fate(&entry);
            let is_touched = discriminant(&fate) != discriminant(&former_source.fate(&entry));
            let stays = match fate {
                Fate::Ordered(_) => kept.hold_back(&hub, &entry, true),
                Fate::Dropped(_) => kept.hold_back(&hub, &entry, false),
                // A new revision would end the rollback that withdraws it.
                Fate::Withdrawn(_) => kept.get(&entry.policy_uid).is_none() && versions.contains_key(&entry.cluster),
                _ => false,
            };
            if !stays && let Some(planned) = self.plan_for(&entry, fate) {
                let kind = Arc::new(entry.resource());
                let cluster = entry.cluster.clone();
                questions.insert(cluster.clone(), PlannedCopy { key: key.clone(), kind, cluster, planned, is_touched });
            }
        }
        let mut replaced = Vec::new();
        for (cluster, version) in versions {
            let Rendering { source, inputs, rendered } = &*version.rendering;
            let keeper = &inputs.claim_on(&cluster).policy;
            if !self.may("get", &keeper.key) {
                continue;
            }
            let is_taken_over = key.resource == CRDS || (version.is_of_revision && holds_data(&key.resource));
            let former = questions.remove(&cluster);
            let former = former.filter(|it| matches!(it.planned, PlannedAction::Remove(_)) && !is_taken_over);
            let planned = match rendered.as_ref().map_err(String::clone).and_then(|it| it.copies[&cluster].clone()) {
                Ok(desired) if former.is_some() => PlannedAction::Succeed(desired),
                Ok(desired) => PlannedAction::Write {
                    desired,
                    source_uid: source.uid().into(),
                    adopts: keeper.adopts,
                    spares_newer: version.is_behind,
                },
                Err(why) => PlannedAction::Fail(why),
            };
            let is_touched =
                !former_versions.get(&cluster).is_some_and(|it| it.rendering.agrees_with(&version.rendering, &cluster));
            replaced.extend(former);
            let kind = match rendered {
                Ok(rendered) => rendered.kind.clone(),
                Err(_) => Arc::new(RemoteKind::of(&inputs.claim.resource)),
            };
            questions.insert(cluster.clone(), PlannedCopy { key: key.clone(), kind, cluster, planned, is_touched });
        }
        replaced
            .into_iter()
            .chain(questions.into_values())
            .filter(|question| hub.shows(&self.call.user, &question.cluster))
            .collect()
    }

    /// What would become of a copy that is not simply written. One that is an orphan already is no news.
    fn plan_for(&mut self, entry: &Entry, fate: Fate) -> Option<PlannedAction> {
        let leave = |action, why: String| Some(PlannedAction::Leave(entry.uid.clone(), action, why));
        match fate {
            Fate::Withdrawn(policy) if !self.may("get", &policy.key) => None,
            Fate::Ordered(_) | Fate::Withdrawn(_) => Some(PlannedAction::Remove(entry.uid.clone())),
            Fate::Dropped(dropped) if !self.may("get", &dropped.policy.key) => None,
            Fate::Dropped(_) if entry.outlasts_selection() => leave("Orphan", Orphaned::Left.to_string()),
            Fate::Dropped(it)
                if entry.state == EntryState::Current && !it.is_relabelled && self.is_held(&it.policy) =>
            {
                leave("Hold", format!("it would be deleted after `{}`", it.policy.command("approve")))
            }
            Fate::Dropped(_) => Some(PlannedAction::Remove(entry.uid.clone())),
            Fate::Orphan(why) if !matches!(self.before.fate(entry), Fate::Orphan(_)) => {
                leave("Orphan", why.to_string())
            }
            Fate::Wanted | Fate::Undecided | Fate::Orphan(_) => None,
        }
    }

    fn is_held(&mut self, policy: &ParsedPolicy) -> bool {
        *self.holds.entry(policy.uid.clone()).or_insert_with(|| {
            let remaining = self.after.copies_wanted(policy);
            let departures = self.after.departures(&policy.uid, remaining, |_| false);
            is_drastic(departures.deselected.len() + departures.kept.len(), remaining)
                || self.after.looks_like_typo(policy, &departures.deselected)
        })
    }
}
