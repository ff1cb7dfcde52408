//! Beta versions, which are served on request and stored as `v1`.
//!
//! Each beta version in the type table gets a [`Beta`] that converts nothing, once its kind has a `v1` strategy. A version
//! whose fields differ has a row of its own in its group's `KINDS`, as `resource.k8s.io/v1beta1` does.

use std::sync::LazyLock;

use roadstead_model::{Value, schema};

use crate::table::Column;
use crate::{Selectable, Strategy, Traits, View};

/// The version in which the objects of every beta version are stored.
const STABLE: &str = "v1";

/// A beta version of a kind. All but its layout is the stable version's.
pub(crate) struct Beta {
    stable: &'static dyn Strategy,
    view: View,
    /// The defaults, if the stable version's would not find their fields.
    defaults: Option<fn(&mut Value)>,
}

impl Beta {
    /// A version that has the fields of the stable one.
    pub(crate) const fn alike(group: &'static str, stable: &'static dyn Strategy) -> Self {
        Self::converted(group, stable, |_| {}, |_| {})
    }

    /// A version whose fields lie elsewhere.
    pub(crate) const fn converted(
        group: &'static str,
        stable: &'static dyn Strategy,
        to_stored: fn(&mut Value),
        from_stored: fn(&mut Value),
    ) -> Self {
        Self { stable, view: View { group, version: STABLE, to_stored, from_stored }, defaults: None }
    }

    /// This version with defaults of its own.
    pub(crate) const fn with_defaults(self, defaults: fn(&mut Value)) -> Self {
        Self { defaults: Some(defaults), ..self }
    }
}

impl Strategy for Beta {
    fn traits(&self) -> Traits {
        self.stable.traits()
    }

    fn apply_defaults(&self, object: &mut Value) {
        match self.defaults {
            Some(defaults) => defaults(object),
            None => self.stable.apply_defaults(object),
        }
    }

    fn columns(&self) -> &[Column] {
        self.stable.columns()
    }

    fn row_conditions(&self, object: &Value) -> Value {
        self.stable.row_conditions(object)
    }

    fn selectable(&self) -> &[Selectable] {
        self.stable.selectable()
    }

    fn view(&self) -> Option<&View> {
        Some(&self.view)
    }
}

/// The strategy of a beta version that has the fields of the stable one.
pub(crate) fn strategy(group: &str, version: &str, kind: &str) -> Option<&'static dyn Strategy> {
    static ALIKE: LazyLock<Vec<([&str; 3], Beta)>> = LazyLock::new(|| {
        let betas = schema::kinds().map(|(key, _)| key).filter(|[_, version, _]| is_beta(version));
        let with_strategy = |key @ [group, _, kind]: [&'static str; 3]| {
            Some((key, Beta::alike(group, crate::strategy(group, STABLE, kind)?)))
        };
        betas.filter_map(with_strategy).collect()
    });

    // Making the list asks for stable versions, so only a beta version may wait for it.
    if !is_beta(version) {
        return None;
    }
    let (_, beta) = ALIKE.iter().find(|(key, _)| *key == [group, version, kind])?;
    Some(beta)
}

fn is_beta(version: &str) -> bool {
    version.contains("beta")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_beta_version_of_a_kind_with_a_strategy_is_a_view_of_v1() {
        let betas = schema::kinds().map(|(key, _)| key).filter(|[_, version, _]| is_beta(version));
        let stored: Vec<_> = betas.filter(|[group, _, kind]| crate::strategy(group, STABLE, kind).is_some()).collect();
        assert!(stored.contains(&["networking.k8s.io", "v1beta1", "ServiceCIDR"]));

        for [group, version, kind] in stored {
            let view = crate::strategy(group, version, kind).and_then(Strategy::view).unwrap();
            assert_eq!([view.group, view.version], [group, STABLE], "{version} {kind}");
        }
    }

    #[test]
    fn a_beta_version_that_the_table_lacks_has_no_strategy() {
        assert!(crate::strategy("apps", "v1beta1", "Deployment").is_none());
    }
}
