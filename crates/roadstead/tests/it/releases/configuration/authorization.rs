//! `--authorization-config`, and `--authorization-mode=Webhook`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, RwLock};
use std::thread;

use crate::authorization::grant;
use crate::harness::{
    Endpoint, Mock, Reference, Scratch, Server, Value, eventually, run, standalone_kubeconfig, value,
};

const SECRETS: &str = "/api/v1/namespaces/default/secrets";
const REVIEWS: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";

/// An authorization webhook that keeps the reviews which it is sent.
struct Webhook {
    _mock: Mock,
    reviews: Arc<Mutex<Vec<Value>>>,
    kubeconfig: String,
    dir: Scratch,
}

impl Webhook {
    /// `decide` is given a review's `resourceAttributes`, and returns its status, or null for a failure.
    fn start(decide: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        let reviews = Arc::new(Mutex::new(Vec::new()));
        let kept = reviews.clone();
        let mock = Mock::start(move |request| {
            assert_eq!(request.uri().path(), "/authorize");
            assert_eq!(request.headers()["authorization"], "Bearer secret");
            let mut review = request.into_body();
            kept.lock().unwrap().push(review.clone());

            let status = decide(review.at("spec.resourceAttributes"));
            let code = if status.is_null() { 503 } else { 200 };
            review.set("status", status);
            (code, review)
        });
        let dir = Scratch::new();
        let mut kubeconfig = standalone_kubeconfig(&format!("{}/authorize", mock.url), &mock.ca_bundle, "secret");
        kubeconfig.set("current-context", "it");
        Self { _mock: mock, reviews, kubeconfig: dir.write("kubeconfig", &kubeconfig.to_string()), dir }
    }

    /// Decides by the name of the object.
    fn by_name() -> Self {
        Self::start(|asked| match asked["name"].str() {
            "allowed" => value!({"allowed": true, "reason": "yes"}),
            "denied" => value!({"allowed": false, "denied": true, "reason": "no"}),
            "both" => value!({"allowed": true, "denied": true}),
            "garbled" => value!({"denied": "true"}),
            "failing" => Value::Null,
            _ => value!({"allowed": false, "reason": "not mine"}),
        })
    }

    fn authorizer(&self, name: &str, changes: Value) -> Value {
        let mut details = value!({
            "timeout": "30s",
            "failurePolicy": "Deny",
            "subjectAccessReviewVersion": "v1",
            "matchConditionSubjectAccessReviewVersion": "v1",
            "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": &self.kubeconfig},
        });
        details.make_object().extend(changes.entries().iter());
        value!({"type": "Webhook", "name": name, "webhook": details})
    }

    fn flag(&self, authorizers: Vec<Value>) -> String {
        let config = value!({"authorizers": authorizers});
        format!("--authorization-config={}", super::write_config(&self.dir, "AuthorizationConfiguration", config))
    }

    /// A server that asks this webhook, and then RBAC.
    fn server(&self, changes: Value) -> Server {
        Server::start_with(&[&self.flag(vec![self.authorizer("guard", changes), rbac()])])
    }

    fn take_reviews(&self) -> Vec<Value> {
        std::mem::take(&mut self.reviews.lock().unwrap())
    }
}

fn rbac() -> Value {
    value!({"type": "RBAC", "name": "rbac"})
}

fn secret_code(server: &Endpoint, name: &str) -> u16 {
    server.alice().get(&format!("{SECRETS}/{name}")).code
}

#[test]
fn a_chain_asks_and_answers_as_that_of_the_reference() {
    let webhook = Webhook::by_name();
    let conditions = value!([
        {"expression": "request.user != 'bob' && request.uid != 'x' && request.extra.size() == 0"},
        {"expression": "!has(request.resourceAttributes) || request.resourceAttributes.subresource != 'status'"},
        {"expression": "request.?resourceAttributes.name.orValue('') != 'odd' || request.nonResourceAttributes.path == ''"},
    ]);
    let lenient = value!({"failurePolicy": "NoOpinion", "subjectAccessReviewVersion": "v1beta1"});
    let first = webhook.authorizer("first", value!({"matchConditions": conditions}));
    let flag = webhook.flag(vec![first, rbac(), webhook.authorizer("last", lenient)]);
    let (server, reference) = (Server::like_reference(&[&flag]), Reference::start_with(&[&flag]));

    let compare = |what: &str, ask: &dyn Fn(&Endpoint) -> Value| {
        let [ours, theirs] = [&*server, &*reference].map(|it| (ask(it), webhook.take_reviews()));
        assert_eq!(ours, theirs, "{what}");
    };
    let get = |client: crate::harness::Client, path: &str| {
        let reply = client.get(path);
        value!([i64::from(reply.code), if reply.code == 403 { reply.body["message"].str() } else { "" }])
    };
    for name in ["allowed", "denied", "both", "garbled", "failing", "other", "odd", "other/status", "allowed"] {
        let path = format!("{SECRETS}/{name}");
        compare(name, &|it| value!([get(it.alice(), &path), get(it.bob(), &path), get(it.admin(), SECRETS)]));
        compare(name, &|it| {
            let asked = value!({"verb": "get", "resource": "pods", "name": name});
            let spec = value!({"user": "carol", "groups": ["a"], "resourceAttributes": asked});
            let mut status = it.admin().post(REVIEWS, &value!({"spec": spec})).ok().take("status");
            let has_failed = status.take("evaluationError").is_set();
            value!([status, has_failed])
        });
    }
    for path in
        ["/api/v1/pods?fieldSelector=a%3Db,c!%3Dd&labelSelector=a%3Db,c,!d,e+notin+(x,y),f%3E1", "/logs", "/api"]
    {
        compare(path, &|it| value!([get(it.alice(), path)]));
    }
    compare("selectors in a review", &|it| {
        let labels = value!({"requirements": [{"key": "a", "operator": "In", "values": ["b", "c"]}]});
        let asked = value!({"verb": "list", "resource": "pods", "labelSelector": labels});
        let spec = value!({"user": "bob", "extra": {"scope": ["x"]}, "resourceAttributes": asked});
        it.admin().post(REVIEWS, &value!({"spec": spec})).ok().take("status")
    });
    compare("impersonation", &|it| get(it.alice().with_header("impersonate-user", "denied"), "/api"));
}

#[test]
fn a_denial_counts_wherever_rights_are_checked() {
    let webhook = Webhook::start(|asked| {
        let is_barred = matches!(asked["verb"].str(), "escalate" | "patch")
            || asked["verb"].str().starts_with("impersonate")
            || asked["subresource"] == "proxy"
            || (asked["resource"] == "operations" && asked["verb"] == "list");
        value!({"allowed": false, "denied": is_barred, "reason": if is_barred { "barred" } else { "" }})
    });
    let server = webhook.server(value!({}));
    let rights = [
        "create,patch,impersonate core configmaps,nodes,users",
        "create,escalate rbac.authorization.k8s.io clusterroles",
        "* roadstead.dev clusters/proxy",
    ];
    grant(&server, "much", &rights);
    let (admin, alice) = (server.admin(), server.alice());

    alice.with_header("impersonate-user", "bob").get(SECRETS).refused(403, "barred");
    alice.get("/clusters/eu/api").refused(403, "barred");
    alice.get("/fleet/api").refused(403, "barred");
    alice.get("/apis/roadstead.dev/v1/operations").refused(403, "barred");

    let role =
        value!({"metadata": {"name": "a"}, "rules": [{"verbs": ["get"], "apiGroups": [""], "resources": ["pods"]}]});
    alice.post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role).refused(403, "not currently held");

    admin.post("/api/v1/nodes", &value!({"metadata": {"name": "a"}})).ok();
    let drain = value!({"action": "Drain", "target": {"apiVersion": "v1", "kind": "Node", "name": "a"}});
    let operation = value!({"metadata": {"name": "a"}, "spec": drain});
    alice.post("/apis/roadstead.dev/v1/operations", &operation).refused(403, "barred");

    let admission = "/apis/admissionregistration.k8s.io/v1";
    let rule =
        value!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let validation =
        value!({"expression": "authorizer.requestResource.check('patch').allowed()", "message": "no patcher"});
    let policy = value!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    let binding = value!({"policyName": "a", "validationActions": ["Deny"]});
    for (resource, spec) in [("validatingadmissionpolicies", policy), ("validatingadmissionpolicybindings", binding)] {
        admin.post(&format!("{admission}/{resource}"), &value!({"metadata": {"name": "a"}, "spec": spec})).ok();
    }
    let map = value!({"metadata": {"name": "a"}});
    alice.post("/api/v1/namespaces/default/configmaps", &map).refused(422, "no patcher");
}

#[test]
fn requests_go_on_while_admission_waits_for_a_webhook() {
    let gate = Arc::new(RwLock::new(()));
    let passage = gate.clone();
    let webhook = Webhook::start(move |asked| {
        let _open = (asked["verb"] == "escalate").then(|| passage.read());
        value!({"allowed": true})
    });
    let server = webhook.server(value!({}));
    let more_than_threads = 2 * thread::available_parallelism().unwrap().get().min(16);

    thread::scope(|scope| {
        let closed = gate.write().unwrap();
        for number in 0..more_than_threads {
            let (alice, role) = (server.alice(), value!({"metadata": {"name": format!("role-{number}")}}));
            scope.spawn(move || alice.post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role).ok());
        }
        eventually("every write waits", || {
            let reviews = webhook.reviews.lock().unwrap();
            reviews.iter().filter(|it| it.at("spec.resourceAttributes.verb") == "escalate").count() == more_than_threads
        });
        server.bob().get(SECRETS).ok();
        drop(closed);
    });
}

#[test]
fn a_webhook_that_is_too_slow_denies_or_is_passed_over_as_its_policy_says() {
    let gate = Arc::new(RwLock::new(()));
    let passage = gate.clone();
    let webhook = Webhook::start(move |_| {
        let _open = passage.read();
        value!({"allowed": true})
    });
    let _closed = gate.write().unwrap();

    for (policy, granted) in [("Deny", 500), ("NoOpinion", 200)] {
        let server = webhook.server(value!({"timeout": "50ms", "failurePolicy": policy}));
        assert_eq!(server.alice().get("/api").code, granted);
        server.alice().get(SECRETS).refused(500, "context deadline exceeded");
    }
}

#[test]
fn a_changed_chain_is_taken_over_unless_it_is_unusable() {
    let webhook = Webhook::by_name();
    let server = Server::start_with(&[&webhook.flag(vec![rbac()])]);
    assert_eq!(secret_code(&server, "allowed"), 403);

    webhook.flag(vec![webhook.authorizer("guard", value!({})), rbac()]);
    eventually("the webhook is asked", || secret_code(&server, "allowed") == 404);

    for (authorizers, logged) in [
        (vec![webhook.authorizer("guard", value!({"timeout": "1h"})), rbac()], "must be > 0s and <= 30s"),
        (vec![rbac(), value!({"type": "AlwaysAllow", "name": "alwaysallow"})], "without a restart"),
    ] {
        webhook.flag(authorizers);
        eventually("the file is refused", || server.process().stderr().contains(logged));
        assert_eq!([secret_code(&server, "allowed"), secret_code(&server, "other")], [404, 403]);
    }

    webhook.flag(vec![rbac()]);
    eventually("the webhook is gone", || secret_code(&server, "allowed") == 403);
}

#[test]
fn the_flags_set_up_one_webhook_whose_answers_are_remembered_for_their_time() {
    let webhook = Webhook::by_name();
    let file = format!("--authorization-webhook-config-file={}", webhook.kubeconfig);
    let ttls =
        ["--authorization-webhook-cache-unauthorized-ttl=0", "--authorization-webhook-cache-authorized-ttl=500ms"];
    let mut server = Server::start_with(&["--authorization-mode=Webhook", &file, ttls[0]]);
    let codes = ["allowed", "allowed", "denied", "denied"].map(|name| secret_code(&server, name));
    assert_eq!(codes, [404, 404, 403, 403]);

    let reviews = webhook.take_reviews();
    assert_eq!((reviews.len(), reviews[0]["apiVersion"].str()), (3, "authorization.k8s.io/v1beta1"));
    eventually("the controllers work", || {
        server.admin().get("/api/v1/namespaces/default/serviceaccounts/default").code == 200
    });

    server.restart_with(&["--authorization-mode=Webhook", &file, ttls[1], "--authorization-webhook-version=v1"]);
    eventually("a grant is asked for again", || {
        secret_code(&server, "allowed") == 404 && webhook.reviews.lock().unwrap().len() == 2
    });
    assert_eq!(webhook.take_reviews()[0]["apiVersion"], "authorization.k8s.io/v1");

    let config = webhook.flag(vec![rbac()]);
    for (flags, fault) in [
        (&["--authorization-mode=Webhook"][..], "Webhook needs --authorization-webhook-config-file"),
        (&[file.as_str()], "it needs Webhook in --authorization-mode"),
        (&[config.as_str(), "--authorization-mode=RBAC"], "can not be specified when"),
        (&[config.as_str(), ttls[0]], "can not be specified when"),
    ] {
        run(&mut Server::stopped().serve(flags)).fails(fault);
    }
}

#[test]
fn a_webhook_without_tls_is_sent_no_credentials() {
    let (listener, dir) = (TcpListener::bind("127.0.0.1:0").unwrap(), Scratch::new());
    let kubeconfig = standalone_kubeconfig(&format!("http://{}", listener.local_addr().unwrap()), "", "secret");
    let file = format!("--authorization-webhook-config-file={}", dir.write("kubeconfig", &kubeconfig.to_string()));
    let server = Server::start_with(&["--authorization-mode=Webhook", &file]);

    let webhook = thread::spawn(move || {
        let mut socket = BufReader::new(listener.accept().unwrap().0);
        let head: Vec<_> = (&mut socket).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        socket.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();

        let body = value!({"status": {"allowed": true}}).to_string();
        write!(socket.get_mut(), "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        head
    });
    server.alice().get(SECRETS).ok();
    assert!(!webhook.join().unwrap().concat().contains("secret"));
}

#[test]
fn an_operation_outlasts_a_webhook_that_fails_for_a_while() {
    let is_down = Arc::new(AtomicBool::new(false));
    let seen = is_down.clone();
    let webhook = Webhook::start(move |_| if seen.load(Ordering::SeqCst) { Value::Null } else { value!({}) });
    let server = webhook.server(value!({"cacheUnauthorizedRequests": false}));
    grant(&server, "reader", &["get,list,watch apps deployments"]);
    server.kubectl("create deployment web --image=app").ok();

    let operations = "/apis/roadstead.dev/v1/operations";
    let target = value!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": "web"});
    let settle = value!({"metadata": {"name": "a"}, "spec": {"action": "Settle", "target": target}});
    server.alice().post(operations, &settle).ok();
    let status = || server.admin().get(&format!("{operations}/a")).ok().take("status");

    is_down.store(true, Ordering::SeqCst);
    server.kubectl("scale deployment web --replicas=0").ok();
    eventually("it waits for the webhook", || status()["message"].str().contains("cannot be checked"));
    is_down.store(false, Ordering::SeqCst);
    eventually("it goes on", || status()["phase"] == "Succeeded");
}
