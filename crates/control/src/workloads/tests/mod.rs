//! The workload controllers together, with the tests in the part of the kubelet.

mod daemon_set;
mod deployment;
mod remembering;
mod replica_set;
mod stateful_set;

use roadstead_api::DeleteOptions;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Release, Value, value};
use roadstead_store::{Key, Record, Snapshot};

use self::daemon_set::with_nodes;
use super::history::REVISIONS;
use super::replica_set::REPLICA_SETS;
use super::{DaemonSets, Deployments, ReplicaController, StatefulSets};
use crate::pods::{PODS, PodDigest};
use crate::runtime::bench::Bench;
use crate::{Controller, ManagedElsewhere, Write};

const CONTROLLERS: [&dyn Controller; 5] =
    [&Deployments, &ReplicaController::OF_SETS, &ReplicaController::OF_CONTROLLERS, &StatefulSets, &DaemonSets];

fn pod_spec(image: &str) -> Value {
    value!({"containers": vec![value!({"name": "app", "image": image})]})
}

fn pod_key(name: &str) -> Key {
    Key::new(PODS, "default", name)
}

/// The workload `web`, whose pods have the label `app=web` and the image `v1`.
fn workload(mut spec: Value) -> Value {
    spec.set_default("selector", value!({"matchLabels": {"app": "web"}}));
    spec.set("template.metadata.labels.app", "web");
    spec.set("template.spec.containers", pod_spec("v1").take("containers"));
    value!({"metadata": {"name": "web"}, "spec": spec})
}

struct Cluster(Bench);

impl Cluster {
    async fn new() -> Self {
        Self(Bench::new().await)
    }

    async fn at(release: Release) -> Self {
        Self(Bench::at_release(release).await)
    }

    /// Creates [`workload`], and lets the controllers act on it.
    async fn start(&self, resource: &str, spec: Value) -> Key {
        let key = self.0.given(resource, workload(spec)).await;
        self.settle().await;
        key
    }

    /// Runs the controllers until none has anything to do, and returns when the first wants to be woken.
    async fn settle(&self) -> Option<Timestamp> {
        let last_change = || {
            let resources = [PODS, REPLICA_SETS, "deployments.apps"];
            resources.map(|resource| self.0.world().snapshot.changed_at(resource))
        };
        for _ in 0..100 {
            let (before, mut wake_times) = (last_change(), Vec::new());
            for controller in CONTROLLERS {
                wake_times.extend(self.0.settle(controller).await);
            }
            if last_change() == before {
                return wake_times.into_iter().min();
            }
        }
        panic!("the controllers never come to rest");
    }

    async fn change_spec(&self, key: &Key, spec: Value) {
        self.0.change(key, value!({"spec": spec})).await;
        self.settle().await;
    }

    async fn set_image(&self, key: &Key, image: &str) {
        self.change_spec(key, value!({"template": {"spec": pod_spec(image)}})).await;
    }

    async fn set_ready(&self, pod: &Key) {
        let ready = value!({"type": "Ready", "status": "True", "lastTransitionTime": self.0.now});
        self.0.change_status(pod, value!({"phase": "Running", "conditions": vec![ready]})).await;
    }

    /// Makes the pods ready that are not, lets the controllers answer, and says whether there were any.
    async fn run_pods(&self) -> bool {
        let waiting: Vec<_> = self.0.world().all(PODS).filter(|pod| !PodDigest::of(pod).is_ready()).collect();
        for pod in &waiting {
            self.set_ready(pod.key()).await;
        }
        self.settle().await;
        !waiting.is_empty()
    }

    async fn run_to_the_end(&self) {
        while self.run_pods().await {}
    }

    async fn delete(&self, key: &Key) {
        let record = self.0.world().snapshot.get(key).unwrap();
        self.0.client.perform(Write::delete(&record, DeleteOptions::default())).await.unwrap();
        self.settle().await;
    }

    async fn wait(&mut self, seconds: i64) {
        self.0.now += SignedDuration::from_secs(seconds);
        self.settle().await;
    }

    fn all(&self, resource: &str) -> Vec<Value> {
        let world = self.0.world();
        world.all(resource).map(|record| world.read(&record)).collect()
    }

    fn names(&self, resource: &str) -> Vec<String> {
        self.all(resource).iter().map(|object| object.name().to_owned()).collect()
    }

    /// The images of the pods, in the order of their names.
    fn images(&self) -> Vec<String> {
        self.all(PODS).iter().map(|pod| pod.at("spec.containers")[0]["image"].str().to_owned()).collect()
    }

    fn count(&self, image: &str) -> usize {
        self.images().iter().filter(|it| *it == image).count()
    }

    fn counts<const N: usize>(&self, key: &Key, fields: [&str; N]) -> [i64; N] {
        let object = self.0.get(key);
        fields.map(|field| object["status"][field].int())
    }
}

#[derive(Debug)]
struct Hub;

impl ManagedElsewhere for Hub {
    fn claims(&self, _: &roadstead_api::Api, _: &Snapshot, workload: &Record) -> bool {
        workload.key().name == "web"
    }
}

#[tokio::test]
async fn a_workload_that_is_managed_elsewhere_loses_what_it_made_and_is_left_alone() {
    for (resource, made) in [
        (REPLICA_SETS, &[PODS][..]),
        ("deployments.apps", &[REPLICA_SETS]),
        ("statefulsets.apps", &[PODS, REVISIONS]),
        ("daemonsets.apps", &[PODS, REVISIONS]),
    ] {
        let mut cluster = with_nodes(&["a"]).await;
        let key = cluster.start(resource, value!({})).await;
        assert!(made.iter().all(|made| cluster.all(made).len() == 1), "{resource}");
        let before = cluster.0.get(&key);
        cluster.0.restart_beside(Hub);
        cluster.settle().await;
        assert!(made.iter().all(|made| cluster.all(made).is_empty()), "{resource}");
        assert_eq!(cluster.0.get(&key), before);
    }
}

#[tokio::test]
async fn terminating_pods_are_counted_until_they_end() {
    for (release, resource, is_counted) in [
        (Release::V1_34, "deployments.apps", false),
        (Release::V1_35, "deployments.apps", true),
        (Release::V1_35, REPLICA_SETS, true),
    ] {
        let cluster = Cluster::at(release).await;
        let key = cluster.start(resource, value!({"replicas": 3})).await;
        let check = |count: i64| {
            assert_eq!(cluster.0.get(&key).at("status.terminatingReplicas").as_int(), is_counted.then_some(count));
        };
        check(0);

        for name in cluster.names(PODS) {
            cluster.0.change(&pod_key(&name), value!({"metadata": {"finalizers": ["example.com/slow"]}})).await;
        }
        cluster.change_spec(&key, value!({"replicas": 1})).await;
        check(2);
        assert_eq!(cluster.counts(&key, ["replicas"]), [1]);

        let leaving: Vec<_> = cluster.0.world().all(PODS).filter(|pod| pod.is_deleting()).collect();
        cluster.0.change_status(leaving[0].key(), value!({"phase": "Failed"})).await;
        cluster.settle().await;
        check(1);
        cluster.0.change(leaving[1].key(), value!({"metadata": {"finalizers": null}})).await;
        cluster.settle().await;
        check(0);
    }
}

#[tokio::test]
async fn an_earlier_template_gets_its_revision_back_and_unused_ones_are_pruned() {
    for resource in ["statefulsets.apps", "daemonsets.apps"] {
        let cluster = with_nodes(&["a"]).await;
        let key = cluster.start(resource, value!({"revisionHistoryLimit": 1})).await;
        for (image, expected) in [("v2", [1, 2]), ("v1", [2, 3]), ("v3", [3, 4])] {
            cluster.set_image(&key, image).await;
            cluster.run_to_the_end().await;
            let mut numbers: Vec<_> = cluster.all(REVISIONS).iter().map(|it| it["revision"].int()).collect();
            numbers.sort_unstable();
            assert_eq!((numbers, cluster.images()), (expected.to_vec(), vec![image.to_owned()]), "{resource}");
        }
    }
}
