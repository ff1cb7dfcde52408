//! A rollout's way through its stages. `eu` is the canary.

use roadstead_kinds::roadstead::propagation::APPROVED;
use roadstead_kinds::roadstead::propagation::rollout::{ROLLBACK, request};

use super::*;

const SOAK: Duration = Duration::from_secs(100);

/// `spec.rollout` with a stage for `eu` and one for all others, each with further fields.
pub(super) fn stages(mut canary: Value, mut prod: Value) -> Value {
    canary.set("name", "canary");
    canary.set("clusterSelector", value!({"matchLabels": {"roadstead.dev/cluster": "eu"}}));
    prod.set("name", "prod");
    value!({"stages": [canary, prod]})
}

pub(super) fn gated() -> Value {
    stages(value!({}), value!({"approval": true}))
}

impl TestHub {
    /// A hub whose members all have `prices` and `web` as revision 1, and whose policy has then been given stages.
    pub(super) async fn staged(rollout: Value) -> Self {
        let hub = Self::unstaged().await;
        hub.edit_policy(value!({"rollout": rollout})).await;
        hub.reach("Complete").await;
        hub
    }

    pub(super) async fn unstaged() -> Self {
        let hub = Self::start().await;
        hub.create_prices().await;
        hub.create_web(2).await;
        let mut spec = policy_spec(&[]);
        spec.take("clusterSelector");
        hub.create(PROPAGATIONS, "shop", value!({"spec": spec})).await;
        for cluster in ["eu", "us"] {
            hub.run_image_on(cluster, "web:1").await;
        }
        hub.reach("Complete").await;
        hub
    }

    /// Adds a member, and waits until it runs an image.
    pub(super) async fn join_with(&self, name: &str, image: &str) {
        let secret = value!({"namespace": "kube-system", "name": "none"});
        self.create(CLUSTERS, name, value!({"spec": {"kubeconfigSecret": secret}})).await;
        until(|| self.fleet.member(name).is_some_and(|member| !member.is_untried())).await;
        self.connect(name);
        self.run_image_on(name, image).await;
    }

    pub(super) fn rollout(&self) -> Value {
        let mut policy = self.policy();
        let is_current = policy.at("status.observedGeneration").int() == policy.generation();
        if is_current { policy.take("status.rollout") } else { Value::Null }
    }

    #[track_caller]
    pub(super) fn reach(&self, phase: &'static str) -> impl Future<Output = Duration> {
        until(move || self.rollout()["phase"] == phase)
    }

    pub(super) async fn annotate(&self, name: &str, text: &str) {
        let mut patch = Value::object();
        patch.set_annotation(name, text);
        self.patch(PROPAGATIONS, "shop", patch).await;
    }

    pub(super) async fn approve_stage(&self) {
        self.reach("AwaitingApproval").await;
        self.annotate(APPROVED, self.rollout()["approval"].str()).await;
    }

    pub(super) async fn roll_back(&self, to: Option<i64>) {
        until(|| self.rollout().has("id")).await;
        let rollout = self.rollout();
        self.annotate(ROLLBACK, &request(rollout["id"].str(), to.unwrap_or(rollout["previous"].int()))).await;
        until(|| self.rollout()["id"] != rollout["id"]).await;
    }

    pub(super) async fn set_image(&self, image: &str) {
        let mut containers = self.read(DEPLOYMENTS, "web").take("spec.template.spec.containers");
        containers.make_array()[0].set("image", image);
        self.patch(DEPLOYMENTS, "web", value!({"spec": {"template": {"spec": {"containers": containers}}}})).await;
    }

    pub(super) fn image_on(&self, cluster: &str) -> String {
        self.member(cluster).object(WEB).at("spec.template.spec.containers")[0]["image"].str().into()
    }

    pub(super) async fn run_image_on(&self, cluster: &str, image: &str) {
        until(|| self.image_on(cluster) == image).await;
        self.roll_out_on(cluster);
    }

    pub(super) async fn fail_image_on(&self, cluster: &str, image: &str) {
        until(|| self.image_on(cluster) == image).await;
        self.member(cluster).edit(WEB, |web| {
            let late = value!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
            web.set("status", value!({"observedGeneration": web.generation(), "conditions": [late]}));
        });
    }

    pub(super) fn prices(&self) -> [Value; 2] {
        ["eu", "us"].map(|cluster| self.price_on(cluster))
    }

    pub(super) async fn restart_engine(&mut self) {
        self.stop_engine().await;
        self.start_engine();
    }
}

#[tokio::test(start_paused = true)]
async fn no_crash_cuts_a_soak_short_or_makes_it_start_over() {
    let mut hub = TestHub::staged(stages(value!({"soakSeconds": SOAK.as_secs()}), value!({}))).await;
    hub.set_price("4").await;
    until(|| hub.price_on("eu") == "4").await;
    let mut watched = Duration::ZERO;
    while hub.price_on("us") == "3" {
        sleep(Duration::from_secs(13)).await;
        watched += Duration::from_secs(13);
        hub.stop_engine().await;
        sleep(SOAK).await;
        hub.start_engine();
        assert!(watched < 2 * SOAK);
    }
    assert!(watched >= SOAK, "{watched:?}");
}

#[tokio::test(start_paused = true)]
async fn a_soak_starts_over_when_a_cluster_stops_being_ready() {
    let hub = TestHub::staged(stages(value!({"soakSeconds": SOAK.as_secs()}), value!({}))).await;
    hub.set_image("web:2").await;
    hub.run_image_on("eu", "web:2").await;
    sleep(SOAK / 2).await;
    hub.member("eu").edit(WEB, |web| web.set("status.availableReplicas", 1));
    sleep(Duration::from_secs(1)).await;
    hub.roll_out_on("eu");
    assert!(until(|| hub.image_on("us") == "web:2").await >= SOAK);
}

#[tokio::test(start_paused = true)]
async fn the_slow_writes_of_one_command_never_pass_the_first_stage_apart() {
    let hub = TestHub::staged(stages(value!({}), value!({}))).await;
    hub.set_price("4").await;
    sleep(Duration::from_secs(4)).await;
    assert_eq!(hub.prices(), ["4", "3"]);
    hub.set_image("web:2").await;
    hub.fail_image_on("eu", "web:2").await;
    hub.reach("Halted").await;
    sleep(LONG).await;
    assert_eq!(hub.prices(), ["4", "3"]);
}

#[tokio::test(start_paused = true)]
async fn an_approval_is_good_for_one_revision() {
    let mut hub = TestHub::staged(gated()).await;
    hub.set_price("4").await;
    hub.reach("AwaitingApproval").await;
    let stale = hub.rollout().take("approval");
    hub.set_price("5").await;
    hub.annotate(APPROVED, stale.str()).await;
    hub.restart_engine().await;
    sleep(LONG).await;
    assert_eq!(hub.prices(), ["5", "3"]);

    hub.approve_stage().await;
    hub.reach("Complete").await;
    hub.set_price("6").await;
    sleep(LONG).await;
    assert_eq!(hub.prices(), ["6", "5"]);
}

#[tokio::test(start_paused = true)]
async fn a_stage_changes_only_so_many_clusters_at_a_time() {
    let mut hub = TestHub::staged(stages(value!({}), value!({"maxConcurrent": "50%"}))).await;
    let prod = ["p1", "p2", "p3", "us"];
    for name in &prod[..3] {
        hub.join_with(name, "web:1").await;
    }
    hub.set_image("web:2").await;
    hub.run_image_on("eu", "web:2").await;
    for (finished, name) in prod.iter().enumerate() {
        hub.restart_engine().await;
        sleep(LONG).await;
        assert_eq!(prod.iter().filter(|name| hub.image_on(name) == "web:2").count(), (finished + 2).min(4));
        assert_eq!(hub.rollout()["phase"], "Progressing");
        hub.roll_out_on(name);
    }
    hub.reach("Complete").await;
}

#[tokio::test(start_paused = true)]
async fn an_unreachable_member_holds_up_its_stage_unless_that_is_allowed() {
    let hub = TestHub::staged(stages(value!({}), value!({}))).await;
    hub.disconnect("us");
    hub.set_price("4").await;
    sleep(LONG).await;
    assert!(hub.rollout()["message"].str().contains("maxUnreachable"), "{}", hub.rollout());

    hub.edit_policy(value!({"rollout": {"maxUnreachable": 1}})).await;
    hub.reach("Complete").await;
    until(|| hub.reason() == "Ready").await;
    hub.connect("us");
    until(|| hub.price_on("us") == "4").await;
}

#[tokio::test(start_paused = true)]
async fn a_halt_outlasts_the_canary_and_ends_with_a_newer_revision_or_a_retry() {
    let hub = TestHub::staged(stages(value!({"maxUnreachable": 1}), value!({}))).await;
    hub.set_image("web:2").await;
    hub.fail_image_on("eu", "web:2").await;
    hub.reach("Halted").await;
    until(|| hub.read(DEPLOYMENTS, "web").condition_holds("Stalled")).await;
    hub.roll_out_on("eu");
    hub.disconnect("eu");
    sleep(LONG).await;
    hub.connect("eu");
    hub.join_with("new", "web:1").await;
    sleep(LONG).await;
    assert_eq!((hub.rollout()["phase"].str(), &*hub.image_on("us")), ("Halted", "web:1"));

    hub.roll_back(Some(2)).await;
    hub.fail_image_on("us", "web:2").await;
    hub.reach("Halted").await;
    hub.set_image("web:3").await;
    assert!(!hub.read(DEPLOYMENTS, "web").condition_holds("Stalled"));
    for cluster in ["eu", "new", "us"] {
        hub.run_image_on(cluster, "web:3").await;
    }
    hub.reach("Complete").await;
}

#[tokio::test(start_paused = true)]
async fn a_refused_write_halts_until_the_member_takes_it() {
    let hub = TestHub::staged(stages(value!({}), value!({}))).await;
    hub.member("eu").refusal = Some(403);
    hub.set_price("4").await;
    hub.reach("Halted").await;
    hub.member("eu").refusal = None;
    hub.reach("Complete").await;
    assert_eq!(hub.prices(), ["4", "4"]);
}

#[tokio::test(start_paused = true)]
async fn a_failure_in_a_later_stage_takes_every_cluster_back_if_asked_to() {
    let mut rollout = stages(value!({}), value!({}));
    rollout.set("onFailure", "Rollback");
    let hub = TestHub::staged(rollout).await;
    hub.set_image("web:2").await;
    hub.run_image_on("eu", "web:2").await;
    hub.fail_image_on("us", "web:2").await;
    hub.reach("RolledBack").await;
    hub.edit_policy(value!({"rollout": {"onFailure": "Halt"}})).await;
    sleep(LONG).await;
    assert_eq!(["eu", "us"].map(|cluster| hub.image_on(cluster)), ["web:1", "web:1"]);
    assert!(hub.rollout()["message"].str().contains("revision 2 failed in stage prod"), "{}", hub.rollout());
}

#[tokio::test(start_paused = true)]
async fn a_pause_stops_the_rollout_and_its_soak() {
    let hub = TestHub::staged(stages(value!({"soakSeconds": SOAK.as_secs()}), value!({}))).await;
    hub.set_price("4").await;
    until(|| hub.price_on("eu") == "4").await;
    hub.edit_policy(value!({"paused": true})).await;
    sleep(LONG).await;
    hub.edit_policy(value!({"paused": null})).await;
    assert!(until(|| hub.price_on("us") == "4").await >= SOAK);
}

#[tokio::test(start_paused = true)]
async fn stages_that_come_with_a_change_hold_it_and_taking_them_away_lets_it_go() {
    let hub = TestHub::unstaged().await;
    hub.set_price("4").await;
    until(|| hub.price_on("us") == "4").await;
    hub.edit_policy(value!({"rollout": gated()})).await;
    hub.set_price("5").await;
    hub.reach("AwaitingApproval").await;
    hub.member("us").delete(PRICES);
    sleep(LONG).await;
    assert_eq!(hub.prices(), ["5", "4"]);

    hub.edit_policy(value!({"rollout": null})).await;
    until(|| hub.prices() == ["5", "5"]).await;
    hub.reach("Complete").await;
}

#[tokio::test(start_paused = true)]
async fn scaling_and_overrides_go_through_the_stages() {
    let hub = TestHub::staged(gated()).await;
    let patch = value!([{"op": "add", "path": "/data/tea", "value": "9"}]);
    hub.edit_policy(value!({"overrides": [{"kind": "ConfigMap", "patch": patch}]})).await;
    hub.patch(DEPLOYMENTS, "web", value!({"spec": {"replicas": 0}})).await;
    sleep(LONG).await;
    assert_eq!(hub.prices(), ["9", "3"]);
    assert_eq!(["eu", "us"].map(|cluster| hub.member(cluster).object(WEB).at("spec.replicas").int()), [0, 2]);
}
