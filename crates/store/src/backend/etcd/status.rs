//! Problems of an etcd that still answers.

use super::OUT_OF_SPACE;

pub(super) const COMPACTION_DENIED: &str = "etcd denies this server compaction, so its database grows until it is full; \
     give the server's user etcd's role root, or run etcd with --auto-compaction-retention and the server with \
     --etcd-compaction-interval=0";

/// Problems that an operator must fix. A restart or another replica would not help.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EtcdStatus {
    /// etcd has refused a write for its space alarm, which has not been disarmed since.
    pub lacks_space: bool,
    /// This server is to compact etcd, whose authentication does not let it.
    pub denies_compaction: bool,
}

impl EtcdStatus {
    /// Each problem and its remedy. They name no host and no key, as anybody may read them in `/readyz`.
    pub fn warnings(self) -> impl Iterator<Item = &'static str> {
        let troubles = [(self.lacks_space, OUT_OF_SPACE), (self.denies_compaction, COMPACTION_DENIED)];
        troubles.into_iter().filter_map(|(is_so, warning)| is_so.then_some(warning))
    }
}
