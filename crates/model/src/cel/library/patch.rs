//! What a policy's mutations have besides the other libraries.

use super::cost::Cost;
use super::{Function, function};
use crate::cel::eval::Val;

/// Building an `Object` or a `JSONPatch`.
pub(in crate::cel) const INITIALIZER_COST: u64 = 40;

pub(super) const FUNCTIONS: &[Function] =
    &[function("jsonpatch.escapeKey(string) string", Cost::Rewrite, |args, meter| {
        let key = args[0].str()?;
        meter.step(key.len())?;
        Ok(Val::text(&key.replace('~', "~0").replace('/', "~1")))
    })];
