//! Logs, streams and proxies, against a stand-in for a kubelet or a pod.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use crate::harness::{ADMIN_TOKEN, Certificate, Client, Endpoint, Mock, Scratch, Server, Value, eventually, value};

const PODS: &str = "/api/v1/namespaces/default/pods";

/// Tells what it was asked, and refuses what names a `previous` container.
fn echo(request: http::Request<Value>) -> (u16, Value) {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap());
    let (method, uri) = (request.method().as_str(), request.uri().to_string());
    let code = if uri.contains("previous") { 400 } else { 200 };
    let (credential, from) = (header("authorization"), header("x-forwarded-for"));
    (code, value!({"asked": format!("{method} {uri}"), "credential": credential, "from": from, "body": request.body()}))
}

/// A server with the node `n`, whose kubelet has this loopback port, and the pod `web` on it.
pub fn with_kubelet(port: u16, flags: &[&str]) -> (Server, Client) {
    let server =
        Server::start_with(&[flags, &["--controllers=none", "--disable-admission-plugins=ServiceAccount"]].concat());
    place_pod(&server, port);
    let admin = server.admin();
    admin.patch("merge", &format!("{PODS}/web/status"), &value!({"status": {"podIP": "127.0.0.1"}})).ok();
    (server, admin)
}

/// Creates that node and that pod.
pub fn place_pod(server: &Endpoint, port: u16) {
    let admin = server.admin();
    let status = value!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
    });
    admin.post("/api/v1/nodes", &value!({"metadata": {"name": "n"}, "status": status})).ok();
    let spec = value!({"nodeName": "n", "containers": [{"name": "web", "image": "app"}]});
    admin.post(PODS, &value!({"metadata": {"name": "web"}, "spec": spec})).ok();
}

#[test]
fn a_log_comes_from_the_kubelet_which_sees_no_credential_of_the_caller() {
    let kubelet = Mock::start(echo);
    let (server, admin) = with_kubelet(kubelet.port, &[]);
    let log = |query: &str| admin.get(&format!("{PODS}/web/log?{query}"));
    assert_eq!(
        log("follow=1&tailLines=3&sinceTime=2020-01-01T01:00:00%2B01:00&other=1").ok(),
        value!({"asked": "GET /containerLogs/default/web/web?follow=true&sinceTime=2020-01-01T00%3A00%3A00Z&tailLines=3"})
    );
    server.kubectl("logs web").prints("/containerLogs/default/web/web");
    log("previous=true").refused(400, "/containerLogs");
    log("container=other").refused(400, "container other is not valid for pod web");
    log("tailLines=many").refused(400, "tailLines");
    log("limitBytes=0").refused(422, "limitBytes");
    server.alice().get(&format!("{PODS}/web/log")).refused(403, "pods/log");
    admin.get(&format!("{PODS}/web/log/more")).refused(404, "");
    admin.delete(&format!("{PODS}/web/log")).refused(405, "");
}

#[test]
fn a_kubelet_needs_a_certificate_from_the_given_authority() {
    let (kubelet, dir) = (Mock::start(echo), Scratch::new());
    let log = |authority: &str, query: &str| {
        let flag = format!("--kubelet-certificate-authority={}", dir.write("ca.crt", authority));
        let (_server, admin) = with_kubelet(kubelet.port, &[&flag]);
        admin.get(&format!("{PODS}/web/log{query}"))
    };
    let stranger = Certificate::authority("stranger").pem();
    log(&kubelet.ca_bundle, "").ok();
    log(&stranger, "").refused(500, "certificate");
    log(&stranger, "?insecureSkipTLSVerifyBackend=true").ok();
}

#[test]
fn a_kubelet_is_shown_the_given_certificate() {
    let (dir, authority) = (Scratch::new(), Certificate::authority("nodes"));
    // A second server stands in for the kubelet, as it can tell whom it sees.
    let kubelet = Server::start_with(&["--client-ca-file", &dir.write("ca.crt", &authority.pem())]);
    let (certificate, key) = authority.user("control-plane", "none").write(&dir, "client");
    let flags = ["--kubelet-client-certificate", &certificate, "--kubelet-client-key", &key, "--allow-loopback-proxy"];
    let (_server, admin) = with_kubelet(kubelet.port, &flags);
    admin.get(&format!("{PODS}/web/log")).refused(403, "control-plane");
    admin.get("/api/v1/nodes/n/proxy/stats").refused(403, "control-plane");
    admin.get(&format!("{PODS}/https:web:{}/proxy/stats", kubelet.port)).refused(403, "system:anonymous");
}

/// The lines up to the blank one.
fn read_head(stream: &mut impl BufRead) -> Vec<String> {
    stream.lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect()
}

#[test]
fn a_stream_is_joined_to_the_kubelet_in_both_directions_also_through_a_hub() {
    let (listener, shown) = (TcpListener::bind("127.0.0.1:0").unwrap(), Certificate::authority("nodes").server());
    let (server, admin) = with_kubelet(listener.local_addr().unwrap().port(), &[]);
    admin.get(&format!("{PODS}/web/exec?command=ls")).refused(400, "Upgrade request required");
    let config = Mock::tls(&shown);
    let hub = Server::start();
    hub.join("eu", &server, value!({}));
    let doors = [
        (&server, format!("{PODS}/web")),
        (&hub, format!("/clusters/eu{PODS}/web")),
        (&hub, format!("/fleet{PODS}/web@eu")),
    ];
    let streams = [
        ("SPDY/3.1", "exec?command=sh&command=a+b&stdin=true", "/exec/default/web/web?command=sh&command=a+b&input=1"),
        ("websocket", "attach?stdout=1&stderr=false&command=sh", "/attach/default/web/web?output=1"),
        ("SPDY/3.1", "portforward?ports=80,81", "/portForward/default/web?port=80%2C81"),
    ];
    for ((server, pod), (protocol, asked, passed_on)) in doors.iter().flat_map(|door| streams.map(|it| (door, it))) {
        let upgrade = format!("Connection: Upgrade\r\nUpgrade: {protocol}\r\n\r\n");
        let mut caller = BufReader::new(server.connect());
        let credential = format!("Authorization: Bearer {ADMIN_TOKEN}");
        write!(caller.get_mut(), "POST {pod}/{asked} HTTP/1.1\r\nHost: a\r\n{credential}\r\n{upgrade}").unwrap();

        let tls = rustls::ServerConnection::new(config.clone()).unwrap();
        let mut kubelet = BufReader::new(rustls::StreamOwned::new(tls, listener.accept().unwrap().0));
        let head = read_head(&mut kubelet);
        assert_eq!(head[0], format!("POST {passed_on} HTTP/1.1"));
        assert!(!head.concat().contains(ADMIN_TOKEN));
        write!(kubelet.get_mut(), "HTTP/1.1 101 Switching Protocols\r\n{upgrade}down").unwrap();

        assert_eq!(read_head(&mut caller)[0], "HTTP/1.1 101 Switching Protocols");
        caller.get_mut().write_all(b"up").unwrap();
        let (mut down, mut up) = ([0; 4], [0; 2]);
        caller.read_exact(&mut down).and_then(|()| kubelet.read_exact(&mut up)).unwrap();
        assert_eq!((&down, &up), (b"down", b"up"));
    }
}

#[test]
fn a_policy_can_refuse_a_connection_by_its_options() {
    let kubelet = Mock::start(echo);
    let (server, admin) = with_kubelet(kubelet.port, &[]);
    let policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic";
    let rule =
        value!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CONNECT"], "resources": ["pods/exec"]});
    let check = value!({"expression": "object.command[0] != 'sh'", "message": "no shells"});
    let spec = value!({"matchConstraints": {"resourceRules": [rule]}, "validations": [check]});
    admin.post(&format!("{policies}ies"), &value!({"metadata": {"name": "p"}, "spec": spec})).ok();
    let spec = value!({"policyName": "p", "validationActions": ["Deny"]});
    admin.post(&format!("{policies}ybindings"), &value!({"metadata": {"name": "p"}, "spec": spec})).ok();
    server.kubectl("exec web -- sh").fails("no shells");
    admin.get(&format!("{PODS}/web/exec?command=ls")).refused(400, "Upgrade request required");
}

#[test]
fn a_proxy_leads_to_a_pod_a_service_or_a_node() {
    let mock = Mock::start(echo);
    let (_server, admin) = with_kubelet(mock.port, &["--allow-loopback-proxy"]);
    let pod = format!("{PODS}/https:web:{}/proxy", mock.port);
    assert_eq!(
        admin.put(&format!("{pod}/a%20b/?c=d"), &value!([1])).ok(),
        value!({"asked": "PUT /a%20b/?c=d", "from": "127.0.0.1", "body": [1]})
    );
    assert_eq!(admin.get(&pod).header("location"), format!("{pod}/"));
    assert_eq!(admin.get("/api/v1/nodes/n/proxy/stats").ok()["asked"], "GET /stats");
    admin.get(&format!("{PODS}/ftp:web:21/proxy/")).refused(400, "invalid pod request");

    let services = "/api/v1/namespaces/default/services";
    admin.post(services, &value!({"metadata": {"name": "web"}, "spec": {"ports": [{"name": "a", "port": 443}]}})).ok();
    let service = |port: &str| admin.get(&format!("{services}/https:web:{port}/proxy/"));
    service("443").refused(503, "no endpoints available");
    service("1").refused(503, "no service port 1");
    let slice = value!({
        "metadata": {"name": "web", "labels": {"kubernetes.io/service-name": "web"}},
        "addressType": "FQDN",
        "ports": [{"name": "a", "port": mock.port}],
        "endpoints": [{"addresses": ["web.localhost"], "targetRef": {"kind": "Pod", "name": "web"}}],
    });
    admin.post("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", &slice).ok();
    assert_eq!([service("443"), service("a")].map(|reply| reply.ok().take("asked")), ["GET /", "GET /"]);
    service("other").refused(503, "no endpoints available");
    drop(mock);
    eventually("the pod is out of reach", || admin.get(&format!("{pod}/")).code == 503);
}

#[test]
fn a_proxy_does_not_lead_to_the_servers_own_machine() {
    let mock = Mock::start(echo);
    let (_server, admin) = with_kubelet(mock.port, &[]);
    admin.get(&format!("{PODS}/https:web:{}/proxy/", mock.port)).refused(400, "address not allowed");
    admin.get("/api/v1/nodes/n/proxy/").refused(400, "address not allowed");
}
