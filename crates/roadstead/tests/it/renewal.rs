//! What pods are told to trust, and what a clock that was wrong leaves behind.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, DnType, IsCa};

use crate::harness::{Certificate, Client, Process, Scratch, Server, eventually, run, value};

const DEFAULT: &str = "/api/v1/namespaces/default";

#[track_caller]
fn await_published(admin: &Client, pem: &str) {
    let path = format!("{DEFAULT}/configmaps/kube-root-ca.crt");
    eventually("the right authority is published", || admin.get(&path).body["data"]["ca.crt"] == pem);
}

fn admin(server: &Server, trust: &str) -> Client {
    Client::new(&server.url(), trust).with_token(crate::harness::ADMIN_TOKEN)
}

#[test]
fn pods_are_given_the_authorities_of_a_certificate_wherever_those_are_found() {
    let (root, namesake) = (Certificate::authority("company"), Certificate::authority("company"));
    let middle = root.issue("middle", |params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained));
    let (direct, indirect) = (root.server(), middle.server());
    for (leaf, issuers, file, holder, expected) in [
        (&direct, root.pem(), "unused.crt", &root, root.pem()),
        (&direct, String::new(), "ca.crt", &root, root.pem()),
        (&direct, String::new(), "clients.crt", &root, root.pem()),
        (&direct, String::new(), "ca.crt", &namesake, direct.pem()),
        (&indirect, middle.pem(), "system.crt", &root, middle.pem() + &root.pem()),
        (&indirect, middle.pem(), "unused.crt", &root, middle.pem()),
    ] {
        let (server, dir) = (Server::stopped(), Scratch::new());
        let (certificate, key) = leaf.write(&dir, "tls");
        dir.write("tls.crt", &(leaf.pem() + &issuers));
        let [clients, system] = ["clients.crt", "system.crt"].map(|name| dir.write(name, &namesake.pem()));
        dir.write(file, &holder.pem());
        let flags = ["--tls-cert-file", &certificate, "--tls-private-key-file", &key, "--client-ca-file", &clients];
        let process = Process::spawn(server.serve(&flags).env("SSL_CERT_FILE", system));
        eventually("the server is ready", || process.stdout().ends_with('\n'));
        await_published(&admin(&server, &root.pem()), &expected);
        assert_eq!(process.stderr().contains("--root-ca-file"), expected == leaf.pem());
    }
}

#[test]
fn a_certificate_whose_authority_is_unknown_is_published_again_when_it_is_renewed() {
    let (dir, root) = (Scratch::new(), Certificate::authority("company"));
    let (certificate, key) = root.server().write(&dir, "tls");
    let server = Server::start_with(&["--tls-cert-file", &certificate, "--tls-private-key-file", &key]);
    let admin = admin(&server, &root.pem());
    await_published(&admin, &dir.read("tls.crt"));
    root.server().write(&dir, "tls");
    await_published(&admin, &dir.read("tls.crt"));
}

#[test]
fn the_root_ca_file_reaches_config_maps_and_token_secrets_whenever_it_changes() {
    let (dir, first, second) = (Scratch::new(), Certificate::authority("first"), Certificate::authority("second"));
    let file = dir.write("roots.pem", &(first.pem() + &first.key_pem()));
    let server = Server::start_with(&["--root-ca-file", &file]);
    let admin = server.admin();
    await_published(&admin, &first.pem());
    assert!(server.process().stderr().contains("does not vouch for the serving certificate"));
    admin.post(&format!("{DEFAULT}/serviceaccounts"), &value!({"metadata": {"name": "bot"}})).ok();
    let metadata = value!({"name": "token", "annotations": {"kubernetes.io/service-account.name": "bot"}});
    let secret = value!({"metadata": metadata, "type": "kubernetes.io/service-account-token"});
    admin.post(&format!("{DEFAULT}/secrets"), &secret).ok();
    let await_in_secret = |pem: &str| {
        let path = format!("{DEFAULT}/secrets/token");
        eventually("the Secret has it", || admin.get(&path).ok()["data"]["ca.crt"] == *BASE64_STANDARD.encode(pem));
    };
    await_in_secret(&first.pem());

    let both = first.pem() + &second.pem();
    dir.write("roots.pem", &both);
    await_published(&admin, &both);
    await_in_secret(&both);
    run(&mut Server::stopped().serve(&["--root-ca-file", &dir.file("missing")])).fails("cannot read the root CA file");
}

#[test]
fn a_connection_that_was_made_before_its_certificate_held_gains_its_user() {
    let (authority, mut server) = (Certificate::authority("clients"), Server::stopped());
    server.restart_with(&["--client-ca-file", &server.dir.write("clients.crt", &authority.pem())]);
    let (mut client, mut lead) = (server.anonymous(), Duration::from_secs(1));
    eventually("a certificate from the future is refused", || {
        lead *= 2;
        client = client.with_certificate(&authority.issue("early", |params| {
            params.distinguished_name.push(DnType::OrganizationName, "system:masters");
            params.not_before = (SystemTime::now() + lead).into();
        }));
        client.get(DEFAULT).code == 401
    });
    eventually("it is accepted", || client.get(DEFAULT).code == 200);
}

#[test]
fn a_cron_job_that_last_ran_in_the_far_future_runs_again() {
    let (server, crons) = (Server::start(), "/apis/batch/v1/namespaces/default/cronjobs");
    let (admin, future) = (server.admin(), "2100-01-01T00:00:00Z");
    let pod = value!({"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}});
    let spec = value!({"schedule": "* * * * *", "suspend": true, "jobTemplate": {"spec": {"template": pod}}});
    admin.post(crons, &value!({"metadata": {"name": "a"}, "spec": spec})).ok();
    admin.patch("merge", &format!("{crons}/a/status"), &value!({"status": {"lastScheduleTime": future}})).ok();
    admin.patch("merge", &format!("{crons}/a"), &value!({"spec": {"suspend": false}})).ok();
    eventually("it has run", || {
        let status = admin.get(&format!("{crons}/a")).ok().take("status");
        status["lastScheduleTime"] != future && status.has("active")
    });
}
