//! `/fleet` on several replicas, with no affinity between a client and any of them.

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_model::json;

use super::{MAPS, brief, end, grant, map, names, passage, revoke, rule, version};
use crate::harness::{Certificate, Client, Etcd, Scratch, Server, eventually, eventually_some, roadstead, run, value};

/// The name for which one replica asks another in its handshake.
const REPLICA_NAME: &str = "replica.roadstead.invalid";

/// Two replicas, of which `first` serves `/fleet`, and a member with `a@eu`.
struct Replicated {
    first: Server,
    second: Server,
    eu: Server,
    etcd: Etcd,
}

impl Replicated {
    fn start(flags: &[&str]) -> Self {
        let (etcd, eu) = (Etcd::start(1), Server::start_with(&["--controllers=none"]));
        let (first, second) = (etcd.replica(0, flags), etcd.replica(0, flags));
        eu.admin().post(MAPS, &map("a", "0")).ok();
        first.join("eu", &eu, value!({}));
        for replica in [&first, &second] {
            assert_eq!(names(&replica.admin().get(&all()).ok()), "a@eu");
        }
        Self { first, second, eu, etcd }
    }
}

fn all() -> String {
    format!("/fleet{MAPS}")
}

fn one() -> String {
    format!("/fleet{MAPS}/a@eu")
}

#[test]
fn what_one_replica_has_answered_holds_on_the_other() {
    let hub = Replicated::start(&[]);
    let admins = [hub.first.admin(), hub.second.admin()];
    let since = admins[0].get(&all()).ok().resource_version().to_owned();
    let mut watch = admins[1].watch(&format!("{}?watch=true&resourceVersion={since}", all()));
    for round in 0..6 {
        let (reader, writer) = (&admins[round % 2], &admins[1 - round % 2]);
        let mut object = reader.get(&one()).ok();
        object.set("data.rank", (round + 1).to_string());
        assert_eq!(writer.put(&one(), &object).ok(), watch.event()["object"]);
        reader.put(&one(), &object).refused(409, r#"cluster "eu""#);
    }
    hub.eu.admin().post(MAPS, &map("b", "0")).ok();
    assert_eq!(brief(&mut watch, 1), "ADDED b@eu");
    let token = admins[0].get(&format!("{}?limit=1", all())).ok().take("metadata.continue");
    assert_eq!(names(&admins[1].get(&format!("{}?continue={}", all(), token.str())).ok()), "b@eu");
}

#[test]
fn kubectl_is_guarded_and_warned_and_gets_logs_through_a_replica_that_passes_requests_on() {
    let mut hub = Replicated::start(&[]);
    hub.eu.restart_with(&["--simulated-nodes=1"]);
    hub.eu.kubectl("create deployment web --image=app").ok();
    hub.eu.kubectl("rollout status deployment web").ok();
    let kubectl = |line: &str| hub.second.kubectl(&format!("--server {}/fleet {line}", hub.second.url()));
    eventually("the member is back", || kubectl("logs deployment/web@eu").stdout.contains("This pod is simulated"));
    kubectl("scale deployments --all --replicas=0").fails("must choose its clusters");
    assert!(kubectl("get pods -l cluster.roadstead.dev/evn!=prod").stderr.contains("no cluster has the label"));
}

#[test]
fn a_grant_or_a_revocation_holds_on_every_replica_at_once() {
    let hub = Replicated::start(&[]);
    grant(&hub.eu, "maps", rule("", "configmaps", "list"));
    let (replicas, paths) = ([&hub.first, &hub.second], [all(), format!("/clusters/eu{MAPS}")]);
    for round in 0..12 {
        let (writer, alice) = (replicas[round % 2], replicas[1 - round % 2].alice());
        let (name, path) = (format!("grant-{round}"), &paths[round / 2 % 2]);
        alice.get(path).refused(403, "clusters/proxy");
        grant(writer, &name, passage(&["eu"]));
        alice.get(path).ok();
        revoke(writer, &name);
        alice.get(path).refused(403, "clusters/proxy");
    }
}

#[test]
fn the_other_replica_takes_over_with_higher_versions_and_what_was_last_seen() {
    let mut hub = Replicated::start(&[]);
    let before = hub.second.admin().get(&all()).ok();
    hub.first.kill();
    hub.eu.kill();
    let after = hub.second.admin().get(&all()).ok();
    assert_eq!(names(&after), "a@eu");
    assert!(version(&after["items"][0]) > version(&before));
    let resumed = format!("{}?watch=true&resourceVersion={}", all(), before.resource_version());
    assert_eq!(end(&mut hub.second.admin().watch(&resumed)), 410);

    hub.first.restart();
    assert_eq!(hub.first.admin().get(&all()).ok(), after);
    drop(hub.second.stop("TERM"));
    assert!(version(&hub.first.admin().get(&all()).ok()["items"][0]) > version(&after));
}

#[test]
fn a_replica_that_has_hung_does_not_go_on_with_its_old_versions() {
    let hub = Replicated::start(&[]);
    let before = hub.first.admin().get(&one()).ok();
    hub.first.process().signal("STOP");
    let after = hub.second.admin().get(&one()).ok();
    hub.first.process().signal("CONT");
    assert!(version(&after) > version(&before));
    assert_eq!(hub.first.admin().get(&one()).ok(), after);
}

#[test]
fn a_request_that_is_passed_on_is_audited_once_with_its_caller_and_whom_they_impersonate() {
    let dir = Scratch::new();
    let policy = dir.write("policy.yaml", "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}");
    let hub = Replicated::start(&["--audit-policy-file", &policy, "--audit-log-path=-"]);
    hub.second.bob().with_header("impersonate-user", "admin").get(&all()).refused(403, "cannot impersonate");
    let reply = hub.second.admin().with_header("impersonate-user", "alice").get(&all());
    let id = reply.header("audit-id").to_owned();
    reply.refused(403, r#"User "alice""#);

    let logged = |replica: &Server| {
        let log = replica.process().stdout();
        let line = log.lines().find(|line| line.contains(&id) && line.contains("ResponseComplete"))?;
        Some(json::parse(line.as_bytes()).ok()?.value)
    };
    let event = eventually_some("the request is logged", || logged(&hub.first));
    assert_eq!([event.at("user.username").str(), event.at("impersonatedUser.username").str()], ["admin", "alice"]);
    assert_eq!(logged(&hub.second), None);
}

#[test]
fn nobody_but_a_replica_can_name_a_caller() {
    let hub = Replicated::start(&[]);
    let claim = value!({"user": {"username": "root", "groups": ["system:masters"]}, "source": "127.0.0.1"});
    let forging = |client: &Client| client.with_header("roadstead-caller", &BASE64_STANDARD.encode(claim.to_string()));
    for replica in [&hub.first, &hub.second] {
        forging(&replica.bob()).get(&all()).refused(403, r#"User "bob""#);
        forging(&replica.anonymous()).get(&all()).refused(403, "system:anonymous");
    }

    let as_replica = forging(&hub.first.anonymous()).with_options(|options| {
        options.server_name = Some(REPLICA_NAME.into());
        (options.ca_bundle, options.insecure) = (None, true);
    });
    as_replica.get(&all()).refused(403, "system:anonymous");
    let look_alike = Certificate::authority("stranger").server_for(&[REPLICA_NAME]);
    for path in [&*all(), "/replica/ready", "/api/v1/secrets"] {
        assert_eq!(as_replica.with_certificate(&look_alike).get(path).code, 401, "{path}");
    }
}

#[test]
fn a_replica_that_is_restored_from_a_backup_gets_no_answers_from_the_hub_that_made_it() {
    let hub = Replicated::start(&[]);
    let (backup, elsewhere) = (hub.first.dir.file("hub.backup"), Etcd::start(1));
    hub.first.back_up(&backup, &[]).ok();
    let restore = ["restore", &backup, "--etcd-servers", &elsewhere.urls[0]];
    run(roadstead().args(restore)).ok();
    hub.first.kubectl("delete cluster eu").ok();
    eventually("the member has left", || names(&hub.first.admin().get(&all()).ok()).is_empty());
    assert_eq!(names(&elsewhere.replica(0, &[]).admin().get(&all()).ok()), "a@eu");
}

#[test]
fn without_etcd_open_watches_go_on_and_no_grant_is_taken_on_trust() {
    let mut hub = Replicated::start(&[]);
    let mut watch = hub.second.admin().watch(&format!("{}?watch=true", all()));
    assert_eq!(brief(&mut watch, 1), "ADDED a@eu");
    hub.etcd.kill(0);
    hub.eu.admin().post(MAPS, &map("b", "0")).ok();
    assert_eq!(brief(&mut watch, 1), "ADDED b@eu");
    assert_eq!(hub.second.admin().delete(&one()).code, 503);
    hub.eu.admin().get(&format!("{MAPS}/a")).ok();
}
