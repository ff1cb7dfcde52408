//! VolumeAttributesClass.

use roadstead_model::{Cursor, Value};

use super::{parameters, validate_provisioner};
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

pub(super) struct VolumeAttributesClass;

impl Strategy for VolumeAttributesClass {
    fn traits(&self) -> Traits {
        Traits { returns_deleted: true, ..Traits::DEFAULT }
    }

    fn validate(&self, class: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        validate_provisioner(class.field("driverName"));
        let map = class.field("parameters");
        map.needed("must contain at least one key/value pair");
        parameters::validate(map);
    }

    fn validate_update(&self, class: Cursor<'_>, old: &Value, _: &Context<'_>) {
        for name in ["driverName", "parameters"].into_iter().filter(|it| class[*it] != old[*it]) {
            class.field(name).forbidden(format_args!("updates to {name} are forbidden."));
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] =
            &[NAME, Column::text("DriverName", "The driver that reads its parameters.", Cell::Text("driverName")), AGE];
        COLUMNS
    }
}
