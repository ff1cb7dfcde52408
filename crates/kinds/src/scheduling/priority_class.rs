//! PriorityClass.

use roadstead_model::{Cursor, Value};

use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

/// The only classes whose names may start with `system-`, and their values.
pub const SYSTEM_CLASSES: &[(&str, i64)] =
    &[("system-node-critical", 2_000_001_000), ("system-cluster-critical", 2_000_000_000)];

/// The highest value of any other class.
const MAX_USER_VALUE: i64 = 1_000_000_000;

pub(super) struct PriorityClass;

impl Strategy for PriorityClass {
    fn traits(&self) -> Traits {
        Traits { generation: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, class: &mut Value) {
        class.set_default("preemptionPolicy", "PreemptLowerPriority");
    }

    fn validate(&self, class: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        if old.is_some() {
            return;
        }
        let value = class.field("value");
        if class.name().starts_with("system-") {
            if let Some(why) = unlike_system_class(&class) {
                const RULE: &str = "priority class names with 'system-' prefix are reserved for system use only";
                class.field("metadata.name").forbidden(format_args!("{RULE}. error: {why}"));
            }
        } else if value.int() > MAX_USER_VALUE {
            value.forbidden(format_args!("maximum allowed value of a user defined priority is {MAX_USER_VALUE}"));
        }
        let policy = class.field("preemptionPolicy");
        if policy.required() {
            policy.one_of(&["PreemptLowerPriority", "Never"]);
        }
    }

    fn validate_update(&self, class: Cursor<'_>, old: &Value, _: &Context<'_>) {
        if class["value"] != old["value"] {
            class.field("value").forbidden("may not be changed in an update.");
        }
        class.immutable(old, &["preemptionPolicy"]);
    }

    fn forbids_deletion(&self, class: &Value) -> Option<&'static str> {
        let is_system = SYSTEM_CLASSES.iter().any(|(name, _)| *name == class.name());
        is_system.then_some("this is a system priority class and cannot be deleted")
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::integer("Value", "The priority of its pods.", Cell::Int("value")),
            Column::boolean("Global-Default", "Whether pods that name no class get it.", Cell::Flag("globalDefault")),
            AGE,
            Column::text("PreemptionPolicy", "Whether its pods displace others.", Cell::Text("preemptionPolicy")),
        ];
        COLUMNS
    }
}

/// How a class differs from the built-in one of its name, if it does.
fn unlike_system_class(class: &Value) -> Option<String> {
    let name = class.name();
    match SYSTEM_CLASSES.iter().find(|(known, _)| *known == name) {
        None => Some(format!("{name} is not a known system priority class")),
        Some((_, value)) if class["value"].int() != *value => {
            Some(format!("value of {name} PriorityClass must be {value}"))
        }
        Some(_) => {
            class["globalDefault"].is_true().then(|| format!("globalDefault of {name} PriorityClass must be false"))
        }
    }
}
