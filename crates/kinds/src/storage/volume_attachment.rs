//! VolumeAttachment.

use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Cursor, Value};

use super::parameters;
use crate::core::persistent_volume;
use crate::core::volume_source::validate_driver_name;
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

const MAX_MESSAGE_BYTES: usize = 1024;

const ONE_SOURCE: &str = "must specify exactly one of inlineVolumeSpec and persistentVolumeName";

pub(super) struct VolumeAttachment;

impl Strategy for VolumeAttachment {
    fn traits(&self) -> Traits {
        Traits {
            unconditional_update: false,
            returns_deleted: true,
            status_ignores: Traits::SPEC_AND_METADATA,
            ..Traits::DEFAULT
        }
    }

    fn apply_defaults(&self, attachment: &mut Value) {
        if let Some(spec) = attachment.at_mut("spec.source.inlineVolumeSpec") {
            persistent_volume::default_source(spec);
        }
    }

    fn validate(&self, attachment: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let spec = attachment.field("spec");
        let attacher = spec.field("attacher");
        let source = spec.field("source");
        let name = source.field("persistentVolumeName");
        let inline = source.field("inlineVolumeSpec");
        attacher.required();
        match (name.is_set(), inline.is_set()) {
            (false, false) => source.missing(ONE_SOURCE),
            (true, true) => source.forbidden(ONE_SOURCE),
            (true, false) => _ = name.needed("must specify non empty persistentVolumeName"),
            (false, true) => persistent_volume::validate_inline_spec(inline),
        }
        spec.field("nodeName").is(DNS_SUBDOMAIN);
        if old.is_none() {
            validate_driver_name(attacher);
            if name.is_set() {
                name.is(DNS_SUBDOMAIN);
            }
        }
    }

    fn validate_update(&self, attachment: Cursor<'_>, old: &Value, _: &Context<'_>) {
        attachment.immutable(old, &["spec"]);
    }

    fn validate_status(&self, attachment: Cursor<'_>, _: &Value, _: &Context<'_>) {
        let status = attachment.field("status");
        parameters::validate_size(status.field("attachmentMetadata"));
        for error in [status.field("attachError"), status.field("detachError")] {
            error.field("message").max_bytes(MAX_MESSAGE_BYTES);
            error.field("errorCode").within(0..=i32::MAX.into());
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::new("Attacher", "string", "name", 0, "The driver that attaches it.", Cell::Text("spec.attacher")),
            Column::text("PV", "The volume to attach.", Cell::Text("spec.source.persistentVolumeName")),
            Column::text("Node", "The node to attach it to.", Cell::Text("spec.nodeName")),
            Column::boolean("Attached", "Whether that is done.", Cell::Flag("status.attached")),
            AGE,
        ];
        COLUMNS
    }
}
