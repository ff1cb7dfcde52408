//! A cluster for one controller's tests: the real verbs on a store in memory, with no server, no loop and a clock that the
//! test sets.

#![allow(clippy::unwrap_used, reason = "only tests use it")]

use std::sync::Arc;

use roadstead_api::{Builder, Patch, Settings};
use roadstead_model::time::Timestamp;
use roadstead_model::{Release, User, Value, value};
use roadstead_store::{Key, Options, Store};

use super::events::Recorder;
use super::{Controller, ControllerClient, ControllerContext, World, Write, worker};
use crate::ManagedElsewhere;

/// A cluster on which a test has a controller decide, step by step.
pub struct Bench {
    pub(crate) client: ControllerClient,
    shared: Arc<ControllerContext>,
    /// The time that controllers see.
    pub now: Timestamp,
    recorder: Recorder,
}

impl Bench {
    /// A cluster with what kube-apiserver has, but for the admission plugin ServiceAccount.
    pub async fn new() -> Self {
        Self::with(|_| {}).await
    }

    /// A cluster at a release other than the newest.
    pub async fn at_release(release: Release) -> Self {
        Self::from_settings(Settings { emulated_version: Some(release), ..Settings::default() }, |_| {}).await
    }

    /// A cluster with a further feature.
    pub async fn with(install: impl FnOnce(&mut Builder)) -> Self {
        Self::from_settings(Settings::default(), install).await
    }

    async fn from_settings(settings: Settings, install: impl FnOnce(&mut Builder)) -> Self {
        let mut builder = Builder::new(Store::in_memory(Options::default()), settings);
        let mut admission = roadstead_admission::Settings::default();
        admission.disable_admission_plugins.push("ServiceAccount".into());
        roadstead_admission::install(&mut builder, &admission).unwrap();
        roadstead_builtin::install(&mut builder, Default::default(), Default::default());
        roadstead_api::crd_controller::install(&mut builder);
        install(&mut builder);

        let api = builder.build().unwrap();
        api.start().await.unwrap();
        let client = ControllerClient::administrator(&api);
        let recorder = Recorder::start(&api, [("test", crate::own_account("test"))].into());
        Self { client, shared: Arc::default(), now: api.now(), recorder }
    }

    /// What a controller sees now.
    pub fn world(&self) -> World {
        let mut world = World::now(self.client.api(), &self.shared);
        world.now = self.now;
        world
    }

    /// The world of controllers that have just started, and remember nothing.
    pub fn fresh_world(&self) -> World {
        let mut world = World::now(self.client.api(), &Arc::default());
        world.now = self.now;
        world
    }

    /// Starts the controllers again, beside something that takes workloads away from them.
    pub fn restart_beside(&mut self, elsewhere: impl ManagedElsewhere + 'static) {
        self.shared = Arc::new(ControllerContext {
            managed_elsewhere: Some(Arc::new(elsewhere)),
            ..ControllerContext::default()
        });
    }

    /// Makes the writes of a plan.
    pub async fn carry_out(&self, plan: super::Plan) {
        worker::carry_out(&self.client, &self.recorder, "test", plan).await.unwrap();
    }

    /// Creates an object, in `default` unless it says, and returns its key.
    pub async fn given(&self, resource: &str, mut object: Value) -> Key {
        let is_namespaced = self.client.api().catalog().stored_as(resource).unwrap().namespaced;
        object.set_default("metadata.namespace", is_namespaced.then_some("default"));
        let mut key = Key::new(resource, object.namespace(), "");
        key.name = self.client.perform(Write::create(resource, object)).await.unwrap().unwrap();
        key
    }

    /// Merges `changes` into an object.
    pub async fn change(&self, key: &Key, changes: Value) {
        self.client.perform(Write::patch(key.clone(), Patch::Merge, changes)).await.unwrap();
    }

    /// Merges `status` into an object's status.
    pub async fn change_status(&self, key: &Key, status: Value) {
        let write = Write::patch(key.clone(), Patch::Merge, value!({"status": status}));
        self.client.perform(write.through("status")).await.unwrap();
    }

    /// Deletes an object.
    pub async fn delete(&self, key: &Key, options: roadstead_api::DeleteOptions) {
        self.client.perform(Write::delete(&self.world().snapshot.get(key).unwrap(), options)).await.unwrap();
    }

    /// The object under a key, or null.
    pub fn get(&self, key: &Key) -> Value {
        self.world().get(key).unwrap_or_default()
    }

    /// Decides every key of the controller until that changes nothing more, and returns the earliest time at which it then
    /// asks to be woken.
    pub async fn settle(&self, controller: &dyn Controller) -> Option<Timestamp> {
        self.settle_through(&self.client, controller).await
    }

    /// [Settles](Self::settle) with no more rights than this user has.
    pub async fn settle_as(&self, user: Arc<User>, controller: &dyn Controller) -> Option<Timestamp> {
        self.settle_through(&ControllerClient::new(self.client.api(), user), controller).await
    }

    async fn settle_through(&self, client: &ControllerClient, controller: &dyn Controller) -> Option<Timestamp> {
        for _ in 0..100 {
            let (mut wake_times, mut is_quiet) = (Vec::new(), true);
            for key in controller.all_keys(&self.world()) {
                let plan = controller.decide(&self.world(), &key);
                wake_times.extend(plan.again_at);
                let resources: Vec<_> = plan.writes().map(|write| write.key.resource.clone()).collect();
                let before = self.world().snapshot.revision();
                worker::carry_out(client, &self.recorder, "test", plan).await.unwrap();
                is_quiet &= resources.iter().all(|resource| self.world().snapshot.changed_at(resource) <= before);
            }
            if is_quiet {
                return wake_times.into_iter().min();
            }
        }
        panic!("the controller never comes to rest");
    }
}
