//! A working day with stock kubectl and helm.

use crate::harness::Server;

fn shop(variables: &[&str]) -> String {
    let env: Vec<String> = variables.iter().map(|name| format!("{{name: {name}, value: '1'}}")).collect();
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata: {{name: shop}}
spec:
  selector: {{matchLabels: {{app: shop}}}}
  template:
    metadata: {{labels: {{app: shop}}}}
    spec:
      containers:
      - {{name: app, image: 'example/shop:1', env: [{}]}}
",
        env.join(", ")
    )
}

#[test]
fn kubectl_creates_inspects_and_deletes() {
    let server = Server::like_reference(&[]);
    server.kubectl("version").prints("Server Version: v1.34.");
    server.kubectl("api-resources").prints("statefulsets");
    server.kubectl("explain deployment.spec.replicas").prints("integer");
    server.kubectl("create deployment web --image=example/web:1").prints("created");
    server.kubectl("create deployment web --image=example/web:1").fails("already exists");
    server.kubectl("expose deployment web --port=80").prints("exposed");
    server.kubectl("scale deployment web --replicas=3").prints("scaled");
    server.kubectl("set image deployment/web web=example/web:2").prints("updated");
    server.kubectl("get deployments -l app=web -o wide").prints("example/web:2");
    server.kubectl("describe service web").prints("app=web");
    server.kubectl("wait --for=jsonpath={.spec.replicas}=3 deployment/web").prints("condition met");
    server.kubectl("delete deployment,service web").prints("deleted");
    server.kubectl("get service web").fails("services \"web\" not found");
}

#[test]
fn kubectl_applies_on_the_client_and_on_the_server() {
    let server = Server::start();
    let variables = || server.kubectl("get deployment shop -o jsonpath={..env[*].name}").ok();
    server.kubectl_with_input("apply -f -", &shop(&["A", "B"])).prints("created");
    server.kubectl_with_input("apply -f -", &shop(&["A", "B"])).prints("unchanged");
    server.kubectl_with_input("apply -f -", &shop(&["B"])).prints("configured");
    assert_eq!(variables(), "B");
    server.kubectl_with_input("apply --server-side -f -", &shop(&["B", "C"])).prints("serverside-applied");
    assert_eq!(variables(), "B C");
    server.kubectl_with_input("apply -f -", &format!("{}  replcas: 2\n", shop(&[]))).fails("replcas");
}

#[test]
fn a_helm_release_is_installed_upgraded_and_rolled_back_across_a_kill() {
    let mut server = Server::start();
    server.helm("create chart").ok();
    server.dir.write("chart/Chart.yaml", &format!("{}kubeVersion: '>=1.34.0'\n", server.dir.read("chart/Chart.yaml")));
    server.helm("-n team install site chart --create-namespace").prints("deployed");
    server.helm("-n team upgrade site chart --set replicaCount=3").prints("REVISION: 2");
    server.restart();
    server.helm("-n team rollback site 1").ok();
    assert_eq!(server.kubectl("-n team get deployment site-chart -o jsonpath={.spec.replicas}").ok(), "1");
    server.helm("-n team uninstall site").prints("uninstalled");
    server.kubectl("-n team get deployment site-chart").fails("not found");
}
