//! What an expression is compiled to: a tree with its names resolved and its functions chosen.

use super::Pattern;
use super::library::Overload;
use crate::{Str, Value};

#[derive(Debug)]
pub(super) enum ExprNode {
    /// A literal that JSON can hold, including lists and maps of literals.
    Constant(Value),
    Uint(u64),
    Bytes(Box<[u8]>),
    Type(&'static str),
    Pattern(Box<Pattern>),
    /// A declared variable, by its position among the program's variables.
    Variable(usize),
    /// A variable of a macro, counted from the outermost.
    Local(usize),
    Composite(Lookup, Str),
    Member(Box<MemberAccess>),
    /// `||` if true, `&&` if false. The flag is the operand's value that decides the result.
    Logic(bool, Box<[ExprNode]>),
    Conditional(Box<[ExprNode; 3]>),
    List {
        /// Each with whether it is optional.
        items: Box<[(ExprNode, bool)]>,
        is_constant: bool,
    },
    Map {
        entries: Box<[(ExprNode, ExprNode, bool)]>,
        is_constant: bool,
    },
    Initializer(Box<Initializer>),
    Call(Call),
    Loop(Box<Loop>),
    /// The second node, with a local that the first provides.
    Bind(Binding, Box<[ExprNode; 2]>),
    /// `a.or(b)`, which does not evaluate `b` in vain.
    Or(Box<[ExprNode; 2]>),
    /// `a.orValue(b)`, likewise.
    OrValue(Box<[ExprNode; 2]>),
}

impl ExprNode {
    /// Whether Kubernetes would compute it while compiling.
    pub fn is_constant(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Uint(_) | Self::Bytes(_) | Self::Type(_) => true,
            Self::List { is_constant, .. } | Self::Map { is_constant, .. } => *is_constant,
            Self::Call(call) => call.is_free && call.arguments.len() == 1,
            _ => false,
        }
    }

    /// Adds the longest chains of constant names that start at the variable.
    pub fn collect_reads(&self, variable: usize, paths: &mut Vec<Vec<Str>>) {
        match self {
            Self::Member(member) if member.lookup == Lookup::Presence && self.chain(variable).is_some() => {}
            _ if let Some(path) = self.chain(variable) => paths.push(path),
            _ => self.parts().into_iter().for_each(|part| part.collect_reads(variable, paths)),
        }
    }

    /// The nodes right below it.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Member(member) => vec![&member.holder, &member.key],
            Self::Bind(_, pair) | Self::Or(pair) | Self::OrValue(pair) => pair.iter().collect(),
            Self::Logic(_, parts) | Self::Call(Call { arguments: parts, .. }) => parts.iter().collect(),
            Self::Conditional(parts) => parts.iter().collect(),
            Self::List { items, .. } => items.iter().map(|(item, _)| item).collect(),
            Self::Map { entries, .. } => entries.iter().flat_map(|(key, value, _)| [key, value]).collect(),
            Self::Initializer(object) => object.fields.iter().map(|(_, value, _)| value).collect(),
            Self::Loop(fold) => [&fold.range, &fold.body].into_iter().chain(&fold.filter).collect(),
            _ => Vec::new(),
        }
    }

    fn chain(&self, variable: usize) -> Option<Vec<Str>> {
        match self {
            Self::Variable(position) if *position == variable => Some(Vec::new()),
            Self::Member(member) if let Self::Constant(Value::String(name)) = &member.key => {
                let mut path = member.holder.chain(variable)?;
                path.push(member.property.as_ref().unwrap_or(name).clone());
                Some(path)
            }
            _ => None,
        }
    }
}

/// `Object{a: b}` and its like.
#[derive(Debug)]
pub(super) struct Initializer {
    pub type_name: Str,
    /// Each with whether it is optional.
    pub fields: Vec<(Str, ExprNode, bool)>,
}

/// `a.b` and `a[b]`, in their several forms.
#[derive(Debug)]
pub(super) struct MemberAccess {
    pub lookup: Lookup,
    pub holder: ExprNode,
    /// A field's name is as it is written, with its escapes.
    pub key: ExprNode,
    /// The name in JSON, if it is a declared field.
    pub property: Option<Str>,
}

#[derive(Debug)]
pub(super) struct Call {
    /// The overloads that the arguments' declared types allow, which is at least one.
    pub overloads: Box<[&'static Overload]>,
    pub arguments: Box<[ExprNode]>,
    /// Whether Kubernetes does the work while compiling, so that it costs nothing in a run.
    pub is_free: bool,
}

impl Call {
    pub fn name(&self) -> &'static str {
        self.overloads[0].name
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
    pub range: ExprNode,
    pub filter: Option<ExprNode>,
    pub body: ExprNode,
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
}
