//! The part of a message that a test would quote.

/// What ends the opening clause of a detail. After it come explanations, examples and other libraries' errors.
const CLAUSE_ENDS: [&str; 4] = ["\n", ": ", "; ", " ("];

/// How many characters of a bad value are compared. Roadstead cuts long ones short.
const VALUE_LENGTH: usize = 200;

/// The numbers that may be a node port that a server has picked.
const NODE_PORTS: std::ops::RangeInclusive<u16> = 30_000..=32_767;

/// A cause's message as its type, its bad value and the opening clause of its detail.
pub fn of_cause(message: &str) -> String {
    let (kind, rest) = message.split_once(": ").unwrap_or((message, ""));
    let shows_value = !["Required value", "Forbidden", "Too long", "Internal error"].contains(&kind);
    let (value, detail) = rest.split_at(if shows_value { value_length(rest) } else { 0 });
    let detail = detail.strip_prefix(": ").unwrap_or(detail);
    blur(&format!("{kind}: {}: {}", comparable(value), opening_clause(detail)))
}

/// A `Warning` header as its subject, which is mostly a path, and the opening clause of what it says about that.
pub fn of_warning(header: &str) -> String {
    let text = header.trim_start_matches("299 - \"").trim_end_matches('"');
    let (subject, detail) = text.split_once(": ").unwrap_or((text, ""));
    match subject.split_once("; ") {
        Some((opening, _)) => opening.into(),
        None => format!("{subject}: {}", opening_clause(detail)),
    }
}

fn opening_clause(detail: &str) -> &str {
    if detail.starts_with("supported values") || detail.starts_with("valid values") {
        return detail;
    }
    let end = CLAUSE_ENDS.iter().filter_map(|end| detail.find(end)).min();
    &detail[..end.unwrap_or(detail.len())]
}

/// How many bytes at the start of `text` are a bad value. Some messages show none.
fn value_length(text: &str) -> usize {
    let is_word = ["null", "true", "false"].iter().any(|word| text.starts_with(word));
    if !is_word && !text.starts_with(|first: char| "\"[{-".contains(first) || first.is_ascii_digit()) {
        return 0;
    }
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    for (at, letter) in text.char_indices() {
        match letter {
            '…' => return at + letter.len_utf8(),
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '[' | '{' => depth += 1,
            ']' | '}' => depth -= 1,
            ':' if depth == 0 => return at,
            _ => {}
        }
    }
    text.len()
}

/// Go's structs have their fields in an order that the API does not tell, and an empty list or map is stored as none.
fn comparable(value: &str) -> String {
    let has_go_name =
        |key: &str| key.starts_with(char::is_uppercase) && key.split('"').nth(1).is_some_and(|it| it.starts_with(':'));
    match value {
        _ if value.split("{\"").chain(value.split(",\"")).any(has_go_name) && !value.starts_with('"') => {
            "<struct>".into()
        }
        "[]" | "{}" => "null".into(),
        _ if value.parse().is_ok_and(|port: u16| NODE_PORTS.contains(&port)) => "<chosen>".into(),
        _ => value.chars().take(VALUE_LENGTH).collect(),
    }
}

/// Leaves out the uids and the cluster IPs that a server has picked.
fn blur(text: &str) -> String {
    let words = text.split_inclusive(['"', '\'']).map(|word| {
        let bare = word.trim_end_matches(['"', '\'']);
        let is_uid = bare.len() == 36 && bare.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
        if is_uid || bare.starts_with("10.96.") { "<chosen>\"" } else { word }
    });
    words.collect()
}
