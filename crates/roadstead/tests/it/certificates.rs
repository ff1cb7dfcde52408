//! Certificates that the user supplies.

use std::time::{Duration, SystemTime};

use rcgen::{BasicConstraints, DnType, ExtendedKeyUsagePurpose, IsCa};

use crate::harness::{Certificate, Client, Scratch, Server, eventually, run};

const SECRETS: &str = "/api/v1/secrets";

fn is_trusted_by(server: &Server, authority: &Certificate) -> bool {
    Client::new(&server.url(), &authority.pem()).try_send("GET", "/healthz", "", "").is_ok()
}

fn trusting(authority: &Certificate) -> Server {
    let mut server = Server::stopped();
    server.restart_with(&["--client-ca-file", &server.dir.write("clients.crt", &authority.pem())]);
    server
}

#[test]
fn a_given_serving_certificate_is_shown_and_reloaded() {
    let (dir, first, second) = (Scratch::new(), Certificate::authority("first"), Certificate::authority("second"));
    let (certificate, key) = first.server().write(&dir, "tls");
    let server = Server::start_with(&["--tls-cert-file", &certificate, "--tls-private-key-file", &key]);
    assert!(is_trusted_by(&server, &first) && !is_trusted_by(&server, &second));

    let next = second.server();
    dir.write("tls.crt", &next.pem());
    eventually("half a change is noticed", || {
        assert!(is_trusted_by(&server, &first));
        server.process().stderr().contains("the present certificates stay in use")
    });
    dir.write("tls.key", &next.key_pem());
    eventually("the new certificate is shown", || is_trusted_by(&server, &second));
    server.kubectl("--kubeconfig data/admin.kubeconfig get namespaces").prints("default");
}

#[test]
fn the_kubeconfig_works_with_an_rsa_certificate_for_another_name() {
    let dir = Scratch::new();
    dir.openssl(
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=DNS:*.example.com -out c -keyout k",
    );
    let as_windows_saves = |name| dir.write(name, &format!("\u{feff}{}", dir.read(name).replace('\n', "\r\n")));
    let (certificate, key) = (as_windows_saves("c"), as_windows_saves("k"));
    let server = Server::start_with(&["--tls-cert-file", &certificate, "--tls-private-key-file", &key]);
    server.kubectl("--kubeconfig data/admin.kubeconfig get namespaces").prints("default");
}

#[test]
fn a_certificate_directory_is_used_or_filled() {
    let (given, empty, authority) = (Scratch::new(), Scratch::new(), Certificate::authority("given"));
    authority.server().write(&given, "apiserver");
    let mut server = Server::start_with(&["--cert-dir", &given.file("")]);
    assert!(is_trusted_by(&server, &authority));
    server.restart_with(&["--cert-dir", &empty.file(""), "--tls-san=api.example.com"]);
    let client = Client::new(&server.url(), &empty.read("apiserver.crt"));
    client.with_options(|options| options.server_name = Some("api.example.com".into())).get("/healthz").ok();
}

#[test]
fn unusable_files_are_named_with_their_fault() {
    let (server, authority) = (Server::stopped(), Certificate::authority("ca"));
    let (certificate, key) = authority.server().write(&server.dir, "tls");
    let (_, other_key) = authority.server().write(&server.dir, "other");
    let missing = server.dir.file("missing");
    for (certificate, key, fault) in [
        (&missing, &key, "cannot read the serving certificate"),
        (&key, &key, "holds no PEM certificate"),
        (&certificate, &certificate, "holds no unencrypted PEM private key"),
        (&certificate, &other_key, "other.key\" is not usable: it does not match"),
    ] {
        run(&mut server.serve(&["--tls-cert-file", certificate, "--tls-private-key-file", key])).fails(fault);
    }
    run(&mut server.serve(&["--tls-cert-file", &certificate])).fails("--tls-private-key-file");
    run(&mut server.serve(&["--client-ca-file", &key])).fails("the client CA file");
}

#[test]
fn only_a_sound_client_certificate_names_a_user() {
    let authority = Certificate::authority("clients");
    let server = trusting(&authority);
    let secrets = |shown: &Certificate| server.anonymous().with_certificate(shown).get(SECRETS);
    secrets(&authority.user("root", "system:masters")).ok();
    secrets(&authority.user("carol", "qa")).refused(403, "User \"carol\"");

    let stranger = Certificate::authority("clients").user("root", "system:masters");
    for unsound in [
        &stranger,
        &authority.user("", "system:masters"),
        &authority.issue("ended", |params| params.not_after = rcgen::date_time_ymd(2020, 1, 1)),
        &authority.issue("server", |params| params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth]),
    ] {
        secrets(unsound).refused(401, "Unauthorized");
    }
    server.admin().with_certificate(&stranger).get(SECRETS).ok();
}

#[test]
fn only_an_authority_can_be_an_intermediate() {
    let authority = Certificate::authority("clients");
    let server = trusting(&authority);
    for (is_ca, code) in [(IsCa::Ca(BasicConstraints::Unconstrained), 200), (IsCa::ExplicitNoCa, 401)] {
        let middle = authority.issue("middle", |params| params.is_ca = is_ca);
        let client = server.anonymous().with_certificate(&middle.user("root", "system:masters"));
        let client =
            client.with_options(|options| options.identity.as_mut().unwrap().certificate.extend(middle.pem().bytes()));
        assert_eq!(client.get(SECRETS).code, code);
    }
}

#[test]
fn an_open_connection_does_not_outlast_its_certificate() {
    let authority = Certificate::authority("clients");
    let server = trusting(&authority);
    let mut lifetime = Duration::from_secs(1);
    let mut client = server.anonymous();
    eventually("a short-lived certificate is accepted", || {
        lifetime *= 2;
        let brief = authority.issue("brief", |params| {
            params.distinguished_name.push(DnType::OrganizationName, "system:masters");
            params.not_after = (SystemTime::now() + lifetime).into();
        });
        client = client.with_certificate(&brief);
        client.get(SECRETS).code == 200
    });
    eventually("it is refused", || client.get(SECRETS).code == 401);
}

#[test]
fn a_changed_client_ca_file_counts_for_new_connections() {
    let (first, second) = (Certificate::authority("first"), Certificate::authority("second"));
    let server = trusting(&first);
    let code = |issuer: &Certificate| {
        server.anonymous().with_certificate(&issuer.user("a", "system:masters")).get(SECRETS).code
    };
    server.dir.write("clients.crt", &second.pem());
    eventually("the new authority counts", || code(&second) == 200);
    assert_eq!(code(&first), 401);
}

#[test]
fn a_client_certificate_made_as_the_kubernetes_manual_says_is_accepted() {
    let authority = Certificate::authority("clients");
    let server = trusting(&authority);
    authority.write(&server.dir, "ca");
    Certificate::authority("clients").write(&server.dir, "stranger");
    server
        .dir
        .openssl("req -new -newkey rsa:2048 -nodes -subj /CN=carol/O=qa/O=system:masters -keyout u.key -out u.csr");
    let kubectl = |issuer: &str| {
        server
            .dir
            .openssl(&format!("x509 -req -in u.csr -CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial -out u.crt"));
        server.kubectl("--token=none --client-certificate u.crt --client-key u.key get --raw /api/v1/namespaces")
    };
    kubectl("ca").prints("kube-system");
    kubectl("stranger").fails("Unauthorized");
}
