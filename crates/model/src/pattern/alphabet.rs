//! Makes large sets of characters small.
//!
//! An automaton over UTF-8 needs hundreds of states for one `\p{L}`, and `\p{L}{1,256}` has 256 of them. But a pattern
//! tells apart only a few kinds of character: here, letters and the rest. So each kind outside ASCII gets one character
//! as its *symbol*, and both the pattern and the text are respelt in symbols. ASCII stands for itself.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, Repetition};

use super::classes::span;
use super::syntax::{Count, PatternNode, Tree};

/// The most states and transitions that an automaton may have. It then takes about 10 MiB.
const MAX_SIZE: usize = 250_000;
/// The most steps for sorting characters into kinds.
pub(super) const MAX_WORK: usize = 1_000_000;

const FIRST_SYMBOL: u32 = 0x80;

/// A pattern in symbols.
pub(super) struct Reduced {
    pub hir: Hir,
    pub alphabet: Alphabet,
    pub size: usize,
    pub work: usize,
}

/// The characters outside ASCII, cut into runs within which no class begins or ends.
pub(super) struct Alphabet {
    /// The first code point of each run, in order.
    starts: Vec<u32>,
    symbols: Vec<char>,
}

/// Respells the pattern in symbols. `None` if the pattern exceeds a limit.
pub(super) fn reduce(tree: &Tree) -> Option<Reduced> {
    let ends = tree.classes.keys().flatten().flat_map(|range| [range.start().into(), u32::from(range.end()) + 1]);
    let mut starts: Vec<u32> = ends.filter(|start| *start > FIRST_SYMBOL).chain([FIRST_SYMBOL]).collect();
    starts.sort_unstable();
    starts.dedup();

    let work: usize = tree.classes.keys().flatten().map(|range| runs(&starts, range).len()).sum();
    if work > MAX_WORK {
        return None;
    }
    crate::effort::spend(4 * work);
    let alphabet = Alphabet { symbols: assign_symbols(&starts, tree)?, starts };

    let mut classes = vec![ClassUnicode::empty(); tree.classes.len()];
    for (ranges, number) in &tree.classes {
        classes[*number] = alphabet.respell_class(ranges);
    }
    let size = size(&tree.root, &classes);
    (size <= MAX_SIZE).then(|| Reduced { hir: lower(&tree.root, &classes), alphabet, size, work: tree.work + 4 * work })
}

/// The numbers of the runs that a range covers.
fn runs(starts: &[u32], range: &ClassUnicodeRange) -> Range<usize> {
    let first = u32::from(range.start());
    let last = u32::from(range.end());
    starts.partition_point(|start| *start < first)..starts.partition_point(|start| *start <= last)
}

/// Gives the same symbol to the runs that are in the same classes.
fn assign_symbols(starts: &[u32], tree: &Tree) -> Option<Vec<char>> {
    let mut kinds = vec![0usize; starts.len()];
    let mut count = 0;
    for class in tree.classes.keys() {
        // The part of each kind that is in this class becomes a new kind.
        let mut parts = HashMap::new();
        for run in class.iter().flat_map(|range| runs(starts, range)) {
            kinds[run] = *parts.entry(kinds[run]).or_insert_with(|| {
                count += 1;
                count
            });
        }
    }
    let mut symbols = HashMap::new();
    let symbol = |kind| {
        let fresh = FIRST_SYMBOL + symbols.len() as u32;
        char::from_u32(*symbols.entry(kind).or_insert(fresh))
    };
    kinds.into_iter().map(symbol).collect()
}

impl Alphabet {
    fn respell_class(&self, ranges: &[ClassUnicodeRange]) -> ClassUnicode {
        let ascii = ranges.iter().filter_map(|range| span(range.start().into(), range.end().min('\x7f').into()));
        let symbols = ranges.iter().flat_map(|range| &self.symbols[runs(&self.starts, range)]);
        ClassUnicode::new(ascii.chain(symbols.map(|symbol| ClassUnicodeRange::new(*symbol, *symbol))))
    }

    /// The text with a symbol for each character.
    pub fn respell<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if text.is_ascii() {
            return Cow::Borrowed(text);
        }
        let symbol = |character: char| match self.starts.partition_point(|start| *start <= character.into()) {
            0 => character,
            after => self.symbols[after - 1],
        };
        text.chars().map(symbol).collect()
    }
}

fn size(node: &PatternNode, classes: &[ClassUnicode]) -> usize {
    match node {
        // Outside ASCII, each byte of a symbol is a state.
        PatternNode::Class(number) => {
            1 + classes[*number].iter().map(|range| range.end().len_utf8().pow(2)).sum::<usize>()
        }
        PatternNode::Look(_) => 1,
        PatternNode::Sequence(nodes) | PatternNode::Alternatives(nodes) => {
            1 + nodes.iter().map(|node| size(node, classes)).sum::<usize>()
        }
        PatternNode::Repeat(inner, count) => {
            let copies = count.most.unwrap_or(count.least).max(1) as usize;
            (size(inner, classes) + 2).saturating_mul(copies).min(MAX_SIZE + 1)
        }
    }
}

fn lower(node: &PatternNode, classes: &[ClassUnicode]) -> Hir {
    let all = |nodes: &[PatternNode]| nodes.iter().map(|node| lower(node, classes)).collect();
    match node {
        PatternNode::Class(number) => Hir::class(Class::Unicode(classes[*number].clone())),
        PatternNode::Look(look) => Hir::look(*look),
        PatternNode::Sequence(nodes) => Hir::concat(all(nodes)),
        PatternNode::Alternatives(nodes) => Hir::alternation(all(nodes)),
        PatternNode::Repeat(inner, Count { least, most, is_greedy }) => {
            let sub = Box::new(lower(inner, classes));
            Hir::repetition(Repetition { min: *least, max: *most, greedy: *is_greedy, sub })
        }
    }
}
