//! Conversion: how the versions of a custom resource differ, and the converter that follows from it.

mod compile;
mod converter;
mod delta;
mod direction;
mod field_path;
mod fit;
mod identity;
mod merge;
#[cfg(test)]
mod tests;

use roadstead_model::{Cursor, Value};

pub use converter::{Converter, Stored};

use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{CompiledKind, Context, Strategy, Traits};

/// The annotation by which the author of a Conversion accepts that a change to it hides fields of stored objects.
pub const ALLOW_LOSS: &str = "roadstead.dev/allow-loss";

/// The kind Conversion.
pub const KIND: CompiledKind = CompiledKind {
    api_version: super::API_VERSION,
    kind: "Conversion",
    plural: "conversions",
    short_names: &[],
    namespaced: false,
    schema: include_str!("schema.yaml"),
    strategy: &Conversion,
};

struct Conversion;

impl Strategy for Conversion {
    fn traits(&self) -> Traits {
        Traits { generation: true, ..Traits::DEFAULT }
    }

    /// Validates what can be checked without the CRD. The server checks the rest against the CRD that it has.
    fn validate(&self, conversion: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let name = conversion.field("metadata.name");
        name.check(name.str().matches('.').count() >= 2, "must be that of a definition, such as widgets.example.com");
        compile::validate_alone(conversion.field("spec"));
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Hub", "The version that the others convert to and from.", Cell::Text("spec.hub")),
            Column::text("Versions", "The versions that have rules.", Cell::Of(versions)),
            AGE,
        ];
        COLUMNS
    }
}

fn versions(conversion: &Value) -> Value {
    let names = conversion.at("spec.versions").items().iter().map(|version| version["name"].str());
    table::or(&table::join(names), "<none>")
}
