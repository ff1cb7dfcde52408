//! `spec.from.upload`: the cluster's creator reads the origin, so the server needs no credential for it and no way to it.
//!
//! Each request stands alone, so any replica can take any of them, and one may be sent twice.
//!
//! | Body | Answer |
//! |---|---|
//! | `{"apiVersion": "apps/v1", "resource": "deployments", "items": […]}` | `{"notes": […]}`, on what was left out |
//! | `{"finished": true, "notes": […]}` | `{}`. The condition `Ready` tells the rest |

use roadstead_api::Result;
use roadstead_model::{GroupResource, Status, User, Value, json, value};

use super::load::{Loader, is_over};
use super::{Batch, Destination, ImportStage, Notes};
use crate::kind::{Origin, VIRTUAL_CLUSTERS};
use crate::{VirtualCluster, VirtualClusters};

/// The path below a virtual cluster's own to which its import is posted.
pub const UPLOAD_PATH: &str = "/import";

/// The body of the last request of an upload.
pub fn end_of_upload(notes: &Notes) -> Value {
    value!({"finished": true, "notes": notes.to_value()})
}

impl VirtualClusters {
    /// Refuses an upload unless it is the creator's, and the cluster waits for one. `user` is a user of the host.
    pub fn check_upload(&self, cluster: &VirtualCluster, user: &User) -> Result<()> {
        if user.name != cluster.state().creator.name {
            let resource = GroupResource::parse(VIRTUAL_CLUSTERS);
            return Err(Status::forbidden(&resource, cluster.name(), "only its creator may upload its import"));
        }
        self.host().authorize(user, &Self::entry_attributes(cluster.namespace(), cluster.name()))?;
        let is_waiting = cluster.spec.origin == Origin::Upload && cluster.import_stage() == Some(ImportStage::Loading);
        if is_waiting { Ok(()) } else { Err(is_over()) }
    }

    /// Takes the body of one request that has been [checked](Self::check_upload), and returns that of the answer.
    pub async fn upload(&self, cluster: &VirtualCluster, body: &[u8]) -> Result<Value> {
        let unreadable = |error| Status::bad_request(format_args!("the upload is not JSON: {error}"));
        let body = json::parse(body).map_err(unreadable)?.value;
        if body["finished"].is_true() {
            self.end_loading(self.host(), cluster, &Notes::from_value(&body["notes"])).await?;
            return Ok(Value::object());
        }

        let batch = Batch::from_value(body)?;
        let notes = Loader::open(self, cluster, ImportStage::Loading).await?.store(batch).await?;
        Ok(value!({"notes": notes.to_value()}))
    }
}
