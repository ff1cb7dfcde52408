//! One attempt at a change set: each object staged in turn, with what controllers would add to it at once.

use std::collections::{HashMap, HashSet};

use roadstead_api::crd_controller::StagedCrds;
use roadstead_api::in_process::{WriteVerb, attributes};
use roadstead_api::{Api, CRDS, Call, Result, Target};
use roadstead_control::recount_staged_quota;
use roadstead_history::recreation::services;
use roadstead_model::{Status, Str, Value, effort, value};
use roadstead_store::{Expect, Key, Record, Scope, Snapshot, Txn, stored};

use crate::data::DataOwners;
use crate::item::{Action, Intent, Item, Staged, Write};
use crate::managers;
use crate::reference::Reference;
use crate::spec::Options;

const QUOTAS: &str = "resourcequotas";

/// How many bytes of objects a change set may write and show. A small request can change many large objects.
const MAX_STAGED_BYTES: usize = 128 << 20;

/// The work that an object takes besides what parsers and patches announce.
const STEPS_PER_OBJECT: usize = 4096;

pub(crate) struct Pass<'a> {
    pub staged: &'a Api,
    /// The state that it has begun with.
    pub committed: Snapshot,
    pub options: &'a Options,
    pub data: DataOwners,
    /// The objects so far, each with its place in the request.
    seen: HashMap<Key, String>,
    crds: StagedCrds,
    /// The namespaces in which something was deleted since their quotas were counted.
    freed: HashSet<Str>,
    bytes: usize,
}

impl<'a> Pass<'a> {
    pub fn new(staged: &'a Api, options: &'a Options) -> Self {
        let (seen, crds, freed) = Default::default();
        let data = DataOwners::in_snapshot(staged.snapshot());
        Self { staged, committed: staged.snapshot(), options, data, seen, crds, freed, bytes: 0 }
    }

    /// Stages an object, and notes in the item what has come of it. An error ends the whole attempt.
    pub async fn stage(&mut self, item: &mut Item, force: bool) -> Result<()> {
        effort::spend(STEPS_PER_OBJECT);
        tokio::task::consume_budget().await;

        let outcome = self.try_stage(item, force).await;
        self.bytes += outcome.as_ref().map_or(0, |staged| staged.bytes);
        item.outcome = Some(outcome);
        if self.bytes > MAX_STAGED_BYTES {
            let limit = MAX_STAGED_BYTES >> 20;
            return Err(Status::too_large(format_args!("a change set may write and show {limit} MiB of objects")));
        }
        Ok(())
    }

    async fn try_stage(&mut self, item: &mut Item, force: bool) -> Result<Staged> {
        let earlier = item.outcome.take().and_then(Result::ok);
        let target = item.reference.locate(&self.staged.catalog(), &self.options.namespace, item.intent.verb())?;
        item.reference = Reference::of_target(&target);
        if let Some(other) = self.seen.insert(target.key(), item.field.clone()) {
            return Err(Status::unprocessable(format_args!("it is given twice, and differs from {other}")));
        }
        self.check(item, &target).await?;
        self.prepare_for(item, &target).await?;

        // Whether a revert spares a namespace, and which owners it finds, depends on more than its writes have read.
        let is_repeatable = match &item.intent {
            Intent::Revert(reversal) => !reversal.names_owners() && !self.data.goes_with(&target.key()),
            _ => true,
        };
        let staged = match earlier {
            Some(earlier) if is_repeatable && self.staged.restage(&earlier.writes) => earlier,
            _ => {
                let (staged, writes) = self.staged.recording(self.write(item, &target, force)).await;
                Staged { writes, ..staged? }
            }
        };
        self.follow_up(item, &staged).await?;
        Ok(staged)
    }

    /// Authorizes the write before anything is said about the stored object, and then checks its preconditions. A revert
    /// is authorized once it is known to write.
    async fn check(&self, item: &mut Item, target: &Target) -> Result<()> {
        if matches!(item.intent, Intent::Revert(_)) {
            return Ok(());
        }
        item.receive(self.staged, target).await?;
        let committed = target.find(&self.committed);
        item.check_version(target, committed)?;
        match (&self.options.set, &item.intent, committed) {
            (Some(set), Intent::Apply(_), Some(record)) if !self.options.force => set.check_membership(target, record),
            _ => Ok(()),
        }
    }

    async fn write(&self, item: &mut Item, target: &Target, force: bool) -> Result<Staged> {
        let key = target.key();
        let before = self.staged.snapshot().get(&key);
        let write = match &item.intent {
            Intent::Apply(object) => {
                let mut object = object.clone();
                object.set("metadata.namespace", target.resource.namespaced.then_some(&target.namespace));
                Some(Write { hook: before.as_ref().and_then(managers::hook_for), ..Write::apply(object, force) })
            }
            Intent::Delete { uid, policy } => Some(Write::delete(uid.as_deref(), policy.as_deref())?),
            Intent::Prune => Some(Write::delete(None, None)?),
            Intent::Revert(reversal) => reversal.write(self, &item.call, target).await?,
        };

        // An object that needs no change must still be so at the commit.
        let mut unchanged = Txn::new();
        unchanged.require(key.clone(), before.as_ref().map_or(Expect::Absent, |it| Expect::At(it.revision())));
        self.staged.commit_bookkeeping(unchanged).await?;

        let Some(write) = write else {
            let change = value!({"action": "None", "target": item.reference.to_value()});
            let (target, writes) = (target.clone(), Vec::new());
            return Ok(Staged { target, action: Action::None, last_state: None, change, bytes: 0, writes });
        };
        item.receive(self.staged, target).await?;
        if let (Intent::Apply(_), Some(before)) = (&item.intent, &before)
            && let Some(handover) = managers::handover(&item.call, target, before).await?
        {
            item.write(self.staged, target, handover).await?;
        }
        match item.intent {
            Intent::Revert(_) if key.resource == "services" => self.revert_service(item, target, write).await?,
            _ => item.write(self.staged, target, write).await?,
        }
        self.describe(item, target, before, self.staged.snapshot().get(&key)).await
    }

    /// Makes a write that gives a Service its earlier addresses and node ports, as far as they are still free.
    async fn revert_service(&self, item: &mut Item, target: &Target, write: Write) -> Result<()> {
        let (mut service, patch) = match write.verb {
            WriteVerb::Create(service) => (service, None),
            WriteVerb::Patch(kind, service) => (service, Some(kind)),
            _ => return item.write(self.staged, target, write).await,
        };
        let mut has_given_up = false;
        loop {
            let verb = match patch {
                Some(kind) => WriteVerb::Patch(kind, service.clone()),
                None => WriteVerb::Create(service.clone()),
            };
            match item.write(self.staged, target, Write { verb, hook: write.hook.clone() }).await {
                Ok(()) => break,
                Err(refusal) if services::give_up_refused(&mut service, &refusal) => has_given_up = true,
                Err(refusal) => return Err(refusal),
            }
        }

        if has_given_up
            && let Intent::Revert(reversal) = &item.intent
            && let Some((earlier, written)) = reversal.earlier().zip(self.staged.snapshot().get(&target.key()))
        {
            for difference in services::differences(earlier, &stored::decode_lean(&written)?) {
                item.call.warn(format!("it {difference}"));
            }
        }
        Ok(())
    }

    async fn describe(
        &self,
        item: &Item,
        target: &Target,
        before: Option<Record>,
        after: Option<Record>,
    ) -> Result<Staged> {
        // The deletion of an object with finalizers only marks it.
        let after = after.filter(|_| item.intent.verb() != "delete");
        let action = match (&before, &after) {
            (None, _) => Action::Create,
            (_, None) => Action::Delete,
            (Some(before), Some(after)) if before.revision() == after.revision() => Action::None,
            _ => Action::Update,
        };
        let before = self.committed.get(&target.key()).or(before);
        let last_state = after.clone().or(before.clone());

        let mut change = value!({"action": format!("{action:?}"), "target": item.reference.to_value()});
        change.set("uid", last_state.as_ref().map(|record| record.uid()));
        change.set("pruned", (item.intent == Intent::Prune).then_some(true));
        change.set("withData", (action == Action::Delete && self.data.goes_with(&target.key())).then_some(true));
        let mut bytes = 0;
        if action != Action::None {
            let shown = before.iter().filter(|_| self.options.includes_objects);
            bytes = after.iter().chain(shown).map(|record| record.body().len()).sum();
            if self.options.includes_objects && bytes <= MAX_STAGED_BYTES {
                self.show(&item.call, target, before.as_ref(), after.as_ref(), &mut change).await?;
            }
        }
        Ok(Staged { target: target.clone(), action, last_state, change, bytes, writes: Vec::new() })
    }

    /// Adds the object before and after to its change, if the caller may get it.
    async fn show(
        &self,
        call: &Call,
        target: &Target,
        before: Option<&Record>,
        after: Option<&Record>,
        change: &mut Value,
    ) -> Result<()> {
        if !self.staged.authorizer().consult(&call.user, &attributes("get", target)).await.is_allowed() {
            change.set("withheld", true);
            return Ok(());
        }
        if let Some(before) = before {
            change.set("before", target.resource.read(before).await?);
        }
        if let Some(after) = after {
            // The staged version is made up. The answer has the commit's, once there is one.
            let mut object = target.resource.read(after).await?;
            match before {
                Some(before) => stored::set_revision(&mut object, before.revision()),
                None => drop(object.take("metadata.resourceVersion")),
            }
            change.set("after", object);
        }
        Ok(())
    }

    /// Stages what controllers would have done by the time of this write.
    async fn prepare_for(&mut self, item: &Item, target: &Target) -> Result<()> {
        if item.intent.verb() == "delete" {
            return Ok(());
        }
        if self.freed.remove(&target.namespace) {
            for quota in self.staged.snapshot().scan(&Scope::resource(QUOTAS).in_namespace(&target.namespace), None) {
                self.recount(quota.key(), &item.call).await;
            }
        }
        match &item.intent {
            Intent::Apply(pod) if target.resource.stored_as == "pods" => self.add_default_account(target, pod).await,
            _ => Ok(()),
        }
    }

    /// Stages what controllers would make of this write at once, where later objects depend on it.
    async fn follow_up(&mut self, item: &Item, staged: &Staged) -> Result<()> {
        let target = &staged.target;
        match (staged.action, target.resource.stored_as.as_str()) {
            (Action::Delete, _) => drop(self.freed.insert(target.namespace.clone())),
            (_, CRDS) => self.crds.establish(self.staged, &target.name).await?,
            (_, QUOTAS) => self.recount(&target.key(), &item.call).await,
            _ => {}
        }
        Ok(())
    }

    async fn recount(&self, quota: &Key, call: &Call) {
        // A policy that refuses this refuses the controller too, and the quota then stays as it is in either case.
        recount_staged_quota(self.staged, quota, call.dry_run).await.ok();
    }

    /// A new pod needs the account that a controller gives each namespace, and no controller sees a staged one.
    async fn add_default_account(&self, target: &Target, pod: &Value) -> Result<()> {
        let (snapshot, namespace) = (self.staged.snapshot(), &target.namespace);
        let is_needed = ["", "default"].contains(&pod.at("spec.serviceAccountName").str())
            && target.find(&snapshot).is_none()
            && snapshot.find("namespaces", "", namespace).is_some()
            && snapshot.find("serviceaccounts", namespace, "default").is_none();
        if !is_needed {
            return Ok(());
        }
        let (accounts, mut txn) = (Target::new(self.staged.builtin("serviceaccounts"), namespace, ""), Txn::new());
        let account = value!({"metadata": {"name": "default"}});
        self.staged.stage_unadmitted(&Call::by_server(), &accounts, &snapshot, account, &mut txn)?;
        self.staged.commit_bookkeeping(txn).await
    }
}
