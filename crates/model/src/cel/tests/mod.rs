mod limits;

use std::cell::RefCell;

use super::*;
use crate::{User, yaml};

fn parse(text: &str) -> Value {
    yaml::parse(text.as_bytes()).expect("valid YAML").value
}

/// Compiles and runs each case of a section of `cases.txt`, and lists those that `judge` objects to.
fn check(section: &str, judge: impl Fn(&str, &Environment, &Bindings<'_>) -> Option<String>) {
    let sample = parse(include_str!("sample.yaml"));
    let environment = Environment::new().with("self", Type::from_schema(&sample["schema"], false).expect("a type"));
    let bindings = Bindings::new().with("self", &sample["self"]);
    let (_, cases) = include_str!("cases.txt").split_once(&format!("\n[{section}]\n")).expect("the section exists");
    let objections: Vec<String> = (cases.lines().take_while(|case| !case.is_empty()))
        .filter_map(|case| Some(format!("{case}\n    {}", judge(case, &environment, &bindings)?)))
        .collect();
    assert!(objections.is_empty(), "{}", objections.join("\n"));
}

fn run(
    source: &str,
    environment: &Environment,
    bindings: &Bindings<'_>,
) -> Result<Result<Value, EvalError>, CompileError> {
    Ok(environment.compile(source)?.evaluate(bindings, &mut Budget::new(Budget::REQUEST)))
}

#[test]
fn true_statements_hold() {
    check("holds", |case, environment, bindings| match run(case, environment, bindings) {
        Ok(Ok(Value::Bool(true))) => None,
        other => Some(format!("{other:?}")),
    });
}

#[test]
fn faults_of_values_show_at_run_time() {
    check("fails", |case, environment, bindings| match run(case, environment, bindings) {
        Ok(Err(error)) if !error.is_about_cost() => None,
        other => Some(format!("{other:?}")),
    });
}

#[test]
fn faults_of_names_and_types_do_not_compile() {
    check("refused", |case, environment, _| {
        environment.compile_as(case, &[Type::Bool]).ok().map(|_| "compiles".into())
    });
}

/// Kubernetes shows its estimates to two or three digits; `any` is beyond what it shows.
#[test]
fn estimates_are_those_of_kubernetes() {
    check("costs", |case, environment, _| {
        let (expected, source) = case.split_once(' ').expect("a cost and an expression");
        let cost = environment.compile(source).expect("it compiles").estimated_cost();
        let agrees =
            expected.parse().map_or(cost > 1_000_000_000, |expected| cost.abs_diff(expected) <= expected / 100);
        (!agrees).then(|| cost.to_string())
    });
}

#[test]
fn a_compile_error_names_its_place() {
    let environment = Environment::new().with("self", Type::object("Thing", [("a", Type::Int)]));
    for (source, place, words) in [
        ("self.a > 0 &&\n  'é' != self.b", "2:14", "undefined field 'b'"),
        ("[1].all(x, y) // why", "1:12", "undeclared reference to 'y'"),
        ("self.a + 'a'", "1:8", "found no matching overload for '_+_' applied to '(int, string)'"),
        ("self.a > > 1", "1:10", "Syntax error"),
    ] {
        let error = environment.compile(source).expect_err(source).to_string();
        assert!(error.contains(&format!("<input>:{place}: {words}")), "{error}");
    }
}

#[test]
fn results_are_spelled_as_in_json() {
    let source = "[dyn(b'hi'), dyn(duration('1m')), dyn(timestamp(1)), dyn({1: 2u}), dyn(optional.none()), dyn(quantity('1024Mi'))]";
    let expected = parse("[aGk=, 60s, '1970-01-01T00:00:01Z', {'1': 2}, null, 1Gi]");
    assert_eq!(run(source, &Environment::new(), &Bindings::new()), Ok(Ok(expected)));
}

#[test]
fn extensions_are_there_when_asked_for() {
    let environment = Environment::new().for_devices().with_list_extensions();
    for source in [
        "cel.bind(a, [3, 1, 2], a.sort() == [1, 2, 3] && a.reverse() == [2, 1, 3] && a.slice(1, 2) == [1])",
        "['bb', 'a'].sortBy(s, s.size()) == ['a', 'bb'] && [1, 2, 1].distinct() == [1, 2]",
        "[[0], [1, 2]].flatten() == lists.range(3) && [[[1]]].flatten(2) == [1]",
    ] {
        assert_eq!(run(source, &environment, &Bindings::new()), Ok(Ok(true.into())), "{source}");
    }
}

#[test]
fn a_stored_expression_runs_though_its_literals_would_be_refused() {
    let source = "type(1) in [int, string]";
    assert!(Environment::new().compile(source).is_err());
    assert_eq!(run(source, &Environment::new().for_stored(), &Bindings::new()), Ok(Ok(true.into())));
}

#[test]
fn a_whole_float_is_an_integer_only_to_a_lenient_type() {
    let (strict, two) = (Type::from_schema(&parse("{type: integer}"), false).expect("a type"), Value::Float(2.0));
    let outcome =
        |declared| run("self + 1", &Environment::new().with("self", declared), &Bindings::new().with("self", &two));
    assert_eq!(outcome(strict.lenient()), Ok(Ok(Value::Int(3))));
    assert_eq!(outcome(strict), Ok(Err(EvalError::new("invalid data, expected int, got float64"))));
}

#[test]
fn an_optional_variable_may_be_unbound() {
    let environment = Environment::new().with("self", Type::Int).with("oldSelf", Type::optional(Type::Int));
    let program = environment.compile("oldSelf.orValue(0)").expect("it compiles");
    assert!(program.uses("oldSelf") && !program.uses("self"));
    assert!(!environment.compile("[1].all(oldSelf, oldSelf > 0)").expect("it compiles").uses("oldSelf"));
    let (five, budget) = (Value::Int(5), &mut Budget::new(100));
    assert_eq!(program.evaluate(&Bindings::new(), budget), Ok(Value::Int(0)));
    assert_eq!(program.evaluate(&Bindings::new().with("oldSelf", &five), budget), Ok(Value::Int(5)));
}

/// Allows reading, and notes what it is asked.
#[derive(Default)]
struct Recorder(RefCell<Vec<(Str, Access)>>);

impl Authorizer for Recorder {
    fn check(&self, user: &User, verb: &str, access: &Access) -> Decision {
        self.0.borrow_mut().push((user.name.clone(), access.clone()));
        Decision { allowed: verb == "get", reason: "because".into(), error: None }
    }
}

#[test]
fn checks_reach_the_authorizer_and_a_composite_is_computed_once_if_needed() {
    let (recorder, user) = (Recorder::default(), User::new("alice", &[]));
    let environment = Environment::new().with_authorizer();
    let composites = [
        ("mine", "authorizer.requestResource.subresource('log').check('get')"),
        ("unused", "authorizer.path('/unused').check('get')"),
    ]
    .map(|(name, source)| (Str::from(name), environment.compile(source).expect("it compiles")));
    let environment = environment.with_composite("mine", Type::Dyn).with_composite("unused", Type::Dyn);
    let pods = Access { resource: "pods".into(), ..Access::default() };
    let bindings = Bindings::new().with_authorizer(&recorder, &user, pods.clone()).with_composites(&composites);
    for source in [
        "variables.mine.allowed()",
        "variables.mine.reason() == 'because' && !variables.mine.errored()",
        "!authorizer.serviceAccount('a', 'b').group('').resource('pods').check('delete').allowed()",
    ] {
        assert_eq!(run(source, &environment, &bindings), Ok(Ok(true.into())), "{source}");
    }
    let logs = Access { subresource: "log".into(), ..pods.clone() };
    assert_eq!(recorder.0.take(), [("alice".into(), logs), ("system:serviceaccount:a:b".into(), pods)]);
}
