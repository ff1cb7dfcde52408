//! ComponentStatus, which is only ever read.

use roadstead_model::Value;

use crate::Strategy;
use crate::table::{Cell, Column, NAME};

pub(super) struct ComponentStatus;

impl Strategy for ComponentStatus {
    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Status", "Whether it is healthy.", Cell::Of(status)),
            Column::text("Message", "What its check said.", Cell::Of(|it| health(it)["message"].str().into())),
            Column::text("Error", "How its check failed.", Cell::Of(|it| health(it)["error"].str().into())),
        ];
        COLUMNS
    }
}

fn health(component: &Value) -> &Value {
    component["conditions"].items().iter().find(|condition| condition["type"] == "Healthy").unwrap_or(&Value::Null)
}

fn status(component: &Value) -> Value {
    match health(component)["status"].as_str() {
        Some("True") => "Healthy",
        Some(_) => "Unhealthy",
        None => "Unknown",
    }
    .into()
}
