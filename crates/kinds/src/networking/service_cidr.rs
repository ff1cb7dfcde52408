//! ServiceCIDR.

use roadstead_model::{Cursor, Features, Gate, Value, value};

use crate::strategy::keep_metadata;
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits, address};

pub(super) struct ServiceCIDR {
    /// Whether a write to the object itself neither sets nor owns its status.
    pub wipes_status: bool,
}

impl Strategy for ServiceCIDR {
    fn variant(&self, features: Features) -> Option<&'static dyn Strategy> {
        features.is_on(Gate::ServiceCIDRStatusFieldWiping).then_some(&Self { wipes_status: true })
    }

    fn traits(&self) -> Traits {
        if self.wipes_status {
            return Traits::DEFAULT;
        }
        Traits { status_on_create: true, unowned: &[], status_ignores: &[], ..Traits::DEFAULT }
    }

    fn prepare_status(&self, range: &mut Value, old: &Value, _: &Context<'_>) {
        keep_metadata(range, old);
    }

    fn validate(&self, range: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let cidrs = range.field("spec.cidrs");
        let before = old.map_or(&[][..], |old| old.at("spec.cidrs").items());
        let count = cidrs.items().len();
        // All that an update may do is add the second family.
        if old.is_some() {
            if !cidrs.check((before.len()..=2).contains(&count), "field is immutable") {
                return;
            }
            let changed = cidrs.each().zip(before).filter(|(cidr, was)| !cidr.unchanged(was)).count();
            if changed > 0 {
                return;
            }
        }
        if cidrs.needed("at least one CIDR required")
            && cidrs.holding(&value!({"CIDRs": cidrs.value()})).check(count <= 2, "may only hold up to 2 values")
            && cidrs.each().filter_map(address::strict_cidr).count() == count
        {
            let rule = "may specify no more than one IP for each IP family, i.e 192.168.0.0/24 and 2001:db8::/64";
            address::one_cidr_of_each_family(cidrs, rule);
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("CIDRs", "Its ranges.", Cell::Of(|range| table::join(range.at("spec.cidrs").strs()).into())),
            AGE,
        ];
        COLUMNS
    }
}
