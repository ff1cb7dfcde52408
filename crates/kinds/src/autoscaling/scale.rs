//! Scale, as `kubectl get --subresource=scale` shows it.

use crate::Strategy;
use crate::table::{AGE, Cell, Column, NAME};

pub(super) struct Scale;

impl Strategy for Scale {
    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::integer("Desired", "How many replicas are asked for.", Cell::Int("spec.replicas")),
            Column::integer("Available", "How many replicas there are.", Cell::Int("status.replicas")),
            AGE,
        ];
        COLUMNS
    }
}
