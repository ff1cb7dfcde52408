//! Kubernetes objects as data: values, schemas, codecs, selectors and patches. Nothing here does I/O.

mod group;
pub mod json;
mod object;
mod path;
pub mod schema;
mod status;
pub mod time;
pub mod validation;
mod value;

pub use group::{GroupKind, GroupResource, GroupVersion, compare_versions};
pub use path::Path;
pub use status::{Failure, Status};
pub use validation::{Cursor, Fault, FaultReason, Report};
pub use value::{Map, Str, Value};
