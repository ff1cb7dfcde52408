//! DeviceClass.

use roadstead_model::{Cursor, Value};

use super::rules;
use crate::table::{AGE, Column, NAME};
use crate::{Context, Strategy, Traits};

pub(super) struct DeviceClass;

impl Strategy for DeviceClass {
    fn traits(&self) -> Traits {
        Traits { generation: true, returns_deleted: true, ..Traits::DEFAULT }
    }

    fn prepare_create(&self, class: &mut Value, _: &Context<'_>) {
        class.take("spec.extendedResourceName");
    }

    fn prepare_update(&self, class: &mut Value, _: &Value, context: &Context<'_>) {
        self.prepare_create(class, context);
    }

    fn validate(&self, class: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        rules::selectors(class.field("spec.selectors"));
        rules::bounded(&class.field("spec.config"), rules::MAX_CONFIGS).for_each(rules::configuration);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[NAME, AGE];
        COLUMNS
    }
}
