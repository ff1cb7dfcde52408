//! The columns of `kubectl get`.

use std::borrow::Cow;
use std::sync::Arc;

use roadstead_model::time::{self, Timestamp};
use roadstead_model::{Selector, Value, value};

/// One column of a table.
#[derive(Clone)]
pub struct Column {
    /// The heading, which kubectl shows in capitals.
    pub name: Cow<'static, str>,
    /// `string`, `integer`, `boolean`, `number` or `date`.
    pub kind: Cow<'static, str>,
    /// `name` for the column that identifies the object; otherwise mostly empty.
    pub format: Cow<'static, str>,
    /// What the column shows.
    pub description: Cow<'static, str>,
    /// Above 0, it shows only with `-o wide`.
    pub priority: i64,
    /// Where its cells come from.
    pub cell: Cell,
}

/// Works out a cell from an object and the present time.
pub type DynamicCell = dyn Fn(&Value, Timestamp) -> Value + Send + Sync;

/// Where a column's cells come from.
#[derive(Clone)]
pub enum Cell {
    /// The text at a dotted path, or `""`.
    Text(&'static str),
    /// The text at a dotted path, or a stand-in such as `<none>` if it is empty.
    TextOr(&'static str, &'static str),
    /// The integer at a dotted path, or 0.
    Int(&'static str),
    /// The boolean at a dotted path, or false.
    Flag(&'static str),
    /// The time since the instant at a dotted path.
    Since(&'static str),
    /// Worked out from the object.
    Of(fn(&Value) -> Value),
    /// Worked out from the object and the present time.
    At(fn(&Value, Timestamp) -> Value),
    /// Defined at run time.
    Dynamic(Arc<DynamicCell>),
}

/// The object's name.
pub const NAME: Column = Column::new("Name", "string", "name", 0, "The object's name.", Cell::Text("metadata.name"));

/// The time since the object was created.
pub const AGE: Column = Column::text("Age", "Time since creation.", Cell::Since("metadata.creationTimestamp"));

/// For a kind with nothing to add.
pub const DEFAULT_COLUMNS: &[Column] =
    &[NAME, Column::new("Created At", "date", "", 0, "When it was created.", Cell::Text("metadata.creationTimestamp"))];

impl Column {
    /// Any column.
    pub const fn new(
        name: &'static str,
        kind: &'static str,
        format: &'static str,
        priority: i64,
        description: &'static str,
        cell: Cell,
    ) -> Self {
        let name = Cow::Borrowed(name);
        let kind = Cow::Borrowed(kind);
        let format = Cow::Borrowed(format);
        Self { name, kind, format, description: Cow::Borrowed(description), priority, cell }
    }

    /// A column of type `string`.
    pub const fn text(name: &'static str, description: &'static str, cell: Cell) -> Self {
        Self::new(name, "string", "", 0, description, cell)
    }

    /// A column of type `integer`.
    pub const fn integer(name: &'static str, description: &'static str, cell: Cell) -> Self {
        Self::new(name, "integer", "", 0, description, cell)
    }

    /// A column of type `boolean`.
    pub const fn boolean(name: &'static str, description: &'static str, cell: Cell) -> Self {
        Self::new(name, "boolean", "", 0, description, cell)
    }

    /// Makes the column show only with `-o wide`.
    pub const fn wide(mut self) -> Self {
        self.priority = 1;
        self
    }

    /// As a `TableColumnDefinition`.
    pub fn definition(&self) -> Value {
        value!({
            "name": &*self.name,
            "type": &*self.kind,
            "format": &*self.format,
            "description": &*self.description,
            "priority": self.priority,
        })
    }

    /// This column's cell for an object.
    pub fn read(&self, object: &Value, now: Timestamp) -> Value {
        match &self.cell {
            Cell::Text(path) => object.at(path).str().into(),
            Cell::TextOr(path, stand_in) => or(object.at(path).str(), stand_in),
            Cell::Int(path) => object.at(path).int().into(),
            Cell::Flag(path) => object.at(path).is_true().into(),
            Cell::Since(path) => since(object.at(path), now).into(),
            Cell::Of(read) => read(object),
            Cell::At(read) => read(object, now),
            Cell::Dynamic(read) => read(object, now),
        }
    }
}

/// The time since an instant, or `<unknown>`.
pub fn since(instant: &Value, now: Timestamp) -> String {
    instant.time().map_or_else(|| "<unknown>".into(), |then| time::human(now.duration_since(then)))
}

/// `text`, or `stand_in` if it is empty.
pub fn or(text: &str, stand_in: &str) -> Value {
    if text.is_empty() { stand_in } else { text }.into()
}

/// Texts with commas between them.
pub fn join(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts.into_iter().map(|text| text.as_ref().to_owned()).collect::<Vec<_>>().join(",")
}

/// A map of labels as `a=1,b=2`, or `<none>`.
pub fn labels(labels: &Value) -> Value {
    or(&Selector::from_labels(labels).to_string(), "<none>")
}

/// A `LabelSelector` in the syntax of `?labelSelector=`, or `<none>`.
pub fn selector(selector: &Value) -> Value {
    Selector::from_label_selector(selector).map_or("<error>".into(), |read| or(&read.to_string(), "<none>"))
}
