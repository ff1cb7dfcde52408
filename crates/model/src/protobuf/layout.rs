//! A type's fields as protobuf has them: by number, with inlined types as messages of their own.

use std::sync::{LazyLock, OnceLock};

use crate::schema::{Field, StructRef, table};

pub(super) struct Slot {
    pub(super) number: u32,
    pub(super) member: Member,
}

pub(super) enum Member {
    Field(&'static Field),
    /// A message whose fields JSON puts in the enclosing object.
    Inlined(Vec<Slot>),
}

/// The slots of a type, sorted by number. A type made at run time has none.
pub(super) fn slots(of: &StructRef) -> &'static [Slot] {
    static ALL: LazyLock<Vec<OnceLock<Vec<Slot>>>> =
        LazyLock::new(|| table::structs().iter().map(|_| OnceLock::new()).collect());
    let StructRef::Builtin(position) = of else { return &[] };
    let position = usize::from(*position);
    ALL[position].get_or_init(|| {
        let mut fields: Vec<_> = table::structs()[position].fields.iter().filter(|field| field.number[0] > 0).collect();
        fields.sort_unstable_by_key(|field| field.number);
        arrange(&fields, 0)
    })
}

fn arrange(fields: &[&'static Field], level: usize) -> Vec<Slot> {
    let slot = |group: &[&'static Field]| Slot {
        number: group[0].number[level].into(),
        member: match group[0].number.get(level + 1) {
            None | Some(0) => Member::Field(group[0]),
            Some(_) => Member::Inlined(arrange(group, level + 1)),
        },
    };
    fields.chunk_by(|a, b| a.number[level] == b.number[level]).map(slot).collect()
}
