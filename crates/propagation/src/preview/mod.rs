//! A PropagationPlan: what the engine would do if some objects were applied. All is read and tried as the caller.

mod change;
mod rehearsal;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use roadstead_api::authz::Attributes;
use roadstead_api::{Api, Call, Result, Target};
use roadstead_fleet::Fleet;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS};
use roadstead_model::{Status, Str, Value, json, value};
use roadstead_store::{Key, Options, Record, Scope, Store, Txn};

use self::change::Question;
use crate::hub::{Claim, Hub};
use crate::kind::{Kind, NAMESPACES};
use crate::ledger::Placement;
use crate::policy::Policy;
use crate::render::Recipe;

const MAX_COPIES: usize = 20_000;
const MAX_ANSWER_BYTES: usize = 64 << 20;
const QUESTIONS_AT_ONCE: usize = 64;

struct Preview<'a> {
    call: &'a Call,
    before: Hub,
    after: Hub,
    notes: Vec<String>,
}

pub(crate) async fn answer(api: &Api, fleet: &Fleet, call: &Call, mut spec: Value) -> Result<Value> {
    let (before, mut notes) = (Hub::at(api, api.latest().await?), Vec::new());
    let objects = std::mem::take(spec.take("objects").make_array());
    let applied = rehearsal::rehearse(&before, call, objects, spec["namespace"].str(), &mut notes).await?;
    let keys = concerned(&before, &applied);
    let after = Hub::at(api, overlay(&before, &keys, &applied).await?);
    let mut preview = Preview { call, before, after, notes };
    applied.iter().for_each(|record| preview.remark_on(record));

    let (mut questions, mut hidden) = (Vec::new(), 0);
    for key in &keys {
        match preview.questions(key).await {
            Some(about_key) => questions.extend(about_key),
            None => hidden += 1,
        }
        if questions.len() > MAX_COPIES {
            return Err(Status::too_large(format_args!("a plan may be about {MAX_COPIES} copies at most")));
        }
    }
    if hidden > 0 {
        preview.notes.push("some objects are left out, because you may not get them or their policy".into());
    }

    let (mut clusters, mut bytes) = (BTreeMap::<Str, Vec<Value>>::new(), 0);
    let asked: Vec<_> = questions.iter().map(|question| question.ask(&preview.after, fleet, &call.user)).collect();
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
    Ok(value!({"clusters": clusters, "notes": Value::from_iter(&preview.notes)}))
}

/// The applied objects, and those that are selected by a policy that they change or whose clusters they change.
fn concerned(hub: &Hub, applied: &[Record]) -> BTreeSet<Key> {
    let versions = || applied.iter().flat_map(|new| hub.snapshot.get(new.key()).into_iter().chain([new.clone()]));
    let clusters: Vec<_> = versions().filter(|record| record.key().resource == CLUSTERS).collect();
    let stored =
        [PROPAGATIONS, CLUSTER_PROPAGATIONS].into_iter().flat_map(|it| hub.snapshot.scan(&Scope::resource(it), None));
    let relabelled =
        stored.filter_map(|it| Policy::of(&it)).filter(|it| clusters.iter().any(|cluster| it.selects_cluster(cluster)));
    let mut keys: BTreeSet<_> = applied.iter().map(|record| record.key().clone()).collect();
    for policy in versions().filter_map(|record| Policy::of(&record)).chain(relabelled) {
        keys.extend(hub.candidates(&policy).map(|record| record.key().clone()));
    }
    keys
}

/// The hub as it would be, with all that bears on these objects.
async fn overlay(hub: &Hub, keys: &BTreeSet<Key>, applied: &[Record]) -> Result<roadstead_store::Snapshot> {
    let all = |resource| hub.snapshot.scan(&Scope::resource(resource), None);
    let context = [CLUSTERS, NAMESPACES, PROPAGATIONS, CLUSTER_PROPAGATIONS].into_iter().flat_map(all);
    let (store, mut txn) = (Store::in_memory(Options::default()), Txn::new());
    for record in context.chain(keys.iter().filter_map(|key| hub.snapshot.get(key))).chain(applied.iter().cloned()) {
        txn.put(record.key().clone(), record.payload().clone());
    }
    store.commit(txn).await.map_err(Status::internal)?;
    Ok(store.snapshot())
}

impl Preview<'_> {
    fn may_get(&self, key: &Key) -> bool {
        self.before.catalog.stored_as(&key.resource).is_some_and(|resource| {
            let target = Target::new(resource.clone(), &key.namespace, &key.name);
            self.before.api.allows(&self.call.user, &Attributes::of("get", &target))
        })
    }

    /// Says why an applied object leads to less than might be expected.
    fn remark_on(&mut self, record: &Record) {
        let (hub, key) = (&self.after, record.key());
        let mut note = |text: String| self.notes.push(format!("{key}: {text}"));
        let Some(policy) = Policy::of(record) else {
            if hub.claim(record).is_none() && ![CLUSTERS, NAMESPACES].contains(&key.resource.as_str()) {
                note("no policy selects it".into());
            }
            return;
        };
        for (at, rule) in policy.rules.iter().enumerate() {
            match hub.resolve(&policy, rule) {
                Err(why) => note(format!("spec.resources[{at}]: {why}")),
                Ok(_) if rule.is_void() => {
                    note(format!("spec.resources[{at}]: roles and bindings are selected only by name"))
                }
                Ok(_) => {}
            }
        }
        if hub.clusters(&policy).is_empty() {
            note("it selects no cluster".into());
        }
        let rival = |source: Record| {
            Some((source.key().clone(), hub.claim(&source)?.policy)).filter(|(_, it)| it.uid != policy.uid)
        };
        for (source, first) in hub.candidates(&policy).filter_map(rival) {
            note(format!("{source} follows the policy {:?}, which selects it too and comes first", first.key.name));
        }
    }

    /// What to ask the clusters that an object goes to, or went to. `None` if the caller may not know.
    async fn questions(&self, key: &Key) -> Option<Vec<Question>> {
        let claimed = |hub: &Hub| {
            let record = hub.snapshot.get(key).filter(|record| !record.is_deleting())?;
            Some((hub.claim(&record)?, record))
        };
        let (old, new) = (claimed(&self.before), claimed(&self.after));
        let is_visible = |(claim, _): &(Claim, Record)| self.may_get(key) && self.may_get(&claim.policy.key);
        if !old.iter().chain(&new).all(is_visible) {
            return None;
        }

        let mut questions = BTreeMap::new();
        if let Some((claim, _)) = &old {
            let kind = Arc::new(Kind::of(&claim.resource));
            for cluster in self.before.clusters(&claim.policy) {
                questions.insert(cluster.key().name.clone(), Question::removal(key, &kind, &cluster.key().name));
            }
        }
        if let Some((claim, record)) = new {
            let shares = Placement::find(&self.before.snapshot, key).map(|it| it.shares.clone()).unwrap_or_default();
            let recipe =
                Recipe { hub: self.after.id().into(), clusters: self.after.clusters(&claim.policy), claim, shares };
            let (intent, kind) = (recipe.follow(&record).await, Arc::new(Kind::of(&recipe.claim.resource)));
            for cluster in recipe.clusters.iter().map(|cluster| &cluster.key().name) {
                let desired = intent.as_ref().map_err(String::clone).and_then(|intent| intent.copies[cluster].clone());
                let question =
                    Question::delivery(key, &kind, cluster, record.uid(), recipe.claim.policy.adopts, desired);
                questions.insert(cluster.clone(), question);
            }
        }
        Some(questions.into_values().collect())
    }
}
