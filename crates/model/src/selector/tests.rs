use super::*;
use crate::{Value, value};

#[test]
fn label_selectors_choose_their_objects() {
    let objects = [("a", value!({"env": "prod", "n": "3"})), ("b", value!({"env": "", "n": "12"})), ("c", value!({}))];
    for (text, expected) in [
        ("", "abc"),
        ("env==prod", "a"),
        ("env != prod", "bc"),
        ("env=", "b"),
        ("env, n", "ab"),
        ("!env", "c"),
        ("env in (prod, dev)", "a"),
        ("env in ()", "b"),
        ("env notin (prod,)", "c"),
        ("n>5", "b"),
        ("n<5,env", "a"),
    ] {
        let selector = Selector::parse(text).unwrap();
        let chosen: String =
            objects.iter().filter(|(_, labels)| selector.matches(labels)).map(|(name, _)| *name).collect();
        assert_eq!(chosen, expected, "{text}");
        assert_eq!(Selector::parse(&selector.to_string()), Ok(selector));
    }
}

#[test]
fn malformed_label_selectors_are_refused() {
    let too_many = ["a"; MAX_REQUIREMENTS + 1].join(",");
    for text in ["=x", "a,", "a b", "a in (", "a in b", "!a=b", "a=b=c", "a>x", "a=b c", "é", &too_many] {
        assert!(Selector::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_malformed_label_selector_gets_the_words_of_kubernetes() {
    for (text, message) in [
        ("=a", "found '=', expected: !, identifier, or 'end of string'"),
        ("a,", "found '', expected: identifier after ','"),
        ("a=b c", "found 'c', expected: ',' or 'end of string'"),
        ("a b", "unable to parse requirement: found 'b', expected: in, notin, =, ==, !=, gt, lt"),
        ("a=(", "unable to parse requirement: found '(', expected: identifier"),
        ("a in b", "unable to parse requirement: found 'b' expected: '('"),
        ("a in (a", "unable to parse requirement: found '', expected: ',' or ')'"),
        ("a=-", "unable to parse requirement: values[0][a]: Invalid value: \"-\": a valid label must be"),
        ("-a", "unable to parse requirement: <nil>: Invalid value: \"-a\": name part must consist of"),
    ] {
        let error = Selector::parse(text).unwrap_err().to_string();
        assert!(error.starts_with(message), "{text}: {error}");
    }
}

#[test]
fn a_null_selector_is_not_an_empty_one() {
    assert!(!Selector::from_label_selector(&Value::Null).unwrap().matches(&value!({})));
    assert!(Selector::from_label_selector(&value!({})).unwrap().matches(&value!({})));
}

#[test]
fn a_path_in_a_field_selector_may_have_signs_and_commas_in_its_brackets() {
    let selector = FieldSelector::parse(r#".a[?(@.b=="],")].c!=x,d=y,.e[0,1]==z"#).unwrap();
    let read: Vec<_> =
        selector.requirements.iter().map(|it| (it.field.as_str(), it.equal, it.value.as_str())).collect();
    assert_eq!(read, [(r#".a[?(@.b=="],")].c"#, false, "x"), ("d", true, "y"), (".e[0,1]", true, "z")]);
    assert!(FieldSelector::parse(".a,b=c").is_err());
}

#[test]
fn field_selectors_unescape_their_values() {
    let selector = FieldSelector::parse(r"a==x\,y\=\\,b!=,,c=").unwrap();
    let read: Vec<_> =
        selector.requirements.iter().map(|it| (it.field.as_str(), it.equal, it.value.as_str())).collect();
    assert_eq!(read, [("a", true, r"x,y=\"), ("b", false, ""), ("c", true, "")]);
    for text in ["a", "a=b=c", r"a=\n"] {
        assert!(FieldSelector::parse(text).is_err(), "{text}");
    }
}
