//! DeviceClass.

use roadstead_model::{Cursor, Value};

use super::rules::{self, Selectors};
use crate::core::resources::is_extended;
use crate::table::{AGE, Column, NAME};
use crate::{Context, Strategy, Traits};

pub(super) struct DeviceClass;

impl Strategy for DeviceClass {
    fn traits(&self) -> Traits {
        Traits { generation: true, returns_deleted: true, ..Traits::DEFAULT }
    }

    fn validate(&self, class: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let selectors = class.field("spec.selectors");
        let is_stored = old.is_some_and(|old| old.at("spec.selectors") == selectors.value());
        rules::selectors(selectors, if is_stored { Selectors::Stored } else { Selectors::New });
        rules::bounded(&class.field("spec.config"), rules::MAX_CONFIGS).for_each(rules::configuration);

        if let Some(name) = class.field("spec.extendedResourceName").present() {
            name.check(is_extended(name.str()), "must be a valid extended resource name");
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[NAME, AGE];
        COLUMNS
    }
}
