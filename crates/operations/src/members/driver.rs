//! The task that runs one operation in members, on the leader. It gives each cluster its turn, stores the status, and
//! ends the operation. All that it knows is in that status, so the next leader's task goes on from there.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use roadstead_api::{Api, Call, Result, Target};
use roadstead_control::{Plan, Task, World, WriteVerb, own_account};
use roadstead_fleet::{Fleet, Member};
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, Value};
use roadstead_store::{Scope, Snapshot, stored};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::NO_FLEET;
use super::report::{FAILED, PENDING, RUNNING, Report, Stop};
use super::timeline::Timeline;
use super::turn::Turn;
use crate::CONTROLLER;
use crate::controller::{self, Halt};
use crate::kind::{CREATOR, OPERATIONS, OperationAction, PHASE, max_concurrent};

/// How often a cluster that is paused or unreachable is considered again, and a write of the status is tried again.
pub(super) const RETRY: Duration = Duration::from_secs(1);

/// How long after the deadline the turns have for their last look.
const LAST_LOOK: Duration = Duration::from_secs(5);

/// The pause between two writes of the status, for each cluster that it has. It keeps their cost a fixed share of a core.
const REST_PER_CLUSTER: Duration = Duration::from_micros(500);

/// In how many clusters all the operations of one user take steps at a time. Each turn holds watches on its member.
const TURNS_PER_USER: usize = 500;

/// The tasks of one term.
#[derive(Default)]
pub(crate) struct Drivers {
    /// The uids of the operations that have a task.
    driven: Arc<Mutex<HashSet<Str>>>,
    /// The permits for turns, by the names of the users who have such operations.
    permits: Mutex<HashMap<Str, Weak<Semaphore>>>,
}

impl Drivers {
    fn permits_of(&self, user: &str) -> Arc<Semaphore> {
        let mut all = self.permits.lock();
        all.retain(|_, permits| permits.strong_count() > 0);
        let permits = all.get(user).and_then(Weak::upgrade).unwrap_or_else(|| Semaphore::new(TURNS_PER_USER).into());
        all.insert(user.into(), Arc::downgrade(&permits));
        permits
    }

    /// The controller's plan for a running operation in members: to start its task, unless that runs.
    pub fn plan(&self, world: &World, operation: &Value) -> Plan {
        let mut plan = Plan::default();
        let (api, uid) = (world.api().clone(), Str::from(operation.uid()));
        let Some(action) = OperationAction::of(operation).filter(|_| !self.driven.lock().contains(&uid)) else {
            return plan;
        };
        let Some(fleet) = Fleet::of(&api) else {
            // A server that stops has dropped its fleet.
            if api.is_current() {
                let mut ended = operation.clone();
                controller::end(&mut ended, FAILED, "NoFleet", NO_FLEET, world.now);
                plan.set_status(OPERATIONS, operation, ended);
            }
            return plan;
        };

        let permits = self.permits_of(operation.at(CREATOR).str());
        let (driven, mut operation) = (self.driven.clone(), operation.clone());
        plan.finish_with(Task::new(async move {
            let report = Report::new(operation.take("status.clusters").items().to_vec());
            let deadline = controller::deadline_of(&operation);
            let timeline = Timeline::of(&api.store().snapshot(), &operation);
            let driver = Driver { api: api.clone(), fleet, action, deadline, timeline, operation, report, permits };
            driven.lock().insert(uid.clone());
            api.spawn(async move {
                driver.run().await;
                driven.lock().remove(&uid);
            });
            Ok(())
        }));
        plan
    }
}

/// Whether an operation can take a step in a cluster now.
pub(super) enum Access {
    Open(Arc<Member>),
    /// Not now, for this reason.
    Held(String),
    /// Never again: the Cluster has been deleted, or the hub has gone back in time.
    Closed(Halt),
}

impl Access {
    /// For a step of this action. A pause holds back all but Settle.
    pub fn to(api: &Api, fleet: &Fleet, name: &str, uid: &str, action: OperationAction) -> Self {
        let hub = api.store().snapshot();
        let Some(cluster) = hub.find(CLUSTERS, "", name).filter(|it| it.uid() == uid && !it.is_deleting()) else {
            return Self::Closed(Halt::new("Deleted", "the cluster has left the fleet"));
        };
        let is_paused = || stored::cached(cluster).map_or(true, |cluster| cluster.at("spec.paused").is_true());
        if action != OperationAction::Settle && is_paused() {
            return Self::Held("the cluster is paused".into());
        }
        let Some(member) = fleet.member(name).filter(|member| member.uid() == uid) else {
            return Self::Held("the cluster is not among the members".into());
        };
        match member.outage() {
            Some(outage) => Self::Held(format!("the cluster is unreachable: {}", outage.message)),
            None => Self::Open(member),
        }
    }
}

pub(super) struct Driver {
    pub api: Api,
    pub fleet: Fleet,
    pub action: OperationAction,
    pub deadline: Timestamp,
    timeline: Timeline,
    /// The operation as it was when the task began, without `status.clusters`.
    pub operation: Value,
    pub report: Report,
    /// The creator's permits for turns.
    pub permits: Arc<Semaphore>,
}

impl Driver {
    async fn run(&self) {
        let stop = tokio::select! {
            biased;
            () = self.until_unwanted() => Stop::Cancelled,
            stop = self.take_turns() => stop,
            () = sleep(self.time_left() + LAST_LOOK) => Stop::TimedOut,
            never = self.keep_storing() => match never {},
        };
        self.store(|operation| self.report.conclude(operation, stop, self.api.now())).await;
    }

    pub fn time_left(&self) -> Duration {
        self.api.now().duration_until(self.deadline).try_into().unwrap_or_default()
    }

    /// Whether a cluster, by its entry in the report, is open to a step of this action.
    pub fn access(&self, entry: &Value, action: OperationAction) -> Access {
        let name = entry["name"].str();
        let access = Access::to(&self.api, &self.fleet, name, entry["uid"].str(), action);
        if self.action == OperationAction::Settle || matches!(access, Access::Closed(_)) {
            return access;
        }
        self.timeline.check(&self.api.store().snapshot(), name).map_or_else(Access::Closed, |()| access)
    }

    /// Whether the operation still runs, and has not been cancelled.
    pub fn is_wanted(&self, hub: &Snapshot) -> bool {
        self.running(hub).is_some_and(|operation| !operation.at("spec.cancel").is_true())
    }

    /// The operation as it is stored, unless it has ended or gone.
    fn running(&self, hub: &Snapshot) -> Option<Value> {
        let record = hub.find(OPERATIONS, "", self.operation.name())?;
        let is_running = record.uid() == self.operation.uid() && record.field(PHASE) == Some(RUNNING);
        stored::decode(record).ok().filter(|_| is_running)
    }

    async fn until_unwanted(&self) {
        let (store, scope) = (self.api.store(), Scope::resource(OPERATIONS).named(self.operation.name()));
        loop {
            let watch = {
                let hub = store.snapshot();
                if !self.is_wanted(&hub) {
                    return;
                }
                store.watch(scope.clone(), hub.revision())
            };
            let has_changed = match watch {
                Ok(mut watch) => watch.next().await.is_ok(),
                Err(_) => false,
            };
            if !has_changed {
                sleep(RETRY).await;
            }
        }
    }

    /// Acts in the clusters in the order of their names, a few at a time. One that is held is passed over meanwhile.
    async fn take_turns(&self) -> Stop {
        let limit = max_concurrent(&self.operation, self.report.len());
        let turn = |index| Turn::new(self, index).run();
        let mut turns: FuturesUnordered<_> = self.report.in_phase(RUNNING).into_iter().map(turn).collect();
        loop {
            let is_late = self.time_left().is_zero();
            if !is_late && !self.is_halted() {
                turns.extend(self.admit(limit.saturating_sub(turns.len())).into_iter().map(turn));
            }

            let has_pending = !self.is_halted() && !self.report.in_phase(PENDING).is_empty();
            match (turns.is_empty(), has_pending) {
                (true, false) => return Stop::Finished,
                (true, true) if is_late => return Stop::TimedOut,
                _ => {}
            }
            tokio::select! {
                Some(()) = turns.next() => {}
                () = sleep(RETRY), if has_pending && turns.len() < limit => {}
            }
        }
    }

    /// Whether a failure keeps the operation from the clusters that have not had their turn.
    fn is_halted(&self) -> bool {
        *self.operation.at("spec.onFailure") != "Continue" && !self.report.in_phase(FAILED).is_empty()
    }

    /// Marks up to so many pending clusters as running, and returns them.
    fn admit(&self, room: usize) -> Vec<usize> {
        let mut admitted = Vec::new();
        for index in self.report.in_phase(PENDING) {
            if admitted.len() >= room {
                break;
            }
            match self.access(&self.report.entry(index), self.action) {
                Access::Open(_) => {
                    self.report.edit(index, |entry| {
                        entry.set("phase", RUNNING);
                        entry.take("message");
                    });
                    admitted.push(index);
                }
                Access::Held(why) => self.report.tell(index, &why),
                Access::Closed(halt) => {
                    self.report.end(index, Err(halt));
                    if self.is_halted() {
                        break;
                    }
                }
            }
        }
        admitted
    }

    async fn keep_storing(&self) -> Infallible {
        let rest = REST_PER_CLUSTER * u32::try_from(self.report.len()).unwrap_or(u32::MAX);
        loop {
            let changes = self.report.until_changed().await;
            self.store(|operation| self.report.write_into(operation)).await;
            self.report.note_stored(changes);
            sleep(rest).await;
        }
    }

    /// Changes the status, however many tries that takes. An operation that has ended or gone is left alone.
    async fn store(&self, change: impl Fn(&mut Value)) {
        while let Err(failure) = self.try_to_store(&change).await {
            if !failure.is_conflict() {
                tracing::warn!(operation = self.operation.name(), error = ?failure.message, "cannot store its status");
                sleep(RETRY * 5).await;
            }
        }
    }

    async fn try_to_store(&self, change: &impl Fn(&mut Value)) -> Result<()> {
        let Some(mut operation) = self.running(&self.api.latest().await?) else { return Ok(()) };
        change(&mut operation);

        let whole = Target::new(self.api.builtin(OPERATIONS), "", self.operation.name());
        whole.form().stamp(&mut operation);
        let status = whole.subresource("status").expect("Operations have a status");
        let call = Call::new(own_account(CONTROLLER.name), "kube-controller-manager");
        match self.api.submit(call, &status, WriteVerb::Update(operation)).await {
            Err(failure) if !failure.is_not_found() => Err(failure),
            _ => Ok(()),
        }
    }
}
