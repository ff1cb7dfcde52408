//! Just enough of Rust's syntax to tell code from comments and strings.

/// A piece of source text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// An identifier, a keyword or a number.
    Word(&'a str),
    /// What is between the quotes of a string literal, with escapes as written.
    Text(&'a str),
    /// Any other character.
    Sign(char),
}

use Token::{Sign, Text, Word};

/// The tokens of a file, without comments, character literals and items under `#[cfg(test)]`.
pub fn tokenize(source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start();
    while !rest.is_empty() {
        let (token, length) = first_token(rest);
        tokens.extend(token);
        rest = rest[length..].trim_start();
    }
    without_test_items(&tokens)
}

/// The token that `text` starts with, unless it is one to skip, and its length in bytes.
fn first_token(text: &str) -> (Option<Token<'_>>, usize) {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';

    if text.starts_with("//") {
        return (None, text.find('\n').unwrap_or(text.len()));
    }
    if let Some(raw) = text.strip_prefix('r').or(text.strip_prefix("br"))
        && let Some(inside) = raw.trim_start_matches('#').strip_prefix('"')
    {
        let closer = format!("\"{}", "#".repeat(raw.len() - inside.len() - 1));
        let end = inside.find(&closer).unwrap();
        return (Some(Text(&inside[..end])), text.len() - inside.len() + end + closer.len());
    }

    let mut letters = text.chars();
    match (letters.next().unwrap(), letters.next(), letters.next()) {
        ('"', ..) => {
            let end = closing_quote(text);
            (Some(Text(&text[1..end])), end + 1)
        }
        ('\'', Some('\\'), _) | ('\'', _, Some('\'')) => (None, closing_quote(text) + 1),
        (letter, ..) if is_in_word(letter) => {
            let end = text.find(|letter| !is_in_word(letter)).unwrap_or(text.len());
            (Some(Word(&text[..end])), end)
        }
        (sign, ..) => (Some(Sign(sign)), sign.len_utf8()),
    }
}

/// Where the quote that `text` starts with is closed.
fn closing_quote(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut end = 1;
    while bytes[end] != bytes[0] {
        end += if bytes[end] == b'\\' { 2 } else { 1 };
    }
    end
}

fn without_test_items<'a>(mut tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let mut kept = Vec::new();
    loop {
        tokens = match tokens {
            [] => return kept,
            [Sign('#'), Sign('['), Word("cfg"), Sign('('), Word("test"), Sign(')'), Sign(']'), item @ ..] => {
                let end = item.iter().position(|token| matches!(token, Sign(';' | '{'))).unwrap();
                if item[end] == Sign('{') { split_group(&item[end..]).1 } else { &item[end + 1..] }
            }
            [token, rest @ ..] => {
                kept.push(*token);
                rest
            }
        }
    }
}

/// Splits tokens that start with a bracket into those inside it and those after its partner.
pub fn split_group<'t, 'a>(tokens: &'t [Token<'a>]) -> (&'t [Token<'a>], &'t [Token<'a>]) {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Sign('(' | '[' | '{') => depth += 1,
            Sign(')' | ']' | '}') if depth == 1 => return (&tokens[1..at], &tokens[at + 1..]),
            Sign(')' | ']' | '}') => depth -= 1,
            _ => {}
        }
    }
    panic!("a bracket is not closed");
}

/// Splits at the commas that are in no bracket.
pub fn split_items<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut depth = 0;
    let is_separator = |token: &Token<'_>| {
        match token {
            Sign('(' | '[' | '{') => depth += 1,
            Sign(')' | ']' | '}') => depth -= 1,
            _ => {}
        }
        depth == 0 && *token == Sign(',')
    };
    tokens.split(is_separator).filter(|item| !item.is_empty()).collect()
}

#[test]
fn comments_characters_and_test_items_hide_no_code() {
    let source = r##"
        a('"', '\'', "x\"y") // "comment"
        #[cfg(test)] mod tests { fn b() { "test" } }
        &'c r#"raw " text"#
    "##;
    let call = [Word("a"), Sign('('), Sign(','), Sign(','), Text(r#"x\"y"#), Sign(')')];
    assert_eq!(tokenize(source), [&call[..], &[Sign('&'), Sign('\''), Word("c"), Text("raw \" text")]].concat());
}
