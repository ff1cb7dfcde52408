//! A type's fields as protobuf has them: by number, with inlined types as messages of their own.

use crate::schema::{Field, StructRef, table};

pub(crate) struct NumberedField {
    pub(super) number: u32,
    pub(super) member: FieldContent,
}

pub(super) enum FieldContent {
    /// With its position among the type's fields.
    Field(&'static Field, usize),
    /// A message whose fields JSON puts in the enclosing object.
    Inlined(Vec<NumberedField>),
}

/// The numbered fields of a type, sorted by number. A type made at run time has none.
pub(super) fn slots(of: &StructRef) -> &'static [NumberedField] {
    let StructRef::Builtin(number) = of else { return &[] };
    let entry = table::entry(*number);
    entry.protobuf_layout.get_or_init(|| {
        let mut fields: Vec<_> = entry.declared.fields.iter().zip(0..).collect();
        fields.retain(|(field, _)| field.number[0] > 0);
        fields.sort_unstable_by_key(|(field, _)| field.number);
        arrange(&fields, 0)
    })
}

fn arrange(fields: &[(&'static Field, usize)], level: usize) -> Vec<NumberedField> {
    let slot = |group: &[(&'static Field, usize)]| {
        let (first, position) = group[0];
        let member = match first.number.get(level + 1) {
            None | Some(0) => FieldContent::Field(first, position),
            Some(_) => FieldContent::Inlined(arrange(group, level + 1)),
        };
        NumberedField { number: first.number[level].into(), member }
    };
    fields.chunk_by(|(a, _), (b, _)| a.number[level] == b.number[level]).map(slot).collect()
}
