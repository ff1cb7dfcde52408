//! Makes up expressions from the forms in `grammar.txt`.

use std::collections::BTreeMap;

use fastrand::Rng;

const MAX_DEPTH: usize = 4;
/// One part in so many is of the wrong sort, and one in so many is made `dyn`.
const WRONG_SORT: usize = 60;
const MADE_DYNAMIC: usize = 25;

pub struct Grammar<'a> {
    forms: BTreeMap<&'a str, Vec<Form<'a>>>,
    dice: Rng,
}

#[derive(Clone, Copy)]
struct Form<'a> {
    text: &'a str,
    /// The loop variable that it needs.
    local: Option<&'a str>,
}

impl<'a> Grammar<'a> {
    pub fn new(text: &'a str, seed: u64) -> Self {
        let form = |line: &'a str| match line.split_once(": ") {
            Some((local, text)) if local.len() == 1 => Form { text, local: Some(local) },
            _ => Form { text: line, local: None },
        };
        let sections = text.split("\n\n").skip(1).map(|section| {
            let (heading, lines) = section.split_once('\n').unwrap();
            (heading.trim_matches(['[', ']']), lines.lines().map(form).collect())
        });
        Self { forms: sections.collect(), dice: Rng::with_seed(seed) }
    }

    pub fn expression(&mut self) -> String {
        let depth = self.dice.usize(2..=MAX_DEPTH);
        self.expand("any", &[], depth)
    }

    fn expand(&mut self, sort: &str, locals: &[&'a str], depth: usize) -> String {
        let mut parts = self.choose(sort, locals, depth).split("@{");
        let mut expression = parts.next().unwrap().to_owned();
        for part in parts {
            let (hole, rest) = part.split_once('}').unwrap();
            let mut words = hole.split(' ');
            let sort = words.next().filter(|_| self.dice.usize(..WRONG_SORT) > 0).unwrap_or("any");
            let locals: Vec<&str> = words.chain(locals.iter().copied()).collect();
            let inner = self.expand(sort, &locals, depth.saturating_sub(1));
            expression += &if self.dice.usize(..MADE_DYNAMIC) == 0 { format!("dyn({inner})") } else { inner };
            expression += rest;
        }
        expression
    }

    /// Favours the loop variables, and ends the expression once there is no `depth` left.
    fn choose(&mut self, sort: &str, locals: &[&str], depth: usize) -> &'a str {
        let usable = self.forms[sort].iter().filter(|form| form.local.is_none_or(|local| locals.contains(&local)));
        let (wants_local, wants_leaf) = (self.dice.bool(), depth == 0 || self.dice.usize(..5) == 0);
        let favoured: Vec<&Form> = (usable.clone())
            .filter(|form| wants_local && form.local.is_some() || wants_leaf && !form.text.contains("@{"))
            .collect();
        let choices = if favoured.is_empty() { usable.collect() } else { favoured };
        choices[self.dice.usize(..choices.len())].text
    }
}
