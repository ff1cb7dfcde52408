//! Regular expressions as Go has them: the syntax of RE2, accepted, refused and matched alike.
//!
//! `syntax` reads a pattern into a tree over sets of characters, `alphabet` makes those sets small, and `search` runs the
//! automata of `regex-automata` on the result.

mod alphabet;
mod classes;
mod escapes;
mod search;
mod syntax;
mod telltales;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use self::alphabet::Reduced;
use self::search::Searcher;
use crate::{Str, effort};

const MAX_SOURCE_BYTES: usize = 64 * 1024;
const TOO_LARGE: &str = "expression too large";

/// A valid regular expression. Its automata are built when it is first used, as most of those in a CRD never are.
pub struct Pattern {
    source: Box<str>,
    /// The steps that it has taken to read.
    work: usize,
    /// The states and transitions of its automaton, roughly.
    size: usize,
    searcher: OnceLock<Box<Searcher>>,
}

/// Why Go refuses a pattern, in Go's words; or that it passes a limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("error parsing regexp: {problem}: `{part}`")]
pub struct PatternError {
    problem: &'static str,
    part: String,
    work: usize,
}

impl PatternError {
    fn new(problem: &'static str, part: &str) -> Self {
        Self { problem, part: part.into(), work: part.len() }
    }

    /// The steps that it has taken to find the fault.
    pub fn work(&self) -> usize {
        self.work
    }
}

/// A callback that is told of a search's work beyond reading the text once, in steps of about ten nanoseconds, and may
/// stop the search with an error. Ordinary searches do no such work.
pub type Toll<'a, E> = &'a mut dyn FnMut(usize) -> Result<(), E>;

impl Pattern {
    /// Checks the syntax and the limits. A pattern that passes can be searched for.
    pub fn new(source: &str) -> Result<Self, PatternError> {
        let Reduced { work, size, .. } = reduce(source)?;
        Ok(Self { source: source.into(), work, size, searcher: OnceLock::new() })
    }

    /// The expression as it was written.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The steps that it takes to read the pattern and to build its automata, for a caller that meets it at run time.
    pub fn preparation(&self) -> usize {
        2 * self.work + 10 * self.size
    }

    /// Whether it matches anywhere in `text`.
    pub fn is_match<E>(&self, text: &str, toll: Toll<'_, E>) -> Result<bool, E> {
        effort::spend(text.len());
        self.searcher().is_match(text, toll)
    }

    /// The first `most` matches that do not overlap.
    pub fn find<E>(&self, text: &str, most: usize, toll: Toll<'_, E>) -> Result<Vec<Range<usize>>, E> {
        effort::spend(text.len());
        self.searcher().find(text, most, toll)
    }

    /// Texts of which every match contains one, if any are known.
    pub fn telltales(&self) -> Option<Vec<Str>> {
        effort::spend(self.work);
        telltales::of(&syntax::parse(&self.source).ok()?)
    }

    fn searcher(&self) -> &Searcher {
        self.searcher.get_or_init(|| {
            effort::spend(self.preparation());
            Box::new(Searcher::new(reduce(&self.source).expect("`new` has read the same source")))
        })
    }
}

fn reduce(source: &str) -> Result<Reduced, PatternError> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(PatternError::new(TOO_LARGE, &source[..source.floor_char_boundary(100)]));
    }
    let tree = syntax::parse(source)?;
    let work = tree.work + alphabet::MAX_WORK;
    alphabet::reduce(&tree).ok_or_else(|| PatternError { work, ..PatternError::new(TOO_LARGE, source) })
}

impl fmt::Debug for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Pattern").field(&self.source).finish()
    }
}
