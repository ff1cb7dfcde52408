//! Claims get admin access to devices only in a namespace that is labelled for it.

use roadstead_kinds::resource::validate_admin_access;
use roadstead_model::{Cursor, Report, Status, Value};
use roadstead_store::Txn;

use super::{Operation, Plugin, Request};
use crate::{Result, stored};

pub(super) struct DeviceAdminAccess;

impl Plugin for DeviceAdminAccess {
    fn applies(&self, request: &Request<'_>) -> bool {
        let resource = &request.target.resource;
        resource.namespaced && resource.name.group == "resource.k8s.io" && request.operation != Operation::Delete
    }

    fn validate(&self, request: &Request<'_>, object: &Value, _: &mut Txn) -> Result<()> {
        let namespace = request.snapshot.find("namespaces", "", &request.target.namespace);
        let namespace = namespace.map(stored::decode).transpose()?.unwrap_or_default();
        let report = Report::default();
        validate_admin_access(Cursor::new(object, &report), request.old, &namespace);
        match report.take_faults().as_slice() {
            [] => Ok(()),
            faults => Err(Status::invalid(&request.target.resource.form.group_kind(), object.name(), faults)),
        }
    }
}
