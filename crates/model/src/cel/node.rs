//! What an expression is compiled to: a tree with its names resolved and its functions chosen.

use super::Pattern;
use super::library::Function;
use crate::{Str, Value};

#[derive(Debug)]
pub(super) enum Node {
    /// A literal that JSON can hold, lists and maps of such included.
    Constant(Value),
    Uint(u64),
    Bytes(Box<[u8]>),
    Type(&'static str),
    Pattern(Box<Pattern>),
    /// By its place among the program's variables.
    Variable(usize),
    /// A variable of a macro, counted from the outermost.
    Local(usize),
    Composite(Str),
    /// `a.b` and `a[b]`, in their several forms.
    Member(Lookup, Box<[Node; 2]>),
    /// `||` if true, `&&` if false: the value that settles the matter.
    Logic(bool, Box<[Node]>),
    Conditional(Box<[Node; 3]>),
    /// Each item with whether it is optional.
    List(Box<[(Node, bool)]>),
    Map(Box<[(Node, Node, bool)]>),
    /// The first of the functions that takes the arguments' types.
    Call(Box<[&'static Function]>, Box<[Node]>),
    Loop(Box<Loop>),
    /// The second node, with a local that the first provides.
    Bind(Binding, Box<[Node; 2]>),
    /// `a.or(b)`, which does not evaluate `b` in vain.
    Or(Box<[Node; 2]>),
    /// `a.orValue(b)`, likewise.
    OrValue(Box<[Node; 2]>),
}

impl Node {
    /// Adds the longest chains of constant names that start at the variable.
    pub fn collect_reads(&self, variable: usize, paths: &mut Vec<Vec<Str>>) {
        let parts: Vec<&Self> = match self {
            Self::Member(Lookup::Presence, _) if self.chain(variable).is_some() => return,
            _ if let Some(path) = self.chain(variable) => return paths.push(path),
            Self::Member(_, pair) | Self::Bind(_, pair) | Self::Or(pair) | Self::OrValue(pair) => pair.iter().collect(),
            Self::Logic(_, parts) | Self::Call(_, parts) => parts.iter().collect(),
            Self::Conditional(parts) => parts.iter().collect(),
            Self::List(items) => items.iter().map(|(item, _)| item).collect(),
            Self::Map(entries) => entries.iter().flat_map(|(key, value, _)| [key, value]).collect(),
            Self::Loop(fold) => [&fold.range, &fold.body].into_iter().chain(&fold.filter).collect(),
            _ => return,
        };
        parts.into_iter().for_each(|part| part.collect_reads(variable, paths));
    }

    fn chain(&self, variable: usize) -> Option<Vec<Str>> {
        match self {
            Self::Variable(position) if *position == variable => Some(Vec::new()),
            Self::Member(_, pair) if let [holder, Self::Constant(Value::String(name))] = &**pair => {
                let mut path = holder.chain(variable)?;
                path.push(name.clone());
                Some(path)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lookup {
    Required,
    Optional,
    Presence,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Binding {
    Plain,
    OptMap,
    OptFlatMap,
}

#[derive(Debug)]
pub(super) struct Loop {
    pub fold: Fold,
    /// Whether it has a local for the index or key and another for the value.
    pub pairs: bool,
    pub range: Node,
    pub filter: Option<Node>,
    pub body: Node,
}

/// What a loop makes of the values of its body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fold {
    All,
    Exists,
    ExistsOne,
    List,
    Map,
    MapEntries,
    SortBy,
}
