//! Metric labels whose values users choose, and metric families with a cap on how many series those can create.

use std::fmt::{self, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use prometheus_client::encoding::{EncodeLabelValue, LabelValueEncoder};
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::{Metric, Registry};
use roadstead_model::Str;

/// The most label sets in one family. Later ones are counted together, under the value [`OTHER`].
pub const MAX_SERIES: usize = 2000;

/// Stands for the names that a full family has no room for.
pub const OTHER: &str = "other";

/// The most characters in a label's value. It is the length of the longest API group.
const MAX_LABEL_CHARS: usize = 253;

/// A label's value. It may come from a request, so it is cut short, and what could end a line of the page is replaced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label(Str);

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        Self(if text.len() <= MAX_LABEL_CHARS { text.into() } else { text.chars().take(MAX_LABEL_CHARS).collect() })
    }
}

impl EncodeLabelValue for Label {
    fn encode(&self, out: &mut LabelValueEncoder<'_>) -> fmt::Result {
        let is_plain = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\\');
        self.0.chars().try_for_each(|c| out.write_char(if is_plain(c) { c } else { '_' }))
    }
}

/// The labels of one series.
pub type Labels = Vec<(&'static str, Label)>;

/// Labels from pairs of a name and a value.
pub fn labels(pairs: &[(&'static str, &str)]) -> Labels {
    pairs.iter().map(|&(name, value)| (name, value.into())).collect()
}

/// A family whose label `name` is the name of an object, and which has at most [`MAX_SERIES`] series for those.
pub struct ByName<M> {
    family: Family<Labels, M>,
    room: AtomicUsize,
}

impl<M: Clone> ByName<M>
where
    Family<Labels, M>: Metric,
{
    /// Adds the family to a registry. `new` makes each series.
    pub fn register(registry: &mut Registry, name: &str, help: &str, new: fn() -> M) -> Self {
        let family = Family::new_with_constructor(new);
        registry.register(name, help, family.clone());
        Self { family, room: MAX_SERIES.into() }
    }

    /// The series for an object's name and these further labels.
    pub fn get(&self, name: &str, others: &[(&'static str, &str)]) -> M {
        let named = |name| {
            let mut all = labels(others);
            all.push(("name", Label::from(name)));
            all
        };
        let own = named(name);
        if let Some(series) = self.family.get(&own) {
            return series.clone();
        }
        let has_room = self.room.try_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_ok();
        self.family.get_or_create_owned(&if has_room { own } else { named(OTHER) })
    }
}
