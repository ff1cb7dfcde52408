//! Kubernetes objects as data: values, schemas, codecs, selectors and patches. Nothing here does I/O.

pub mod cel;
pub mod effort;
pub mod go;
mod group;
pub mod json;
pub mod jsonpath;
mod object;
pub mod ownership;
mod page_token;
pub mod patch;
mod path;
mod pattern;
pub mod protobuf;
mod quantity;
pub mod schema;
pub mod selector;
mod status;
pub mod structural;
pub mod time;
mod user;
pub mod validation;
mod value;
pub mod yaml;

pub use group::{GroupKind, GroupResource, GroupVersion, compare_versions};
pub use page_token::PageToken;
pub use path::Path;
pub use pattern::{Pattern, PatternError, Toll};
pub use quantity::{ExactQuantity, Quantity, QuantityError};
pub use selector::{FieldSelector, Selector};
pub use status::{Failure, Status};
pub use user::User;
pub use validation::{Cursor, Fault, FaultReason, Report};
pub use value::{Map, Str, Value};
