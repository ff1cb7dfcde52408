//! ServiceAccount.

use roadstead_model::{Cursor, Features, Release, Value, value};

use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

const ENFORCE_MOUNTABLE_SECRETS: &str = "kubernetes.io/enforce-mountable-secrets";

pub(super) struct ServiceAccount {
    /// Whether a table leaves out the number of Secrets.
    pub hides_secrets: bool,
}

impl Strategy for ServiceAccount {
    fn variant(&self, features: Features) -> Option<&'static dyn Strategy> {
        features.since(Release::V1_35).then_some(&Self { hides_secrets: true })
    }

    fn traits(&self) -> Traits {
        Traits { returns_deleted: true, ..Traits::DEFAULT }
    }

    /// An account's Secrets are in its own namespace, so a reference keeps only the name.
    fn prepare_create(&self, account: &mut Value, _: &Context<'_>) {
        for reference in account.each_mut("secrets") {
            *reference = value!({"name": reference.take("name")});
        }
    }

    fn prepare_update(&self, account: &mut Value, _: &Value, context: &Context<'_>) {
        self.prepare_create(account, context);
    }

    fn validate(&self, account: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let enforces = |account: &Value| account.annotation(ENFORCE_MOUNTABLE_SECRETS).is_some();
        if enforces(&account) && !old.is_some_and(enforces) {
            let annotations = account.field("metadata.annotations");
            let advice = "deprecated in v1.32+; prefer separate namespaces to isolate access to mounted secrets";
            annotations.key(ENFORCE_MOUNTABLE_SECRETS).warn(advice);
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Secrets", "How many it lists.", Cell::Of(|account| account["secrets"].items().len().into())),
            AGE,
        ];
        const WITHOUT_SECRETS: &[Column] = &[NAME, AGE];
        if self.hides_secrets { WITHOUT_SECRETS } else { COLUMNS }
    }
}
