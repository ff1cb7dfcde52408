//! Bodies in YAML with a character or two out of place: whether they are read, and as what.

use super::{Pair, version};
use crate::harness::value;

const SAMPLES: [&str; 7] = [
    "  b: \"x\\ty\n    z\"\n  c: [p, q, -]\n",
    "- b: 1\n  c: 'x''s'\n- {k: v, l: [1], \"m\":n}\n- - 0x1f\n",
    "  a: |\n    x\n\n    y\n  b: >-\n    z\n     w\n    v\n  c: w\n    v\n",
    "  a: &n {p: 1}\n  b:\n    <<: *n\n    q: # c\n    - r\n",
    "  ? a\n  : - !!str 1\n    - &m\n      b: 1e3\n  c: [d: e, ? f]\n",
    "  a: |2+\n     x\n\n  b: {\n    c: d,\n  }\n",
    "  - yes\n  -\n  - a:b # c\n  - ~\n",
];

const STRAYS: [&str; 28] = [
    "", "", " ", "\t", "\n", "\r\n", "\n  ", "#", " #", "-", "- ", ":", ": ", ",", "?", "[", "]", "{", "}", "\"", "'",
    "\\", "|", ">", "!", "&", "*", "\u{2028}",
];

pub(super) fn compare(pair: &mut Pair) {
    let fields = value!({"spec": {"x-kubernetes-preserve-unknown-fields": true}});
    let path = pair.define("Sheet", &version(fields)) + "?dryRun=All";
    for _ in 0..2 * pair.rounds {
        let mut text = pair.pick(&SAMPLES).to_string();
        for _ in 0..pair.dice.u8(1..3) {
            let at = text.floor_char_boundary(pair.dice.usize(..text.len()));
            let end = text.ceil_char_boundary(at + pair.dice.usize(..2));
            text.replace_range(at..end, pair.pick::<&str>(&STRAYS));
        }
        let body = format!("apiVersion: example.com/v1\nkind: Sheet\nmetadata: {{name: a}}\nspec:\n{text}");
        pair.compare(format_args!("{text:?}"), |client| {
            let reply = client.send("POST", &path, "application/yaml", body.as_str());
            [format!("{} {}", reply.code, reply.body["spec"])].into()
        });
    }
}
