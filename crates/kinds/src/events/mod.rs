//! The `events.k8s.io` group.

mod event;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[("v1", "Event", &event::Event)];
