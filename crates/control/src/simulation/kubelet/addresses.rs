//! Pod addresses, each held by one pod at a time.

use std::collections::HashSet;
use std::net::Ipv4Addr;

use roadstead_model::Str;

use crate::World;

/// 10.244.0.0/14
const FIRST: Ipv4Addr = Ipv4Addr::new(10, 244, 0, 0);
const SIZE: u32 = 1 << 18;

/// How many free addresses one walk over the pods finds.
const FOUND_AT_ONCE: usize = 4096;

/// Hands out pod addresses, going round the range. The pods say which are taken, so nothing else is stored, and an
/// address that was handed out does not come up again until long after its pod was written.
#[derive(Default)]
pub(super) struct PodAddresses {
    free: std::vec::IntoIter<u32>,
    last: u32,
}

impl PodAddresses {
    /// An address that no pod has, unless the range is full.
    pub fn take(&mut self, world: &World) -> Option<Str> {
        if self.free.len() == 0 {
            let taken: HashSet<Ipv4Addr> =
                world.all("pods").filter_map(|pod| pod.field("status.podIP")?.parse().ok()).collect();
            let round = (1..=SIZE).map(|step| (self.last + step) % SIZE);
            let free = round.filter(|offset| !matches!(offset % 256, 0 | 255) && !taken.contains(&address(*offset)));
            self.free = free.take(FOUND_AT_ONCE).collect::<Vec<_>>().into_iter();
        }
        self.last = self.free.next()?;
        Some(address(self.last).to_string().into())
    }
}

fn address(offset: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(FIRST.to_bits() + offset)
}
