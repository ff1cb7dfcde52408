//! No expression takes unbounded stack, time or memory.

use super::*;

/// Half of what the server's threads have, which leaves room for the callers.
const STACK_BYTES: usize = 1 << 20;

fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(test).expect("a thread").join().expect("the test passes");
}

#[test]
fn nesting_is_refused_before_it_overflows_the_stack() {
    on_a_small_stack(|| {
        let (environment, value) = (Environment::new().with("a", Type::Dyn), parse("[1]"));
        for (before, after) in [
            ("(", ")"),
            ("[", "]"),
            ("{1: ", "}"),
            ("dyn(", ")"),
            ("", " + a"),
            ("", " in a"),
            ("", ".b"),
            ("", ".?b"),
            ("", "[0]"),
            ("", ".trim()"),
            ("", ".map(x, x)"),
            ("", ".map(x, {x: x})"),
            ("!-", ""),
            ("false ? a : ", ""),
            ("false || a && a ? a : ", ""),
            ("a.all(x, ", ")"),
            ("a.map(x, true, ", ")"),
            ("a.transformList(i, x, ", ")"),
            ("(false || true && ", " + a + a)"),
        ] {
            let run_nested = |depth: usize| {
                run(
                    &(before.repeat(depth) + "a" + &after.repeat(depth)),
                    &environment,
                    &Bindings::new().with("a", &value),
                )
            };
            let depths: Vec<usize> = (1..=512).collect();
            let deepest = depths.partition_point(|depth| run_nested(*depth).is_ok());
            assert!(deepest < 512 && run_nested(4000).is_err(), "{before}a{after}");
        }
    });
}

#[test]
fn a_long_flat_expression_is_not_deep() {
    let source = vec!["1 + 1 == 2"; 2000].join(" && ");
    assert_eq!(run(&source, &Environment::new(), &Bindings::new()), Ok(Ok(true.into())));
}

#[test]
fn a_long_chain_of_composites_fails_cleanly() {
    on_a_small_stack(|| {
        let (mut environment, mut composites) = (Environment::new().with_composite("v0", Type::Dyn), Vec::new());
        for index in 1..=1000 {
            let (name, source) = (format!("v{index}"), format!("[1].map(x, variables.v{})", index - 1));
            composites.push((name.as_str().into(), environment.compile(&source).expect("it compiles")));
            environment = environment.with_composite(&name, Type::Dyn);
        }
        let outcome = run("variables.v1000", &environment, &Bindings::new().with_composites(&composites));
        assert!(matches!(outcome, Ok(Err(EvalError::Failed(_)))), "{outcome:?}");
    });
}

#[test]
fn work_and_memory_are_paid_for() {
    let environment = Environment::new().with("list", Type::Dyn).with("text", Type::Dyn).with_list_extensions();
    let (list, text) = ((0..2000).map(Value::Int).collect(), "a".repeat(100_000).into());
    let bindings = Bindings::new().with("list", &list).with("text", &text);
    for source in [
        "list.all(a, list.all(b, true)) || true".to_owned(),
        "text.replace('a', text)".to_owned(),
        "list.map(a, text).join()".to_owned(),
        "list.map(a, text)".to_owned(),
        "'%s'.format([list.map(a, text)])".to_owned(),
        "list.map(a, list + list)".to_owned(),
        "lists.range(1000000000000)".to_owned(),
        "[text]".to_owned() + &".map(a, a + a)".repeat(30),
        "[1]".to_owned() + &".map(a, [a, a, a, a, a, a, a, a])".repeat(20),
    ] {
        assert_eq!(run(&source, &environment, &bindings), Ok(Err(EvalError::CostLimit)), "{source}");
    }
}

#[test]
fn runs_share_their_budget() {
    let program = Environment::new().compile("[1, 2, 3].all(x, x > 0)").expect("it compiles");
    let mut budget = Budget::new(20);
    assert_eq!(program.evaluate(&Bindings::new(), &mut budget), Ok(true.into()));
    assert_eq!(program.evaluate(&Bindings::new(), &mut budget), Err(EvalError::BudgetExhausted));
    assert_eq!(budget.remaining(), 0);
}
