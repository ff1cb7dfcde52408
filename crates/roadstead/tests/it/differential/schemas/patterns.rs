//! Generated regular expressions: whether they are accepted, in which words they are refused, and what they find.

use super::{CRDS, Pair, crd, object, verdict, version};
use crate::harness::{Value, value};

/// Between blanks.
const PIECES: &str = r"a a b b K é 日 1 - . . ^ $ | | * * + ? *? +? {2} {0,2} {1,}? {,1} {2,1} {600} { } ( ) (a|) (|a) (a*) (?:ab|a)
    (?i) (?s) (?m) (?U) (?i:k) (?-i) (?P<n>a) (?=a) [ ] [^ [a-c] [^a] [é-日] [\w-.] []a] [b-a] [[:alpha:]] [[:^lower:]] [:x:]
    \w \W \d \s \S \b \B \A \z \Z \n \. \_ \1 \101 \x41 \x{e9} \xg \u00e9 \Q.\E \pL \PL \p{Lu} \p{^Ll} \p{Han} \p{Latn}
    [\p{L}\p{N}_] [^\pL\s] \p{Cn} \";

const TEXTS: [&str; 8] = ["", "a", "aab", "bKk\u{212a}", "aéÉa b", "日本1-.", "a\nb\n", "_]{A}\t"];

pub(super) fn compare(pair: &mut Pair) {
    let pieces: Vec<_> = PIECES.split_whitespace().collect();
    let rounds = pair.rounds;
    let mut generate = || (0..pair.dice.usize(1..6)).map(|_| *pair.pick(&pieces)).collect::<String>();
    let patterns: Vec<_> = (0..5 * rounds).map(|_| generate()).collect();

    let rule = "self.found == ''";
    let wording = "'<%s>%s'.format([self.text.find(self.pattern), self.text.findAll(self.pattern)])";
    let text = value!({"type": "string", "maxLength": 100});
    let search = value!({
        "type": "object",
        "properties": {"pattern": &text, "text": &text, "found": &text},
        "x-kubernetes-validations": [
            {"rule": "self.text.matches(self.pattern)"},
            {"rule": rule, "messageExpression": wording},
        ],
    });
    let fields = value!({"searches": {"type": "array", "maxItems": 1000, "items": search}});
    let path = pair.define("Finder", &version(fields)) + "?dryRun=All";

    for batch in patterns.chunks(50) {
        let mut schemas = Value::object();
        for (index, pattern) in batch.iter().enumerate() {
            schemas.set(&format!("p{index}"), value!({"type": "string", "pattern": pattern.as_str()}));
        }
        let declared = crd("Matcher", &version(schemas));
        pair.compare("patterns", |client| verdict(client.post(&format!("{CRDS}?dryRun=All"), &declared)));

        let valid = batch.iter().filter(|pattern| roadstead_model::Pattern::new(pattern).is_ok());
        let with_texts =
            |pattern: &String| TEXTS.map(|text| value!({"pattern": pattern.as_str(), "text": text, "found": "?"}));
        let searches: Value = valid.flat_map(with_texts).collect();
        let finder = object("Finder", value!({"searches": &searches}));
        pair.compare("searches", |client| {
            let causes = client.post(&path, &finder).refused(422, "searches[0]").take("details.causes");
            let explain = |cause: &Value| {
                let index: usize = cause["field"].str().trim_matches(|it: char| !it.is_ascii_digit()).parse().unwrap();
                format!("{}: {}", searches[index], cause["message"])
            };
            causes.items().iter().map(explain).collect()
        });
    }
}
