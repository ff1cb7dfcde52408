//! Where a value lies in its object.

use std::fmt;

/// A field path such as `spec.containers[0].name`. Each step borrows its parent, so walking an object allocates nothing
/// and a path becomes text only when there is something to report.
#[derive(Clone, Copy, Debug, Default)]
pub enum Path<'a> {
    /// The object itself.
    #[default]
    Root,
    /// `parent.name`
    Field(&'a Path<'a>, &'a str),
    /// `parent[3]`
    Index(&'a Path<'a>, usize),
    /// `parent[key]`
    Key(&'a Path<'a>, &'a str),
}

impl<'a> Path<'a> {
    /// The path of one of this value's fields.
    pub fn field(&'a self, name: &'a str) -> Path<'a> {
        Path::Field(self, name)
    }

    /// The path of one of this list's items.
    pub fn index(&'a self, index: usize) -> Path<'a> {
        Path::Index(self, index)
    }

    /// The path of one of this map's entries.
    pub fn key(&'a self, key: &'a str) -> Path<'a> {
        Path::Key(self, key)
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Path::Root => Ok(()),
            Path::Field(Path::Root, name) => out.write_str(name),
            Path::Field(parent, name) => write!(out, "{parent}.{name}"),
            Path::Index(parent, index) => write!(out, "{parent}[{index}]"),
            Path::Key(parent, key) => write!(out, "{parent}[{key}]"),
        }
    }
}
