//! Texts of which every match of a pattern contains one.

use super::syntax::{PatternNode, Tree};
use crate::Str;

/// `None` if no such texts are known.
pub(super) fn of(tree: &Tree) -> Option<Vec<Str>> {
    let mut letters = vec![None; tree.classes.len()];
    for (ranges, number) in &tree.classes {
        if let [only] = &ranges[..] {
            letters[*number] = Some(only.start()).filter(|letter| *letter == only.end());
        }
    }
    Letters(letters).telltales(&tree.root)
}

/// For each class, its character if it has just one.
struct Letters(Vec<Option<char>>);

impl Letters {
    fn of(&self, node: &PatternNode) -> Option<char> {
        if let PatternNode::Class(number) = node { self.0[*number] } else { None }
    }

    fn telltales(&self, node: &PatternNode) -> Option<Vec<Str>> {
        match node {
            PatternNode::Class(_) => Some(vec![Str::from_iter([self.of(node)?])]),
            PatternNode::Look(_) => None,
            PatternNode::Repeat(inner, count) => self.telltales(inner).filter(|_| count.least > 0),
            PatternNode::Alternatives(choices) => {
                choices.iter().map(|choice| self.telltales(choice)).collect::<Option<Vec<_>>>().map(|it| it.concat())
            }
            // The longer a text is, the more seldom it occurs by chance.
            PatternNode::Sequence(parts) => {
                let runs = parts.chunk_by(|a, b| self.of(a).is_some() && self.of(b).is_some());
                let known = runs.filter_map(|run| match run {
                    [part] => self.telltales(part),
                    letters => Some(vec![letters.iter().filter_map(|letter| self.of(letter)).collect()]),
                });
                known.max_by_key(|texts| texts.iter().map(Str::len).min())
            }
        }
    }
}
