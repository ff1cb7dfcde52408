//! Queries, which must work alike in a cluster, in a virtual cluster and under `/fleet`.

mod command;
mod custom;
mod fields;
mod lists;
mod members;
mod permitted;
mod watches;

use roadstead_outbound::escape;

use crate::harness::{ADMIN_TOKEN, Client, Endpoint, Reply, Server, Value, Watch, eventually, runs_inside, value};

const MAPS: &str = "/api/v1/configmaps";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";
const BARE: [&str; 2] = ["--controllers=none", "--disable-admission-plugins=ServiceAccount"];

/// A way to read objects, and the cluster that holds them.
struct Place<'a> {
    /// The cluster that is written to.
    cluster: &'a Endpoint,
    /// The server that is read, under this prefix.
    server: &'a Endpoint,
    prefix: &'a str,
}

/// Runs a test on a cluster, and on a fleet with one member. Both are [furnished](Place::furnish).
fn everywhere(test: impl Fn(&Place<'_>)) {
    // A virtual cluster has no fleet.
    if runs_inside() {
        let server = Server::start_with(&BARE);
        let place = Place { cluster: &server, server: &server, prefix: "" };
        place.furnish();
        return test(&place);
    }

    let (hub, member) = hub_and_member(&[]);
    for (cluster, prefix) in [(&*hub, ""), (&*member, "/fleet")] {
        println!("reading under {prefix:?}");
        let place = Place { cluster, server: &hub, prefix };
        place.furnish();
        test(&place);
    }
}

/// A hub that lets alice reach its member `eu`.
fn hub_and_member(flags: &[&str]) -> (Server, Server) {
    let (hub, member) = (Server::start_with(&[&BARE, flags].concat()), Server::start_with(&BARE));
    hub.store_kubeconfig("eu", &member.standalone_kubeconfig(ADMIN_TOKEN));
    hub.add_cluster("eu", value!({}));
    hub.kubectl("create clusterrole reach --verb=get,list,watch --resource=clusters.roadstead.dev/proxy").ok();
    hub.kubectl("create clusterrolebinding reach --clusterrole=reach --user=alice").ok();
    eventually("the member is shown", || hub.admin().get(&format!("/fleet{MAPS}?requireAll=true")).code == 200);
    (hub, member)
}

impl Place<'_> {
    /// Makes the ConfigMaps `shop/a`, `shop/b`, `shop-2/c` and `bank/d`, whose ranks are 3, 1, 4 and 2.
    fn furnish(&self) {
        let admin = self.cluster.admin();
        for namespace in ["shop", "shop-2", "bank"] {
            admin.post("/api/v1/namespaces", &value!({"metadata": {"name": namespace}})).ok();
        }
        for (namespace, name, rank) in
            [("shop", "a", "3"), ("shop", "b", "1"), ("shop-2", "c", "4"), ("bank", "d", "2")]
        {
            put(&admin, namespace, name, value!({"rank": rank}));
        }
    }

    fn path(&self, parameters: &[(&str, &str)]) -> String {
        let encoded: String = parameters.iter().map(|(name, value)| format!("&{name}={}", escape(value))).collect();
        format!("{}{MAPS}?requireAll=true&labelSelector=test{encoded}", self.prefix)
    }

    #[track_caller]
    fn list(&self, parameters: &[(&str, &str)]) -> Reply {
        self.server.admin().get(&self.path(parameters))
    }

    #[track_caller]
    fn found(&self, parameters: &[(&str, &str)]) -> String {
        names(&self.list(parameters).ok())
    }

    /// The names on each page, with `between` called after each but the last.
    #[track_caller]
    fn pages(&self, client: &Client, parameters: &[(&str, &str)], mut between: impl FnMut()) -> Vec<String> {
        let (mut pages, mut token) = (Vec::new(), String::new());
        loop {
            let page = client.get(&self.path(&[parameters, &[("continue", &token)]].concat())).ok();
            pages.push(names(&page));
            token = page.at("metadata.continue").str().into();
            if token.is_empty() {
                return pages;
            }
            between();
        }
    }

    /// Watches from the version of a list with the same parameters.
    #[track_caller]
    fn watch(&self, client: &Client, parameters: &[(&str, &str)]) -> Watch {
        let list = client.get(&self.path(parameters)).ok();
        client
            .watch(&self.path(&[parameters, &[("watch", "1"), ("resourceVersion", list.resource_version())]].concat()))
    }

    #[track_caller]
    fn set_rank(&self, namespace: &str, name: &str, rank: &str) {
        put(&self.cluster.admin(), namespace, name, value!({"rank": rank}));
    }

    /// Lets a user list and watch the ConfigMaps of a namespace, through a RoleBinding with the user's name.
    fn grant(&self, user: &str, namespace: &str) {
        let rule = value!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]});
        let (admin, base) = (self.cluster.admin(), format!("{RBAC}/namespaces/{namespace}"));
        admin.post(&format!("{base}/roles"), &value!({"metadata": {"name": user}, "rules": [rule]})).ok();
        let binding = value!({
            "metadata": {"name": user},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": user},
            "subjects": [{"kind": "User", "name": user}],
        });
        admin.post(&format!("{base}/rolebindings"), &binding).ok();
    }

    fn revoke(&self, user: &str, namespace: &str) {
        self.cluster.admin().delete(&format!("{RBAC}/namespaces/{namespace}/rolebindings/{user}")).ok();
    }
}

/// Creates or changes a ConfigMap with the label `test`.
#[track_caller]
fn put(admin: &Client, namespace: &str, name: &str, data: Value) {
    let metadata = value!({"name": name, "labels": {"test": "yes"}});
    let map = value!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    admin.patch("apply", &format!("/api/v1/namespaces/{namespace}/configmaps/{name}?fieldManager=test"), &map).ok();
}

/// An object's name without its cluster.
fn bare_name(object: &Value) -> &str {
    object.name().split('@').next().unwrap()
}

fn names(list: &Value) -> String {
    list["items"].items().iter().map(bare_name).collect::<Vec<_>>().join(" ")
}

/// The types and names of a watch's next events, or the code of an error.
#[track_caller]
fn brief(watch: &mut Watch, count: usize) -> String {
    let events = watch.take(count).map(|event| match event["type"].str() {
        "ERROR" => format!("ERROR {}", event.at("object.code")),
        kind => format!("{kind} {}", bare_name(&event["object"])),
    });
    events.collect::<Vec<_>>().join(", ")
}
