//! Finds the field paths that a source file spells out in strings.

use std::collections::{BTreeSet, HashMap};

use super::tokens::Token::{self, Sign, Text, Word};
use super::tokens::{split_group, split_items, tokenize};

/// The methods of `Value`, `Map` and `Cursor` whose first argument is a path, and which return what is there.
const NAVIGATORS: [&str; 7] = ["at", "at_mut", "entry", "field", "get", "get_mut", "take"];

/// The methods whose first argument is a path, and which return something else.
const ACCESSORS: [&str; 8] =
    ["contains_key", "each_mut", "has", "insert_unless_null", "push", "remove", "set", "set_default"];

/// The methods whose second argument is a path, or a list of paths.
const COMPARERS: [&str; 2] = ["copy_from", "immutable"];

/// What was found in one file.
#[derive(Default)]
pub struct WrittenPaths {
    /// Dotted paths. Steps that follow each other are joined: `pod["spec"].at("os.name")` gives `spec.os.name`.
    pub paths: BTreeSet<String>,
    /// Lists of strings that look like paths, but may as well be verbs or other words.
    pub lists: Vec<Vec<String>>,
}

impl WrittenPaths {
    pub fn of(source: &str) -> Self {
        let tokens = tokenize(source);
        let mut found = Self::default();
        found.read_accesses(&tokens, HashMap::new());
        found.read_literals(&tokens);
        found.read_helper_calls(&tokens);
        found
    }

    /// Follows chains of accesses, also through `let`. `variables` has the path that each known variable stands for.
    fn read_accesses<'a>(&mut self, mut tokens: &[Token<'a>], mut variables: HashMap<&'a str, String>) {
        loop {
            tokens = match tokens {
                [] => return,
                [Word("let"), Word(name), Sign('='), value @ ..] => {
                    let value = value.strip_prefix(&[Sign('&')]).unwrap_or(value);
                    let (path, rest) = self.read_chain(value, &variables);
                    match (path, rest) {
                        (Some(path), [Sign(';'), ..]) => variables.insert(name, path),
                        _ => variables.remove(name),
                    };
                    rest
                }
                [Word(_), Sign('.' | '['), ..] | [Sign('.'), Word(_), Sign('('), ..] => {
                    match self.read_chain(tokens, &variables) {
                        (_, rest) if rest.len() == tokens.len() => &rest[1..],
                        (_, rest) => rest,
                    }
                }
                // A variable that stands alone may be in a pattern that shadows it.
                [Word(name), rest @ ..] | [Sign('.'), Word(name), rest @ ..] => {
                    variables.remove(name);
                    if let [Sign('['), ..] = rest { self.read_chain(rest, &variables).1 } else { rest }
                }
                [Sign(')' | ']' | '?'), rest @ ..] if matches!(rest, [Sign('['), ..]) => {
                    self.read_chain(rest, &variables).1
                }
                [Sign('{'), ..] => {
                    let (block, rest) = split_group(tokens);
                    self.read_accesses(block, variables.clone());
                    rest
                }
                [_, rest @ ..] => rest,
            }
        }
    }

    /// Reads a chain such as `pod["spec"].at("os")`. Returns its path if it leads to a value, and the tokens left.
    fn read_chain<'t, 'a>(
        &mut self,
        mut tokens: &'t [Token<'a>],
        variables: &HashMap<&str, String>,
    ) -> (Option<String>, &'t [Token<'a>]) {
        let mut path = None;
        if let [Word(name), Sign('.' | '['), ..] = tokens {
            if matches!(*name, "in" | "mut" | "return") {
                return (None, &tokens[1..]);
            }
            path = variables.get(name).cloned();
            tokens = &tokens[1..];
        }
        loop {
            let (step, rest) = match tokens {
                [Sign('['), Text(step), Sign(']'), rest @ ..] => (step, rest),
                [Sign('.'), Word(method), Sign('('), Text(step), Sign(')'), rest @ ..]
                    if NAVIGATORS.contains(method) =>
                {
                    (step, rest)
                }
                _ => break,
            };
            path = self.add(path.as_deref(), step);
            tokens = rest;
        }

        if let [Sign('.'), Word(method), Sign('('), ..] = tokens {
            let arguments = split_items(split_group(&tokens[2..]).0);
            let steps = match arguments[..] {
                // `Vec::push` has one argument.
                [_] if *method == "push" => Vec::new(),
                [[Text(step)], ..] if ACCESSORS.contains(method) => vec![*step],
                [_, second] if COMPARERS.contains(method) => texts(second),
                _ => Vec::new(),
            };
            for step in steps {
                self.add(path.as_deref(), step);
            }
        }
        (path, tokens)
    }

    /// Notes a step from `parent`, and returns the whole path. A label's key or a header's name ends the path.
    fn add(&mut self, parent: Option<&str>, step: &str) -> Option<String> {
        if !is_path(step) {
            return None;
        }
        let path = parent.map_or(step.to_owned(), |parent| format!("{parent}.{step}"));
        self.paths.insert(path.clone());
        Some(path)
    }

    /// Reads lists of strings, and strings anywhere that start at the top of an object.
    fn read_literals(&mut self, tokens: &[Token<'_>]) {
        for (at, token) in tokens.iter().enumerate() {
            match token {
                Text(text) if ["metadata.", "spec.", "status."].iter().any(|top| text.starts_with(top)) => {
                    self.add(None, text);
                }
                Sign('[') => self.read_list(&split_items(split_group(&tokens[at..]).0)),
                _ => {}
            }
        }
    }

    /// A list of tuples counts as one list for each position in the tuples.
    fn read_list(&mut self, items: &[&[Token<'_>]]) {
        let mut columns: HashMap<usize, Vec<String>> = HashMap::new();
        for item in items {
            let cells = if item[0] == Sign('(') { split_items(split_group(item).0) } else { vec![*item] };
            for (position, cell) in cells.into_iter().enumerate() {
                if let [Text(text)] = cell {
                    columns.entry(position).or_default().push((*text).to_owned());
                }
            }
        }
        self.lists.extend(columns.into_values().filter(|column| column.iter().all(|text| is_path(text))));
    }

    /// Reads the calls of this file's functions and closures that use one of their parameters as a path.
    fn read_helper_calls(&mut self, tokens: &[Token<'_>]) {
        let suffixes = || (0..tokens.len()).map(|at| &tokens[at..]);
        for (helper, position) in suffixes().flat_map(path_parameters) {
            for suffix in suffixes().filter(|suffix| suffix.starts_with(&[Word(helper), Sign('(')])) {
                if let Some([Text(path)]) = split_items(split_group(&suffix[1..]).0).get(position) {
                    self.add(None, path);
                }
            }
        }
    }
}

/// If a function or a named closure starts here: its name with the position of each parameter that it uses as a path.
fn path_parameters<'a>(tokens: &[Token<'a>]) -> Vec<(&'a str, usize)> {
    let find = |tokens: &[Token<'_>], signs: &str| {
        tokens.iter().position(|token| matches!(token, Sign(sign) if signs.contains(*sign))).unwrap_or(tokens.len())
    };
    let (name, parameters, rest) = match tokens {
        [Word("fn"), Word(name), rest @ ..] => {
            let (parameters, rest) = split_group(&rest[find(rest, "(")..]);
            (name, parameters, &rest[find(rest, "{;")..])
        }
        [Word("let"), Word(name), Sign('='), Sign('|'), rest @ ..] => {
            let end = find(rest, "|");
            (name, &rest[..end], &rest[end + 1..])
        }
        _ => return Vec::new(),
    };
    let body = if rest[0] == Sign('{') { split_group(rest).0 } else { &rest[..find(rest, ";")] };

    let is_used_as_path = |parameter: Token<'_>| {
        body.windows(3).any(|window| match *window {
            [Sign('['), index, Sign(']')] => index == parameter,
            [Word(method), Sign('('), argument] => {
                argument == parameter
                    && ["at", "at_mut", "each_mut", "field", "has", "set", "set_default", "take"].contains(&method)
            }
            _ => false,
        })
    };
    let parameters = split_items(parameters).into_iter().filter(|parameter| !parameter.contains(&Word("self")));
    parameters.enumerate().filter(|(_, parameter)| is_used_as_path(parameter[0])).map(|(at, _)| (*name, at)).collect()
}

fn texts<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    tokens.iter().filter_map(|token| if let Text(text) = token { Some(*text) } else { None }).collect()
}

/// Whether the text is names in lower camel case, with dots between them.
fn is_path(text: &str) -> bool {
    text.split('.').all(|name| {
        name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric())
    })
}
