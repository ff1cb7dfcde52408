//! How a rule spells a property whose name is no identifier: `__namespace__`, `max__dash__age`.

use std::borrow::Cow;

const KEYWORDS: [&str; 21] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];
const ESCAPES: [(&str, &str); 4] = [("underscores", "__"), ("dot", "."), ("dash", "-"), ("slash", "/")];

pub(super) fn is_keyword(word: &str) -> bool {
    KEYWORDS.contains(&word)
}

pub(super) fn escape(property: &str) -> String {
    if is_keyword(property) {
        return format!("__{property}__");
    }
    ESCAPES.iter().fold(property.to_owned(), |text, (word, meaning)| text.replace(meaning, &format!("__{word}__")))
}

/// The property that an identifier stands for, unless it has an escape that means nothing.
pub(super) fn unescape(identifier: &str) -> Option<Cow<'_, str>> {
    if !identifier.contains('_') {
        return Some(identifier.into());
    }
    if let Some((word, "")) = split_escape(identifier).filter(|(word, _)| is_keyword(word)) {
        return Some(word.into());
    }
    let mut property = String::new();
    let mut rest = identifier;
    while let Some(letter) = rest.chars().next() {
        if let Some((word, after)) = split_escape(rest) {
            property.push_str(ESCAPES.iter().find(|(known, _)| *known == word)?.1);
            rest = after;
        } else {
            property.push(letter);
            rest = &rest[letter.len_utf8()..];
        }
    }
    Some(property.into())
}

/// The word of the `__word__` that the text starts with, and what follows.
fn split_escape(text: &str) -> Option<(&str, &str)> {
    let (word, rest) = text.strip_prefix("__")?.split_once('_')?;
    rest.strip_prefix('_').filter(|_| !word.is_empty()).map(|rest| (word, rest))
}
