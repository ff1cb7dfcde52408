//! `spec.revertible`: trying the way back before a change set is committed.

use roadstead_api::{Api, Call, Result};
use roadstead_model::Status;

use super::Reversal;
use crate::item::{Intent, Item};
use crate::order;
use crate::pass::Pass;
use crate::spec::Options;

/// The reason of a refusal for which only the revert would be at fault.
const IRREVERSIBLE: &str = "Irreversible";

/// Stages the revert of these items on top of them, as a dry run, and drops it. Each item whose revert is refused becomes
/// refused itself.
pub(crate) async fn rehearse(staged: &Api, call: &Call, items: Vec<&mut Item>) -> Result<()> {
    let (mut changed, mut reversals) = (Vec::new(), Vec::new());
    for item in items {
        let Some(change) = item.staged().map(|staged| &staged.change) else { continue };
        if change["withheld"].is_true() {
            item.outcome = Some(Err(irreversible(&Status::new(403, "Forbidden", "that needs the right to get it"))));
        } else if let Some(reversal) = Reversal::of(change.clone()) {
            let intent = Intent::Revert(reversal);
            reversals.push(Item::new(call, item.field.clone(), item.reference.clone(), intent).for_rehearsal());
            changed.push(item);
        }
    }

    let (on_top, options) = (staged.stage().await?, Options::default());
    let mut pass = Pass::new(&on_top, &options);
    for position in order::of(&reversals) {
        pass.stage(&mut reversals[position], false).await?;
    }

    for (item, reversal) in changed.into_iter().zip(&reversals) {
        if let Some(refusal) = reversal.refusal() {
            item.outcome = Some(Err(irreversible(refusal)));
        }
    }
    Ok(())
}

fn irreversible(refusal: &Status) -> Status {
    // Its name can only be taken by the object itself.
    let why = match refusal.is_already_exists() {
        true => "its deletion takes time, and it cannot be created again before that has ended",
        false => &refusal.message,
    };
    let code = if matches!(refusal.code, 403 | 500..) { refusal.code } else { 422 };
    Status::new(code, IRREVERSIBLE, format_args!("this could not be taken back: {why}"))
}
