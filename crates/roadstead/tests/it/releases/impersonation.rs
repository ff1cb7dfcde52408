//! Constrained impersonation.

use roadstead_model::json;

use crate::authorization::grant;
use crate::harness::{Client, Scratch, Server, Value, eventually_some, value};

const PODS: &str = "/api/v1/namespaces/default/pods";
const IDENTITIES: &str = "authentication.k8s.io";

fn acting_as(client: &Client, user: &str) -> Client {
    client.with_header("impersonate-user", user)
}

/// A server on which alice may list pods as bob, who may do anything.
fn with_deputy(release: &str, flags: &[&str]) -> (Server, Client) {
    let server = Server::at(release, flags);
    let identity = format!("impersonate:user-info {IDENTITIES} users bob");
    grant(&server, "deputy", &[&identity, "impersonate-on:user-info:list core pods"]);
    server.kubectl("create clusterrolebinding bob --clusterrole cluster-admin --user bob").ok();

    let deputy = acting_as(&server.alice(), "bob");
    (server, deputy)
}

#[test]
fn the_new_verbs_count_only_with_the_gate() {
    for (release, flags, code, partial_code) in [
        ("1.35", &[][..], 403, 500),
        ("1.35", &["--feature-gates=ConstrainedImpersonation=true"], 200, 400),
        ("1.36", &[], 200, 400),
    ] {
        let (server, deputy) = with_deputy(release, flags);
        assert_eq!(deputy.get(PODS).code, code, "{release} {flags:?}");
        assert_eq!(server.admin().with_header("impersonate-group", "dev").get(PODS).code, partial_code);
    }
}

#[test]
fn both_the_action_and_each_part_of_the_identity_need_a_grant() {
    let (server, deputy) = with_deputy("1.36", &[]);
    deputy.get("/api/v1/secrets").refused(403, r#"cannot impersonate-on:user-info:list resource "secrets""#);
    deputy.get(&format!("{PODS}/a")).refused(403, "cannot impersonate-on:user-info:get");
    deputy.get("/version").refused(403, r#"cannot impersonate-on:user-info:get path "/version""#);
    acting_as(&server.alice(), "carol").get(PODS).refused(403, r#"cannot impersonate:user-info resource "users""#);

    let parts = [("group", "qa"), ("uid", "7"), ("extra-example.com%2fteam", "blue")];
    let code = |(part, value): (&str, &str)| deputy.with_header(&format!("impersonate-{part}"), value).get(PODS).code;
    assert_eq!(parts.map(code), [403; 3]);

    grant(&server, "parts", &[&format!("impersonate:user-info {IDENTITIES} *")]);
    assert_eq!(parts.map(code), [200; 3]);
    assert_eq!(
        [("group", "system:masters"), ("extra-team", "blue"), ("extra-example.com%2fteam", "")].map(code),
        [403; 3]
    );
    for other_mode in ["system:node:a", "system:serviceaccount:default:default"] {
        acting_as(&server.alice(), other_mode).get(PODS).refused(403, r#"User "alice" cannot impersonate-on:"#);
    }
}

#[test]
fn nodes_and_service_accounts_have_modes_of_their_own_and_take_only_a_name() {
    let server = Server::at("1.36", &[]);
    for (mode, resource, name, user, group) in [
        ("arbitrary-node", "nodes", "a", "system:node:a", "system:nodes"),
        ("serviceaccount", "serviceaccounts", "bot", "system:serviceaccount:shop:bot", "system:serviceaccounts"),
    ] {
        let identity = format!("impersonate:{mode} {IDENTITIES} {resource} {name}");
        grant(&server, mode, &[&identity, &format!("impersonate-on:{mode}:create {IDENTITIES} selfsubjectreviews")]);

        let acting = acting_as(&server.alice(), user);
        assert_eq!(acting.whoami().unwrap()["groups"][0], group);
        let review =
            |client: Client| client.post(&format!("/apis/{IDENTITIES}/v1/selfsubjectreviews"), &value!({})).code;
        assert_eq!(review(acting.with_header("impersonate-group", group)), 403);
        assert_eq!(review(acting_as(&server.alice(), &format!("{user}x"))), 403);
    }
}

#[test]
fn an_agent_may_act_as_the_node_of_its_token_and_no_other() {
    let server = Server::at("1.36", &[]);
    let admin = server.admin();
    let identity = format!("impersonate:associated-node {IDENTITIES} nodes");
    grant(&server, "agent", &[&identity, "impersonate-on:associated-node:get core nodes"]);
    for name in ["a", "b"] {
        admin.post("/api/v1/nodes", &value!({"metadata": {"name": name}})).ok();
    }
    server.kubectl("create serviceaccount agent").ok();
    server.kubectl("create clusterrolebinding agents --clusterrole agent --serviceaccount default:agent").ok();
    let agent = |line| server.anonymous().with_token(server.kubectl(line).ok().trim());
    let read_as = |client: &Client, node: &str| {
        acting_as(client, &format!("system:node:{node}")).get(&format!("/api/v1/nodes/{node}")).code
    };

    let bound = agent("create token agent --bound-object-kind Node --bound-object-name a");
    assert_eq!([read_as(&bound, "a"), read_as(&bound, "b")], [200, 403]);
    assert_eq!([read_as(&agent("create token agent"), "a"), read_as(&server.alice(), "a")], [403; 2]);
}

#[test]
fn the_audit_log_names_the_constraint_unless_the_plain_verb_has_allowed_it() {
    let dir = Scratch::new();
    let policy = dir.write("policy", "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}");
    let (server, deputy) = with_deputy("1.36", &["--audit-policy-file", &policy, "--audit-log-path", &dir.file("log")]);
    grant(&server, "plain", &["impersonate core users bob"]);

    let constrained = value!({"impersonationConstraint": "impersonate:user-info"});
    for (path, wanted) in [(PODS, constrained), ("/api/v1/secrets", Value::Null)] {
        let reply = deputy.get(path);
        let event = eventually_some("the request is audited", || {
            let log = dir.read("log");
            let mut events = log.lines().filter_map(|line| Some(json::parse(line.as_bytes()).ok()?.value));
            events.find(|event| event["auditID"] == reply.header("audit-id") && event["stage"] == "ResponseComplete")
        });
        assert_eq!((reply.code, event.at("impersonatedUser.username").str()), (200, "bob"));
        assert_eq!(event["authenticationMetadata"], wanted);
    }
}

#[test]
fn the_constraint_holds_on_members_and_for_what_acts_later() {
    let ((hub, deputy), member) = (with_deputy("1.36", &[]), Server::start());
    member.kubectl("create clusterrolebinding bob --clusterrole cluster-admin --user bob").ok();
    hub.join("eu", &member, value!({}));
    let codes = |path: &str| ["/clusters/eu", "/fleet"].map(|mount| deputy.get(&format!("{mount}{path}")).code);
    assert_eq!(codes(PODS), [403, 403]);

    grant(&hub, "one", &["impersonate-on:user-info:list roadstead.dev clusters/proxy eu"]);
    assert_eq!(codes(PODS), [200, 403]);
    grant(&hub, "all", &["impersonate-on:user-info:list roadstead.dev clusters/proxy"]);
    assert_eq!([codes(PODS), codes("/api/v1/secrets")], [[200, 200], [403, 403]]);

    let settle = value!({"action": "Settle", "target": {"apiVersion": "v1", "kind": "Namespace", "name": "default"}});
    let operate =
        || deputy.post("/apis/roadstead.dev/v1/operations", &value!({"metadata": {"name": "a"}, "spec": &settle}));
    grant(&hub, "operations", &["impersonate-on:user-info:create roadstead.dev operations"]);
    operate().refused(403, "cannot impersonate-on:user-info:*");
    grant(&hub, "anything", &["impersonate-on:user-info:* * *"]);
    operate().ok();
}
