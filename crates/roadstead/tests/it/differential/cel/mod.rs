//! The same CEL to Roadstead and to kube-apiserver, in the rules of a CRD and in a policy: what compiles, what it is
//! estimated to cost, what it yields, and what it does cost, each to the last unit and letter.
//!
//! The expressions are those of `corners.txt` and generated ones. In the environment, `SEED` and `EXPRESSIONS` choose others
//! and more, and `EXPRESSIONS_FROM` names a file to take in place of `corners.txt`.

mod grammar;
mod probe;
mod rules;
mod type_checking;

use std::collections::BTreeSet;
use std::fs;

use roadstead_model::cel::{Environment, Type};
use roadstead_model::{Features, Release};

use self::grammar::Grammar;
use self::probe::{Probe, Sample};
use crate::harness::{Client, CrdServer, Process, Reference, Reply, Server, Value, eventually, setting, value};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/differential/cel");
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";

const GENERATED: u64 = 80;
/// So many probes stay below the limit on the cost of all rules of a CRD, if none has a higher estimate than this.
const BATCH: usize = 80;
const MAX_ESTIMATE: u64 = 1_100_000;

/// Roadstead and the reference, and what they have disagreed on.
struct Pair {
    clients: [Client; 2],
    features: Features,
    groups: usize,
    runs: usize,
    differences: Vec<String>,
}

/// The causes of a refusal, each as its field and its message.
type Causes = BTreeSet<(String, String)>;

fn causes(reply: Reply) -> Causes {
    let status = reply.body;
    let listed = status.at("details.causes").items().iter();
    let mut causes: Causes = listed.map(|it| (it["field"].str().into(), steady(it["message"].str()))).collect();
    if causes.is_empty() && status["kind"] == "Status" {
        causes.insert((String::new(), steady(status["message"].str())));
    }
    causes
}

/// A message without the number that the reference gives the type of `self`, the words of its parser, or the Go type
/// of a list or map that is used as an index.
fn steady(message: &str) -> String {
    if let Some((start, _)) = message.split_once("ERROR: ").filter(|_| message.contains("Syntax error")) {
        return format!("{start}Syntax error");
    }
    let message = message.split_inclusive("invalid qualifier type").next().unwrap_or_default();
    let mut parts = message.split("selfType");
    let start = parts.next().unwrap().to_owned();
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || ".@".contains(letter);
    parts.fold(start, |text, part| text + "selfType" + part.trim_start_matches(is_in_name))
}

fn crd(group: &str, spec: Value) -> Value {
    let schema = value!({"type": "object", "properties": {"spec": spec}});
    let version = value!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let names = value!({"plural": "probes", "kind": "Probe"});
    let spec = value!({"group": group, "scope": "Cluster", "names": names, "versions": [version]});
    value!({"metadata": {"name": format!("probes.{group}")}, "spec": spec})
}

fn object(group: &str, spec: Value) -> Value {
    value!({"apiVersion": format!("{group}/v1"), "kind": "Probe", "metadata": {"name": "a"}, "spec": spec})
}

fn policy(group: &str, validations: Value) -> Value {
    let rule = value!({"apiGroups": [group], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["probes"]});
    let spec = value!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    value!({"metadata": {"name": group}, "spec": spec})
}

impl Pair {
    fn new(clients: [Client; 2], release: Release) -> Self {
        Self { clients, features: Features::of(release), groups: 0, runs: 0, differences: Vec::new() }
    }

    fn conclude(self, expressions: usize, least_runs: usize) {
        let Self { runs, differences, .. } = self;
        println!("{expressions} expressions, {runs} runs, {} differences", differences.len());
        assert!(differences.is_empty(), "{}", differences.join("\n"));
        assert!(runs > least_runs, "only {runs} runs of {expressions} expressions");
    }

    fn ask(&self, path: &str, object: &Value) -> [Causes; 2] {
        self.clients.each_ref().map(|client| causes(client.post(&format!("{path}?dryRun=All"), object)))
    }

    fn compare(&mut self, what: &str, [ours, theirs]: [Causes; 2]) {
        if ours != theirs {
            let (ours, theirs): (Vec<_>, Vec<_>) =
                (ours.difference(&theirs).collect(), theirs.difference(&ours).collect());
            self.differences.push(format!("{what}\n    here:      {ours:?}\n    reference: {theirs:?}"));
        }
    }

    /// Compares what is said about each expression of a list, and returns those that both servers can run.
    fn compare_each<'a>(&mut self, list: &str, answers: &[Causes; 2], expressions: &'a [String]) -> Vec<&'a str> {
        let mut compiled = Vec::new();
        for (index, expression) in expressions.iter().enumerate() {
            let about = answers.each_ref().map(|causes| {
                let about = causes.iter().filter(|(field, _)| field.contains(&format!("{list}[{index}]")));
                about.filter(|(_, message)| !message.contains("contributed to")).cloned().collect::<Causes>()
            });
            let is_mistake =
                |message: &str| message.contains("compilation failed") || message.contains("instantiation");
            if !about.iter().flatten().any(|(_, message)| is_mistake(message)) {
                compiled.push(expression.as_str());
            }
            self.compare(&format!("compiling {expression}"), about);
        }
        compiled
    }

    /// Defines a resource in a new group, and returns that.
    fn define(&mut self, spec: Value) -> String {
        self.groups += 1;
        let group = format!("g{}.example.com", self.groups);
        for client in &self.clients {
            client.post(CRDS, &crd(&group, spec.clone())).ok();
            eventually("the resource is served", || client.get(&format!("/apis/{group}/v1/probes")).code == 200);
        }
        group
    }

    /// Runs each probe at exactly the limit on its cost, where it shows its value, and at one unit more.
    fn run(&mut self, group: &str, sample: &Sample, probes: &[Probe]) {
        for probe in probes {
            for (excess, spec) in probe.inputs(sample, self.features).into_iter().enumerate() {
                let mut answers = self.ask(&format!("/apis/{group}/v1/probes"), &object(group, spec));
                answers = answers.map(|causes| causes.into_iter().map(|(at, why)| (at, probe.shorten(&why))).collect());
                let is_same = answers[0] == answers[1];
                self.compare(&format!("running {} at {excess} over the limit", probe.expression), answers);
                if !is_same {
                    break;
                }
            }
            self.runs += 1;
        }
    }

    fn try_as_rules(&mut self, sample: &Sample, expressions: &[String]) {
        // A rule that costs a million is over its budget in a list of ten, and the refusal then shows its estimate.
        let rules = expressions.iter().map(|it| value!({"rule": probe::priced(it)}));
        let list = value!({"type": "array", "maxItems": 10, "items": sample.schema(10_000, rules.collect())});
        let answers = self.ask(CRDS, &crd("example.com", list));
        let compiled = self.compare_each("x-kubernetes-validations", &answers, expressions);

        let declared = Type::from_schema(&sample.schema(probe::BALLAST, Value::Null), false).unwrap();
        let mut probes = Probe::all(&compiled, &Environment::new().under(self.features).with("self", declared), "self");
        probes.retain(|probe| probe.program.estimated_cost() <= MAX_ESTIMATE);
        let rules = probes.iter().map(|it| value!({"rule": &it.test, "messageExpression": &it.message}));
        let group = self.define(sample.schema(probe::BALLAST, rules.collect()));
        self.run(&group, sample, &probes);
    }

    fn try_in_a_policy(&mut self, sample: &Sample, expressions: &[String]) {
        let (policies, bindings) = (
            format!("{ADMISSION}/validatingadmissionpolicies"),
            format!("{ADMISSION}/validatingadmissionpolicybindings"),
        );
        // The refusal of an expression that is no condition shows its type.
        let expressions: Vec<String> = expressions.iter().map(|it| it.replace("self", "object.spec")).collect();
        let mut compiled = Vec::new();
        for (before, after) in [("", ""), ("[", "].size() == 0")] {
            let validations = expressions.iter().map(|it| value!({"expression": format!("{before}{it}{after}")}));
            let answers = self.ask(&policies, &policy("example.com", validations.collect()));
            compiled = self.compare_each("validations", &answers, &expressions);
        }

        let probes = Probe::all(&compiled, &Environment::new().with("object", Type::Dyn), "object.spec");
        let validations = probes.iter().map(|it| value!({"expression": &it.test, "messageExpression": &it.message}));
        let validations: Value = validations.chain([value!({"expression": "has(object.spec.pick)"})]).collect();
        let group = self.define(value!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
        let binding =
            value!({"metadata": {"name": &group}, "spec": {"policyName": &group, "validationActions": ["Deny"]}});
        for client in &self.clients {
            client.post(&policies, &policy(&group, validations.clone())).ok();
            client.post(&bindings, &binding).ok();
        }
        let path = format!("/apis/{group}/v1/probes");
        eventually("the policy is in force", || !self.ask(&path, &object(&group, value!({}))).contains(&Causes::new()));
        self.run(&group, sample, &probes);
        // The reference compiles all policies anew when one changes.
        for client in &self.clients {
            client.delete(&format!("{policies}/{group}")).ok();
        }
    }
}

#[test]
fn policies_get_the_type_warnings_of_the_stock_controller_manager() {
    let (server, reference) = (Server::like_reference(&[]), Reference::start());
    let clients = [server.admin(), reference.admin()];
    clients.iter().for_each(type_checking::create_policy);
    let flags =
        ["--secure-port=0", "--leader-elect=false", "--controllers=validatingadmissionpolicy-status-controller"];
    let _manager = Process::spawn(
        server.command("kube-controller-manager").args(flags).arg("--kubeconfig").arg(reference.kubeconfig()),
    );

    let [ours, theirs] = clients.each_ref().map(type_checking::warnings);
    assert!(theirs.len() > 5, "{theirs:?}");
    assert_eq!(ours, theirs);
}

/// The sample, and the expressions about it: those of these files, and generated ones.
fn cases(files: &[&str]) -> (Sample, Vec<String>) {
    let read = |file: &&str| fs::read_to_string(format!("{FOLDER}/{file}")).unwrap();
    let written = match std::env::var("EXPRESSIONS_FROM") {
        Ok(path) => fs::read_to_string(path).unwrap(),
        Err(_) => files.iter().map(read).collect(),
    };
    let forms = read(&"grammar.txt");
    let mut grammar = Grammar::new(&forms, setting("SEED", 1));
    let generated = (0..setting("EXPRESSIONS", GENERATED)).map(|_| grammar.expression());
    let written = written.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned);
    (Sample::new(&read(&"sample.yaml")), written.chain(generated).collect())
}

#[test]
fn expressions_get_the_verdicts_values_and_costs_of_the_reference() {
    let (sample, expressions) = cases(&["corners.txt"]);
    let (server, reference) = (Server::like_reference(&["--controllers=none"]), Reference::start());
    let mut pair = Pair::new([server.admin(), reference.admin()], Release::V1_34);
    rules::compare(&mut pair);
    for batch in expressions.chunks(BATCH) {
        pair.try_as_rules(&sample, batch);
        pair.try_in_a_policy(&sample, batch);
    }
    pair.conclude(expressions.len(), expressions.len());
}

#[test]
#[ignore = "needs the program that CRD_SERVER names"]
fn expressions_get_the_verdicts_values_and_costs_of_the_crd_server() {
    let (sample, expressions) = cases(&["corners.txt", "later.txt"]);
    let server = Server::at("1.37", &["--controllers=none"]);
    let reference = CrdServer::start(&server);
    let mut pair = Pair::new([server.admin(), reference.admin()], Release::V1_37);
    rules::compare(&mut pair);
    for batch in expressions.chunks(BATCH) {
        pair.try_as_rules(&sample, batch);
    }
    pair.conclude(expressions.len(), expressions.len() / 2);
}
