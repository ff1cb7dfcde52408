//! Max-min fairness.

/// The most that each may keep so that all fit in `total`. What the small ones do not need goes to the others.
pub(crate) fn fair_share(sizes: impl Iterator<Item = usize>, total: usize) -> usize {
    let mut sizes: Vec<_> = sizes.collect();
    sizes.sort_unstable();

    let mut left = total;
    for (index, size) in sizes.iter().enumerate() {
        let equal_part = left / (sizes.len() - index);
        if *size > equal_part {
            return equal_part;
        }
        left -= size;
    }
    usize::MAX
}
