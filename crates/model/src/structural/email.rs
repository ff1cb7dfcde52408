//! The format `email`: one address of RFC 5322, with or without a name, as Go reads it.

use std::net::IpAddr;

const BLANKS: [char; 2] = [' ', '\t'];

/// Whether the text is an address. Each function below consumes its part from the start of a text, and returns the
/// rest.
pub(super) fn is_email(text: &str) -> bool {
    mailbox(text, true).and_then(comments) == Some("")
}

/// `a@b`, `Name <a@b>`, or a group of one, `Name: a@b;`.
fn mailbox(text: &str, may_be_group: bool) -> Option<&str> {
    if let Some(rest) = address(text) {
        return Some(rest);
    }
    let text = text.trim_start_matches(BLANKS);
    let rest = if text.starts_with('<') { text } else { name(text)? };
    match rest.strip_prefix(':') {
        Some(members) if may_be_group => comments(mailbox(members, false)?)?.strip_prefix(';'),
        _ => address(rest.strip_prefix('<')?)?.strip_prefix('>'),
    }
}

fn address(text: &str) -> Option<&str> {
    let text = text.trim_start_matches(BLANKS);
    let after_local = if text.starts_with("\"\"") { None } else { quoted(text).or_else(|| dotted(text)) };
    let domain = after_local?.strip_prefix('@')?.trim_start_matches(BLANKS);
    match domain.strip_prefix('[') {
        Some(literal) => literal.split_once(']').filter(|(ip, _)| ip.parse::<IpAddr>().is_ok()).map(|(_, rest)| rest),
        None => dotted(domain),
    }
}

/// One or more words, with comments after any of them.
fn name(text: &str) -> Option<&str> {
    let word = |text| quoted(text).or_else(|| atom(text));
    let mut rest = comments(word(text)?)?;
    while let Some(after) = word(rest) {
        rest = comments(after)?;
    }
    Some(rest)
}

fn atom(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(|it: char| !it.is_ascii_control() && !" ()<>[]:;@\\,\"".contains(it));
    (rest.len() < text.len()).then_some(rest)
}

/// An atom whose dots each stand between other characters.
fn dotted(text: &str) -> Option<&str> {
    atom(text).filter(|rest| text[..text.len() - rest.len()].split('.').all(|part| !part.is_empty()))
}

fn quoted(text: &str) -> Option<&str> {
    let mut characters = text.strip_prefix('"')?.chars();
    loop {
        let character = match characters.next()? {
            '"' => return Some(characters.as_str()),
            '\\' => characters.next()?,
            character => character,
        };
        if character.is_ascii_control() && character != '\t' {
            return None;
        }
    }
}

/// Any number of blanks, and of remarks in parentheses, which nest.
fn comments(text: &str) -> Option<&str> {
    let mut characters = text.chars();
    let mut depth = 0usize;
    loop {
        let rest = characters.as_str();
        match (characters.next(), depth) {
            (Some('('), _) => depth += 1,
            (Some(' ' | '\t'), _) => {}
            (_, 0) => return Some(rest),
            (Some(')'), _) => depth -= 1,
            (Some('\\'), _) => _ = characters.next(),
            (Some(_), _) => {}
            (None, _) => return None,
        }
    }
}
