use proptest::prelude::*;

use super::JsonPath;
use crate::{Value, value};

fn sample() -> Value {
    value!({
        "labels": {"a.b/c": "dotted", "plain": "x"},
        "list": [{"n": 1, "is": "a]"}, {"n": 2, "is": "b", "on": true}, {"n": 3.5, "is": "c", "sub": {"n": 9}}],
    })
}

#[test]
fn paths_find_what_kubectl_finds() {
    for (path, expected) in [
        (".labels.plain", r#"["x"]"#),
        ("{labels.plain}", r#"["x"]"#),
        ("$.labels['plain']", r#"["x"]"#),
        (r".labels.a\.b/c", r#"["dotted"]"#),
        (r".labels['a\.b/c']", r#"["dotted"]"#),
        (".labels.*", r#"["dotted","x"]"#),
        (".labels.absent.below", "[]"),
        (".list[*].n", "[1,2,3.5]"),
        (".list[-1].n", "[3.5]"),
        (".list[-1:].n", "[3.5]"),
        (".list[0:3:2].n", "[1,3.5]"),
        (".list[1,0]['n','is']", r#"[2,"b",1,"a]"]"#),
        (".list[7]", "[]"),
        ("..n", "[1,2,3.5,9]"),
        (r#".list[?(@.is=="a]")].n"#, "[1]"),
        (".list[?(@.is != 'b')].n", "[1,3.5]"),
        (".list[?(@.n >= 2)].is", r#"["b","c"]"#),
        (".list[?(@.on==true)].n", "[2]"),
        (".list[?(@.sub)].n", "[3.5]"),
        (".list[?(@.sub.n > @.n)].is", r#"["c"]"#),
    ] {
        let found: Value = JsonPath::parse(path).unwrap().find(&sample()).into_iter().collect();
        assert_eq!(found.to_string(), expected, "{path}");
    }
}

#[test]
fn malformed_paths_are_refused() {
    let nested = format!(".a{}{}", "[?(@".repeat(20), ")]".repeat(20));
    for path in ["", "{}", ".a[", ".a]", ".a[b]", ".a[::0]", ".a[?(@.b=1)]", ".a[?(@.b==c)]", ".a[0]b", &nested] {
        assert!(JsonPath::parse(path).is_err(), "{path}");
    }
}

#[test]
fn a_search_that_multiplies_is_given_up() {
    let deep = (0..40).fold(Value::from(1), |inner, _| value!([inner]));
    assert!(JsonPath::parse(&"[0,0]".repeat(40)).unwrap().find(&deep).is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_text_causes_a_panic(text in r#"(\.list|[.\[\]?()@'"\\,:*=<é 1n-]){0,12}"#) {
        if let Ok(path) = JsonPath::parse(&text) {
            path.find(&sample());
        }
    }
}
