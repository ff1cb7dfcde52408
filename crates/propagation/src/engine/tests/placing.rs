//! Which clusters are chosen, and when that changes.

use roadstead_store::Scope;

use super::*;

const MEMBERS: [&str; 4] = ["eu", "eu2", "us", "us2"];
const MINUTE: Duration = Duration::from_secs(60);

impl TestHub {
    /// A hub with two members in each of the regions `eu` and `us`.
    async fn with_regions() -> Self {
        let hub = Self::start().await;
        hub.join("eu2").await;
        hub.join("us2").await;
        for name in MEMBERS {
            hub.patch(CLUSTERS, name, value!({"metadata": {"labels": {"region": &name[..2]}}})).await;
        }
        hub
    }

    async fn join(&self, name: &str) {
        let secret = value!({"namespace": "kube-system", "name": "none"});
        self.create(CLUSTERS, name, value!({"spec": {"kubeconfigSecret": secret}})).await;
        until(|| self.fleet.member(name).is_some_and(|member| !member.is_untried())).await;
        self.connect(name);
    }

    /// Creates the policy with these further fields, and waits until its sources run.
    async fn place(&self, mut spec: Value) {
        spec.copy_from(&policy_spec(&[]), "resources");
        self.create(PROPAGATIONS, "shop", value!({"spec": spec})).await;
        self.settle().await;
    }

    /// Lets every copy of `web` come up, until nothing more happens.
    async fn settle(&self) {
        for _ in 0..5 {
            sleep(Duration::from_secs(1)).await;
            self.holders(WEB).into_iter().for_each(|cluster| self.roll_out_on(cluster));
        }
        sleep(Duration::from_secs(1)).await;
    }

    fn holders(&self, path: &str) -> Vec<&'static str> {
        MEMBERS.into_iter().filter(|cluster| self.has_copy(cluster, path)).collect()
    }

    fn replicas(&self) -> [i64; 4] {
        MEMBERS.map(|cluster| self.member(cluster).object(WEB).at("spec.replicas").int())
    }

    fn obstacle(&self) -> String {
        self.policy().at("status.placement.blocked")[0]["reason"].str().into()
    }

    fn events(&self, reason: &str) -> Vec<String> {
        let events = self.api.snapshot().scan(&Scope::resource("events"), None).map(|it| stored::decode(&it).unwrap());
        events.filter(|event| event["reason"] == reason).map(|event| event["message"].str().into()).collect()
    }

    async fn cordon(&self, cluster: &str, is_cordoned: bool) {
        self.patch(CLUSTERS, cluster, value!({"spec": {"unschedulable": is_cordoned}})).await;
    }

    async fn drain(&self, cluster: &str) {
        self.patch(CLUSTERS, cluster, value!({"spec": {"unschedulable": true, "drain": true}})).await;
    }

    /// A hub whose policy has brought `prices` to one cluster, and fails over after a minute.
    async fn with_one_copy() -> (Self, &'static str) {
        let hub = Self::with_regions().await;
        hub.create_prices().await;
        hub.place(value!({"placement": {"count": 1}, "failover": {"afterSeconds": 60}})).await;
        let home = hub.holders(PRICES)[0];
        (hub, home)
    }
}

#[tokio::test(start_paused = true)]
async fn a_choice_is_spread_and_outlasts_joins_restarts_and_a_typo() {
    let mut hub = TestHub::with_regions().await;
    hub.create_prices().await;
    hub.place(value!({"placement": {"count": 2, "spreadBy": "region"}})).await;
    let chosen = hub.holders(PRICES);
    assert_eq!(chosen.iter().map(|name| &name[..2]).collect::<Vec<_>>(), ["eu", "us"]);
    assert_eq!(hub.reason(), "Ready");
    assert_eq!(hub.events("Placed").len(), 1);

    for name in ["a", "b", "c", "d"] {
        hub.join(name).await;
        hub.patch(CLUSTERS, name, value!({"metadata": {"labels": {"region": name}}})).await;
    }
    hub.stop_engine().await;
    hub.start_engine();
    hub.edit_policy(value!({"clusterSelector": {"matchExpressions": [{"key": "typo", "operator": "Exists"}]}})).await;
    until(|| hub.reason() == "Held").await;
    hub.edit_policy(value!({"clusterSelector": {"matchExpressions": []}})).await;
    sleep(LONG).await;
    assert!(hub.policy().at("status.placement.clusters").strs().eq(chosen.iter().copied()));
    assert_eq!(hub.holders(PRICES), chosen);
    assert_eq!(MEMBERS.map(|name| hub.member(name).writes.len()).iter().sum::<usize>(), 2);
}

#[tokio::test(start_paused = true)]
async fn many_policies_are_spread_over_the_members() {
    let hub = TestHub::with_regions().await;
    let names: Vec<_> = (0..100).map(|number| format!("app-{number}")).collect();
    for name in &names {
        let spec = value!({"resources": [{"apiVersion": "v1", "kind": "Secret"}], "placement": {"count": 1}});
        hub.create(PROPAGATIONS, name, value!({"spec": spec})).await;
    }
    sleep(MINUTE).await;
    for cluster in MEMBERS {
        let is_here = |name: &&String| hub.read(PROPAGATIONS, name).at("status.placement.clusters")[0] == cluster;
        let load = names.iter().filter(is_here).count();
        assert!((15..=35).contains(&load), "{cluster} has {load}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_changed_count_only_adds_or_takes_away_and_a_short_one_is_filled() {
    let (hub, home) = TestHub::with_one_copy().await;
    hub.edit_policy(value!({"placement": {"count": 5}})).await;
    until(|| hub.holders(PRICES).len() == 4 && hub.reason() == "Ready").await;
    assert_eq!(hub.policy().condition("Placed").unwrap()["reason"], "TooFewClusters");
    hub.join("fifth").await;
    until(|| hub.has_copy("fifth", PRICES)).await;

    hub.edit_policy(value!({"placement": {"count": 1}})).await;
    until(|| hub.holders(PRICES).len() + usize::from(hub.has_copy("fifth", PRICES)) == 1).await;
    assert!(hub.member(home).writes.iter().filter(|write| write.method == "PATCH").count() == 1);
}

#[tokio::test(start_paused = true)]
async fn a_member_that_flaps_keeps_its_copies_and_a_dead_one_loses_them_for_good() {
    let (hub, home) = TestHub::with_one_copy().await;
    for _ in 0..5 {
        hub.disconnect(home);
        sleep(Duration::from_secs(50)).await;
        assert_eq!(hub.obstacle(), "Waiting");
        hub.connect(home);
    }
    assert_eq!(hub.holders(PRICES), [home]);

    sleep(MINUTE).await;
    hub.disconnect(home);
    let took = until(|| hub.holders(PRICES).len() == 2).await;
    assert!((MINUTE..MINUTE + Duration::from_secs(1)).contains(&took), "{took:?}");
    until(|| hub.reason() == "Ready").await;
    assert_eq!(hub.policy().at("status.placement.moves")[0]["from"], home);
    assert!(hub.events("FailedOver")[0].contains(home));

    hub.connect(home);
    sleep(LONG).await;
    assert!(hub.holders(PRICES).len() == 1 && !hub.has_copy(home, PRICES));
}

#[tokio::test(start_paused = true)]
async fn nothing_fails_over_while_most_members_look_dead_or_soon_after() {
    let (mut hub, home) = TestHub::with_one_copy().await;
    let others: Vec<_> = MEMBERS.into_iter().filter(|name| *name != home).collect();
    [home, others[0], others[1]].into_iter().for_each(|name| hub.disconnect(name));
    sleep(LONG).await;
    assert_eq!((hub.obstacle().as_str(), hub.holders(PRICES)), ("HubCutOff", vec![home]));
    assert_eq!(hub.events("CannotMove").len(), 1);

    hub.connect(others[0]);
    sleep(Duration::from_secs(50)).await;
    hub.stop_engine().await;
    hub.start_engine();
    assert!(until(|| hub.holders(PRICES).len() == 2).await >= MINUTE);
    assert!(!hub.has_copy(others[1], PRICES));
}

#[tokio::test(start_paused = true)]
async fn a_paused_policy_does_not_fail_over_until_it_is_resumed() {
    let (hub, home) = TestHub::with_one_copy().await;
    hub.edit_policy(value!({"paused": true})).await;
    hub.disconnect(home);
    until(|| hub.obstacle() == "Paused").await;
    hub.edit_policy(value!({"paused": false})).await;
    until(|| hub.holders(PRICES).len() == 2).await;
}

#[tokio::test(start_paused = true)]
async fn a_claim_keeps_a_policy_where_it_is_until_that_is_told_to_move() {
    let volumes = value!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    for is_in_override in [false, true] {
        let (hub, home) = TestHub::with_one_copy().await;
        hub.create_web(1).await;
        if is_in_override {
            let patch = value!([{"op": "add", "path": "/spec/template/spec/volumes", "value": &volumes}]);
            hub.edit_policy(value!({"overrides": [{"kind": "Deployment", "patch": patch}]})).await;
        } else {
            hub.patch(DEPLOYMENTS, "web", value!({"spec": {"template": {"spec": {"volumes": &volumes}}}})).await;
        }
        hub.settle().await;
        hub.disconnect(home);
        until(|| hub.obstacle() == "HasClaim").await;
        hub.drain(home).await;
        // A typo hides the workload, and not its data.
        hub.edit_policy(value!({"resources": [{"apiVersion": "v1", "kind": "ConfigMap"}, {"apiVersion": "apps/v1", "kind": "Deploymnet"}]})).await;
        sleep(LONG).await;
        assert_eq!((hub.obstacle().as_str(), hub.holders(PRICES)), ("HasClaim", vec![home]));

        hub.edit_policy(value!({"resources": &policy_spec(&[])["resources"], "failover": {"moveClaims": true}})).await;
        until(|| hub.holders(WEB).len() == 2).await;
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_spare_the_others_run_a_dead_members_share_until_it_returns() {
    let hub = TestHub::with_regions().await;
    hub.create_prices().await;
    hub.create_web(12).await;
    hub.place(value!({"replicas": {"mode": "Divide"}, "failover": {"afterSeconds": 60}})).await;
    hub.disconnect("eu");
    until(|| hub.replicas() == [3, 4, 4, 4]).await;
    hub.settle().await;
    assert_eq!(hub.reason(), "Ready");

    let writes = hub.member("eu").writes.len();
    hub.connect("eu");
    hub.settle().await;
    assert_eq!(hub.replicas(), [3; 4]);
    assert_eq!(hub.member("eu").writes.len(), writes);
    assert!(!hub.policy().has("status.placement") && hub.events("Returned").len() == 1);

    hub.disconnect("eu");
    until(|| hub.replicas() == [3, 4, 4, 4]).await;
    hub.delete(DEPLOYMENTS, "web").await;
    sleep(MINUTE).await;
    hub.connect("eu");
    until(|| hub.holders(WEB).is_empty()).await;
}

#[tokio::test(start_paused = true)]
async fn an_unschedulable_cluster_keeps_its_policies_and_takes_no_others() {
    let hub = TestHub::with_regions().await;
    hub.create_prices().await;
    hub.cordon("eu", true).await;
    hub.place(value!({})).await;
    assert_eq!((hub.reason().as_str(), hub.holders(PRICES)), ("Ready", vec!["eu2", "us", "us2"]));

    hub.cordon("us", true).await;
    hub.set_price("4").await;
    until(|| hub.price_on("us") == "4").await;
    hub.cordon("eu", false).await;
    until(|| hub.price_on("eu") == "4").await;

    hub.delete(PROPAGATIONS, "shop").await;
    assert_eq!(hub.api.snapshot().count(&Scope::resource("roadstead:assignments"), None), 0);
}

#[tokio::test(start_paused = true)]
async fn a_drain_makes_before_it_breaks_also_on_the_way_back() {
    let hub = TestHub::with_regions().await;
    hub.create_prices().await;
    hub.create_web(2).await;
    hub.place(value!({"clusterSelector": {"matchLabels": {"region": "eu"}}, "placement": {"count": 1}})).await;
    let home = hub.holders(WEB)[0];
    let spare = if home == "eu" { "eu2" } else { "eu" };
    hub.drain(home).await;
    sleep(LONG).await;
    assert_eq!(hub.holders(WEB), ["eu", "eu2"]);

    hub.drain(spare).await;
    until(|| hub.obstacle() == "NoCluster").await;
    hub.member(home).edit(WEB, |web| web.set("status.availableReplicas", 0));
    hub.cordon(home, false).await;
    assert!(!hub.read(CLUSTERS, home).has("spec.drain"));
    sleep(LONG).await;
    assert_eq!(hub.holders(WEB), ["eu", "eu2"]);
    hub.settle().await;
    assert_eq!((hub.holders(WEB), hub.holders(PRICES)), (vec![home], vec![home]));
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_is_created_again_returns_to_its_copies() {
    let (hub, home) = TestHub::with_one_copy().await;
    hub.drain(home).await;
    until(|| !hub.has_copy(home, PRICES)).await;
    hub.cordon(home, false).await;
    let moved_to = hub.holders(PRICES);

    hub.delete(PROPAGATIONS, "shop").await;
    hub.place(value!({"placement": {"count": 1}})).await;
    assert_eq!((hub.reason().as_str(), hub.holders(PRICES)), ("Ready", moved_to));
}

#[tokio::test(start_paused = true)]
async fn a_policy_moves_while_its_rollout_waits_and_takes_the_complete_revision_along() {
    let hub = TestHub::with_regions().await;
    hub.create_prices().await;
    hub.place(value!({"placement": {"count": 1}, "failover": {"afterSeconds": 60}})).await;
    hub.edit_policy(value!({"rollout": {"stages": [{"name": "all", "approval": true}]}})).await;
    hub.reach("Complete").await;
    hub.set_price("4").await;
    hub.reach("AwaitingApproval").await;

    let first = hub.holders(PRICES)[0];
    hub.drain(first).await;
    until(|| !hub.has_copy(first, PRICES)).await;
    let second = hub.holders(PRICES)[0];
    hub.disconnect(second);
    until(|| hub.holders(PRICES).len() == 2).await;
    hub.connect(second);
    until(|| !hub.has_copy(second, PRICES)).await;
    let third = hub.holders(PRICES)[0];
    assert_eq!(hub.price_on(third), "3");

    hub.approve_stage().await;
    until(|| hub.price_on(third) == "4").await;
}
