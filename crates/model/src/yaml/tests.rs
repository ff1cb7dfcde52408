use super::*;
use crate::{Value, json, value};

#[track_caller]
fn check(text: impl AsRef<[u8]>, expected: &str) {
    assert_eq!(parse(text.as_ref()).unwrap().value, json::parse(expected.as_bytes()).unwrap().value);
}

#[track_caller]
fn check_refused(text: impl AsRef<[u8]>, cause: &str) {
    let message = parse(text.as_ref()).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn plain_scalars_mean_what_they_mean_to_kubernetes() {
    check(
        "[y, Yes, yEs, NO, on, Off, ~, Null, nULL, 'yes']",
        r#"[true,true,"yEs",false,true,false,null,null,"nULL","yes"]"#,
    );
    check(
        "[0644, 0o17, 089, 0x1F, -0x1f, +0b11, 1_000, 1e3, 1., .5, -.5e1, 1e21]",
        "[420,15,89,31,-31,3,1000,1000,1,0.5,-5,1e21]",
    );
    check(
        "[_1, 1:30, 0x, 1e999, +, +inf, ++1, 2001-01-02, =]",
        r#"["_1","1:30","0x","1e999","+","+inf","++1","2001-01-02","="]"#,
    );
    check("[!!str 1, !!int '1', !!bool 'yes', !mine 1, !!binary aGk=]", r#"["1",1,true,"1","hi"]"#);
    check("a: |\n  text", r#"{"a":"text"}"#);
}

#[test]
fn keys_become_strings() {
    check(
        "{1: a, on: b, 1.50: c, 0x10: d, 1e10: e, .inf: f}",
        r#"{"1":"a","true":"b","1.5":"c","16":"d","1e+10":"e",".inf":"f"}"#,
    );
}

#[test]
fn aliases_are_copied_and_merged() {
    check("a: &x {p: 1, q: 1}\nb: {p: 2, <<: *x, q: 2}", r#"{"a":{"p":1,"q":1},"b":{"p":1,"q":2}}"#);
    check("{<<: [{p: 1}, {p: 2, q: 2}], '<<': 3}", r#"{"p":1,"q":2,"<<":3}"#);
}

#[test]
fn a_repeated_key_is_reported_and_the_last_one_wins() {
    let parsed = parse(b"a:\n- b: 1\n  b: 2").unwrap();
    assert_eq!((parsed.value, parsed.duplicates), (value!({"a": [{"b": 2}]}), vec!["a[0].b".to_owned()]));
}

#[test]
fn files_are_read_however_they_were_saved() {
    let expected = r#"{"a":"é\nb\n","c":1}"#;
    let text = "\u{feff}# note\r\n\r\n---\r\na: |\r\n  é\r\n  b\r\nc: 1\r\n";
    check(text, expected);
    check(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), expected);
    check(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), expected);
    check("\u{feff} {\"a\":\t\"é\\nb\\n\", \"c\": 1.0}", expected);
}

#[test]
fn documents_are_read_one_or_all() {
    let text = b"a: 1\n---\n# nothing\n---\nb: 2\n";
    check(text, r#"{"a":1}"#);
    check("# nothing", "null");
    let all: Vec<_> = parse_all(text).unwrap().into_iter().map(|parsed| parsed.value).collect();
    assert_eq!(all, [value!({"a": 1}), value!({"b": 2})]);
}

#[test]
fn the_dialect_is_that_of_kubernetes() {
    check("a: [cat, -, b:]#note\nb: \"it\\'s\"#note", r#"{"a":["cat","-","b:"],"b":"it's"}"#);
    check("a: {\n\t\"b\": 1\n}\nc:\n|#note\n  d\n", r#"{"a":{"b":1},"c":"d\n"}"#);
    check("%YAML 1.1\n---\n? a\n: - b\n  - c: >\n      d\n      e\n", r#"{"a":["b",{"c":"d e\n"}]}"#);
    check_refused("a: [b?c]", "line 1: did not find expected ',' or ']'");
    check_refused("a: b: c", "line 1: mapping values are not allowed in this context");
    check_refused("a:\n\tb: c", "line 2: found character that cannot start any token");
    check_refused(r#"{"a": "\ud83d\ude00"}"#, "found invalid Unicode character escape code");
}

#[test]
fn files_are_split_as_kubectl_splits_them() {
    for text in [
        "{\"a\": 1.0}{\"b\": \"x\\n\"}\n",
        "{\n  \"a\": 1\n}\n---\nb: \"x\\n\"",
        "{a: 1}\n--- # note\n{b: \"x\\n\"}",
        "\u{feff}a: 1\r\n---\r\n\u{feff}b: |\r\n  x",
    ] {
        let all: Vec<_> = parse_all(text.as_bytes()).unwrap().into_iter().map(|parsed| parsed.value).collect();
        assert_eq!(all, [value!({"a": 1}), value!({"b": "x\n"})], "{text:?}");
    }
    for (text, cause) in [
        ("a: 1\n---\nb: 2\nc\n", "line 4: could not find expected ':'"),
        ("a: 1\n--- b: 2", "line 2: invalid Yaml document separator: b: 2"),
        ("{}\n{}\n{a}", "line 3"),
    ] {
        let message = parse_all(text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn no_text_causes_a_panic() {
    let pieces: Vec<_> =
        "a|é| |  |\n|\t|-|- |: |:|? |,|[|]|{|}|'|\"|\\|\\x|#|&a|*a|!|!!|>|---|%|<<|\u{2028}".split('|').collect();
    let mut random = fastrand::Rng::with_seed(1);
    let texts = (0..20_000).map(|_| (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect());
    let read =
        texts.filter(|text: &String| parse(text.as_bytes()).is_ok() & parse_all(text.as_bytes()).is_ok()).count();
    assert!(read > 1000, "{read}");
}

#[test]
fn what_json_cannot_hold_is_refused_with_its_place() {
    check_refused("a: 1\nb: .inf", "line 2: JSON has no infinite");
    check_refused("~: a", "a key must be");
    check_refused("a: !!int x", "not a valid !!int");
    check_refused("<<: 1", "map merge requires map");
    check_refused("a: &x [*x]", "unknown anchor 'x'");
    check_refused("a: 1\n b: [", "line 2");
    check_refused(b"a: \xe9", "neither UTF-8");
}

#[test]
fn runaway_nesting_and_aliases_are_refused() {
    let nest = |inner: &str| format!("{}{inner}{}", "[".repeat(150), "]".repeat(150));
    check_refused(nest(&nest("1")), "limit");
    check_refused("- ".repeat(100_000), "limit");
    check_refused(format!("a: &a {}\nb: {}", nest("1"), nest("*a")), "nested deeper");
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    check_refused(format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>()), "aliases expand");
    check_refused(format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(200)), "aliases expand");
}

#[test]
fn output_is_block_style_with_ambiguous_text_quoted() {
    let object = value!({"a": [{"b": "yes", "c": ["0644", "1e3", "1:30", "100m"]}, [], {}], "d": {"on": "x\n\ny\n"}});
    let expected = "a:\n- b: \"yes\"\n  c:\n  - \"0644\"\n  - \"1e3\"\n  - \"1:30\"\n  - 100m\n- []\n- {}\nd:\n  \"on\": |\n    x\n\n    y\n";
    assert_eq!(String::from_utf8(to_vec(&object)).unwrap(), expected);
}

#[test]
fn any_text_is_read_back_as_it_was_written() {
    let pieces = [
        "a", "y", "0", "1", "e", ".", "-", "---", "...", " ", "\n", "\n", "\t", "\r", ":", "#", "\"", "'", "\\", "<<",
        "~", "é", "\u{85}", "\u{a0}", "\u{2028}", "\0", "|", "{", "_",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut texts: Vec<String> =
        (0..4000).map(|_| (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect()).collect();
    texts.push("k".repeat(2000));
    for text in &texts {
        let text = text.as_str();
        for value in [Value::from(text), value!({(text): [text, [text], {(text): text}]})] {
            assert_eq!(parse(&to_vec(&value)).unwrap().value, value);
        }
    }
}
