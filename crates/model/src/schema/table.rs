//! The built-in types. Each is read on first use from `table.txt`, which `cargo xtask table` writes.
//!
//! ```text
//! type OPENAPI-NAME [varies]
//!   @atomic
//!   @kind GROUP/VERSION [deprecated=RELEASE removed=RELEASE [replacement=GROUP/VERSION]]
//!   FIELD TYPE NUMBER [omitempty] [omitzero] [required] [gate=…] [list=…] [keys=…] [map=…] [patch=…] [mergeKey=…] [default=…] [enum=…]
//! ```
//!
//! A row that is not the same in all releases begins with those that it is for: `[1.35-]`, `[-1.34]` or `[1.35-1.36]`.
//! A type `varies` if it holds such a field, or one with a gate, at any depth.
//!
//! A `TYPE` is a name behind any of `*` (a pointer), `[]` (a list), `()` (a list that protobuf wraps) and `{}` (a map).
//! Types of the same package go by their last name. `NUMBER` is `2.1` for field 1 of the type inlined as field 2.
//! `enum` runs to the end of the line, as its values may hold spaces.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use super::{Shape, Struct, StructRef, Types, read};
use crate::release::Span;

const TEXT: &str = include_str!("table.txt");

pub(super) static TABLE: LazyLock<TypeTable> = LazyLock::new(TypeTable::index);

/// Where each type is in the text, and those that have been read.
pub(super) struct TypeTable {
    blocks: Vec<Block>,
    /// By package and last name.
    positions: HashMap<(&'static str, &'static str), u16>,
    /// Sorted by group, version and kind.
    pub kinds: Vec<KindRow>,
}

/// The text of one type.
pub(super) struct Block {
    pub name: &'static str,
    pub rows: &'static str,
    pub varies: bool,
    pub atomic: bool,
    /// By [`Variant::slot`].
    read: OnceLock<Box<[OnceLock<Box<Entry>>; Variant::SLOTS]>>,
}

/// A type that has been read.
pub(crate) struct Entry {
    pub declared: Struct,
    pub protobuf_layout: OnceLock<Vec<crate::protobuf::NumberedField>>,
}

/// An `@kind` row.
pub(super) struct KindRow {
    /// Group, version and kind.
    pub key: [&'static str; 3],
    pub releases: Span,
    pub position: u16,
    /// The rest of the row.
    pub options: &'static str,
}

/// One reading of a type. A [`StructRef::Builtin`] holds it as a number.
#[derive(Clone, Copy)]
pub(super) struct Variant {
    pub position: u16,
    pub types: Types,
    /// Whether a field asks for the type to be merged in another way than the type itself does.
    pub is_overridden: bool,
}

impl Variant {
    const SLOTS: usize = 2 * Types::COUNT;

    pub fn shape(self) -> Shape {
        let number = usize::from(self.position) * Self::SLOTS + self.slot();
        Shape::Struct(StructRef::Builtin(number.try_into().expect("the table has room for all variants")))
    }

    /// The variant that a [`StructRef::Builtin`] names.
    pub fn numbered(number: u16) -> Self {
        let (position, slot) = Self::place_of(number);
        Self { position, types: Types::at(slot / 2), is_overridden: slot % 2 == 1 }
    }

    fn place_of(number: u16) -> (u16, usize) {
        (number / Self::SLOTS as u16, usize::from(number) % Self::SLOTS)
    }

    fn slot(self) -> usize {
        // A type that is the same in all releases is read once.
        let types = if TABLE.block(self.position).varies { self.types } else { Types::ANY };
        2 * types.index() + usize::from(self.is_overridden)
    }
}

/// The type that a [`StructRef::Builtin`] stands for.
#[inline]
pub(crate) fn entry(number: u16) -> &'static Entry {
    let (position, slot) = Variant::place_of(number);
    TABLE.block(position).read.get_or_init(Box::default)[slot].get_or_init(|| {
        Box::new(Entry { declared: read::declared(Variant::numbered(number)), protobuf_layout: OnceLock::new() })
    })
}

impl TypeTable {
    fn index() -> Self {
        let mut table = Self { blocks: Vec::new(), positions: HashMap::new(), kinds: Vec::new() };
        for (text, position) in TEXT.split("\ntype ").skip(1).zip(0..) {
            let (heading, rows) = text.split_once('\n').unwrap_or((text, ""));
            let (name, flag) = heading.split_once(' ').unwrap_or((heading, ""));
            let (package, last) = name.rsplit_once('.').expect("a type has a package");
            table.positions.insert((package, last), position);

            let mut block = Block { name, rows, varies: flag == "varies", atomic: false, read: OnceLock::new() };
            for (releases, row) in rows.lines().filter(|row| row.contains('@')).map(Span::of_row) {
                block.atomic |= row == "@atomic";
                if let Some(row) = row.strip_prefix("@kind ") {
                    let (group_version, options) = row.split_once(' ').unwrap_or((row, ""));
                    let (group, version) = split_group_version(group_version);
                    table.kinds.push(KindRow { key: [group, version, last], releases, position, options });
                }
            }
            table.blocks.push(block);
        }
        table.kinds.sort_by_key(|row| row.key);
        table
    }

    pub fn block(&self, position: u16) -> &Block {
        &self.blocks[usize::from(position)]
    }

    pub fn position(&self, package: &str, name: &str) -> Option<u16> {
        let positions: &HashMap<(&str, &str), u16> = &self.positions;
        positions.get(&(package, name)).copied()
    }

    #[cfg(test)]
    pub fn positions(&self) -> impl Iterator<Item = u16> {
        self.positions.values().copied()
    }
}

/// The words of one line.
pub(super) struct Words(std::str::SplitAsciiWhitespace<'static>);

impl Words {
    pub(super) fn of(line: &'static str) -> Self {
        Self(line.split_ascii_whitespace())
    }

    pub(super) fn word(&mut self) -> &'static str {
        self.0.next().expect("the table's lines are complete")
    }

    /// The remaining words as names and values; a flag's value is empty.
    pub(super) fn options(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.0.map(|word| word.split_once('=').unwrap_or((word, "")))
    }
}

pub(super) fn split_group_version(text: &str) -> (&str, &str) {
    text.split_once('/').unwrap_or(("", text))
}
