//! Real CustomResourceDefinitions on Roadstead and on kube-apiserver with etcd, one after the other.
//!
//! They are other projects' files, so they are read from the folders in `BENCH_DEFINITIONS`.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use roadstead_model::yaml;

use crate::harness::{Client, Reference, Running, Server, Value, eventually, value};
use crate::load::{scaled, seconds};
use crate::objects::Template;
use crate::traffic::{JSON, Pressure, press};

const FOLDERS: &str = "BENCH_DEFINITIONS";
const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const ROUTES: &str = "/apis/gateway.networking.k8s.io/v1/namespaces/default/httproutes";

struct Figures {
    /// Seconds to be ready, to serve every definition, and to create the first object.
    set_up: [f64; 3],
    routes_a_second: f64,
    resident_mib: f64,
}

pub fn run() {
    let Some(folders) = std::env::var_os(FOLDERS) else {
        return println!("Not run: set {FOLDERS} to folders with definitions, Gateway API's among them, as in PATH.");
    };
    let mut definitions = Vec::new();
    std::env::split_paths(&folders).for_each(|folder| collect(&folder, &mut definitions));
    let has_routes = definitions.iter().any(|it| it.name() == "httproutes.gateway.networking.k8s.io");
    assert!(has_routes, "no folder in {FOLDERS} has the definition of HTTPRoute");

    let many = scaled(500);
    let (ours, theirs) = (measure(Server::start, &definitions, many), measure(Reference::start, &definitions, many));
    println!("| | Roadstead | kube-apiserver | Times better |\n|---|--:|--:|--:|");
    let row =
        |name: &str, ours: f64, theirs: f64, ratio: f64| println!("| {name} | {ours:.0} | {theirs:.0} | {ratio:.1} |");
    let cost = |name: &str, ours: f64, theirs: f64| row(name, ours, theirs, theirs / ours);
    let total = |figures: &Figures| figures.set_up.iter().sum::<f64>() * 1e3;
    cost(
        &format!("Start, install {} definitions, create an object, ms", definitions.len()),
        total(&ours),
        total(&theirs),
    );
    for (step, name) in ["… start", "… install", "… first object"].into_iter().enumerate() {
        cost(name, ours.set_up[step] * 1e3, theirs.set_up[step] * 1e3);
    }
    let (a, b) = (ours.routes_a_second, theirs.routes_a_second);
    row("HTTPRoutes created a second", a, b, a / b);
    cost(&format!("Memory with {many} definitions, MiB"), ours.resident_mib, theirs.resident_mib);
}

fn collect(path: &Path, definitions: &mut Vec<Value>) {
    assert!(path.exists(), "{FOLDERS} names {path:?}, which does not exist");
    if path.is_dir() {
        let mut entries: Vec<_> = path.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        entries.sort();
        entries.iter().for_each(|entry| collect(entry, definitions));
    } else if path.extension().is_some_and(|extension| extension == "yaml") {
        let documents = yaml::parse_all(&std::fs::read(path).unwrap()).unwrap_or_else(|why| panic!("{path:?}: {why}"));
        definitions
            .extend(documents.into_iter().map(|it| it.value).filter(|it| it["kind"] == "CustomResourceDefinition"));
    }
}

fn measure<S: Running>(start: impl Fn() -> S, definitions: &[Value], many: usize) -> Figures {
    let mut trials: Vec<_> = (0..scaled(3)).map(|_| set_up(&start, definitions).1).collect();
    trials.sort_by(|a, b| a.iter().sum::<f64>().total_cmp(&b.iter().sum()));
    Figures {
        set_up: trials[trials.len() / 2],
        routes_a_second: create_routes(&set_up(&start, definitions).0),
        resident_mib: hold(&start(), definitions, many),
    }
}

/// What a test suite does before its first test.
fn set_up<S: Running>(start: impl Fn() -> S, definitions: &[Value]) -> (S, [f64; 3]) {
    let (bodies, began) = (definitions.iter().map(Value::to_string).collect::<Vec<_>>(), Instant::now());
    let server = start();
    let (started, admin) = (began.elapsed().as_secs_f64(), server.admin());
    let installed = seconds(|| {
        bodies.into_iter().for_each(|body| drop(admin.send("POST", DEFINITIONS, JSON, body).ok()));
        definitions.iter().for_each(|definition| await_discovery(&admin, definition));
    });
    let created = seconds(|| drop(admin.post(ROUTES, &route("first")).ok()));
    (server, [started, installed, created])
}

fn create_routes(server: &impl Running) -> f64 {
    // kube-apiserver holds up creates during a definition's first seconds.
    sleep(Duration::from_secs(6));
    let pressure = Pressure { concurrency: 64, http2: false, duration: Duration::from_millis(scaled(4000) as u64) };
    let template = Template::json(route);
    press(server, pressure, |index| template.post(ROUTES, index)).rate
}

/// The memory that copies of the definitions take, each in a group of its own and listed once.
fn hold(server: &impl Running, definitions: &[Value], count: usize) -> f64 {
    let admin = server.admin();
    for (index, original) in definitions.iter().cycle().take(count).enumerate() {
        let (mut copy, plural) = (original.clone(), original.at("spec.names.plural").str());
        let group = format!("copy{}.example.com", index / definitions.len());
        copy.set("metadata.name", format!("{plural}.{group}"));
        copy.set("spec.group", group);
        admin.post(DEFINITIONS, &copy).ok();
        let collection = format!("{}/{plural}", group_version(&copy));
        eventually("the copy is served", || admin.get(&collection).code == 200);
    }
    sleep(Duration::from_millis(scaled(30_000) as u64));
    server.usage().resident_mib
}

fn await_discovery(admin: &Client, definition: &Value) {
    let is_listed = |resource: &Value| resource["name"] == *definition.at("spec.names.plural");
    let path = group_version(definition);
    eventually("the definition is served", || admin.get(&path).body["resources"].items().iter().any(is_listed));
}

fn group_version(definition: &Value) -> String {
    let served = definition.at("spec.versions").items().iter().find(|version| version["served"].is_true());
    format!("/apis/{}/{}", definition.at("spec.group").str(), served.unwrap()["name"].str())
}

/// A route whose matches, filters and back ends all reach CEL rules.
fn route(name: &str) -> Value {
    let backend = |name: &str, weight: i64| value!({"name": name, "port": 8080, "weight": weight});
    let header = value!({"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": "x-tier", "value": "api"}]}});
    value!({
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "HTTPRoute",
        "metadata": {"name": name},
        "spec": {
            "parentRefs": [{"name": "public", "sectionName": "https"}],
            "hostnames": ["shop.example.com"],
            "rules": [
                {
                    "matches": [{"path": {"type": "PathPrefix", "value": "/api"}, "headers": [{"name": "x-canary", "value": "no"}]}],
                    "filters": [header],
                    "backendRefs": [backend("api", 90), backend("api-next", 10)],
                    "timeouts": {"request": "10s", "backendRequest": "2s"},
                },
                {"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "backendRefs": [backend("web", 1)]},
            ],
        },
    })
}
