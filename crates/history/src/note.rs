//! What an entry says about its change, besides the state that was replaced. It is stored as JSON.

use roadstead_api::Call;
use roadstead_model::{Str, Value, json, value};

/// The audit annotation by which the steps of an Operation name it.
const OPERATION: &str = "roadstead.dev/operation";

/// What a change did to its object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    Create,
    Update,
    /// The request that began the deletion. Finalizers or a grace period may have held the object for longer.
    Delete,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "Create",
            Self::Update => "Update",
            Self::Delete => "Delete",
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Note {
    pub action: Action,
    pub user: Str,
    /// Who really called, if they impersonated `user`.
    pub impersonator: Option<Str>,
    /// The name of the Operation of which the change was a step.
    pub operation: Option<Str>,
    /// For a Secret whose values are not kept: the keys whose values changed.
    pub changed_keys: Vec<Str>,
}

impl Note {
    pub fn new(action: Action, call: &Call) -> Self {
        Self {
            action,
            user: call.user.name.clone(),
            impersonator: call.impersonator.as_ref().map(|caller| caller.name.clone()),
            operation: call.annotation(OPERATION).map(Str::from),
            changed_keys: Vec::new(),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut note = value!({"action": self.action.name(), "user": &self.user});
        note.set("impersonator", self.impersonator.as_ref());
        note.set("operation", self.operation.as_ref());
        note.set("keys", (!self.changed_keys.is_empty()).then(|| Value::from_iter(&self.changed_keys)));

        // The journal holds on to the vector, so it must not have the spare room that suits an object.
        let mut bytes = Vec::with_capacity(64);
        json::write(&note, &mut bytes);
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let note = json::parse_stored(bytes).unwrap_or_default();
        let action = [Action::Create, Action::Delete].into_iter().find(|action| note["action"] == action.name());
        Self {
            action: action.unwrap_or(Action::Update),
            user: note["user"].str().into(),
            impersonator: note["impersonator"].as_str().map(Str::from),
            operation: note["operation"].as_str().map(Str::from),
            changed_keys: note["keys"].strs().map(Str::from).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_note_is_written_back_as_it_was() {
        for stored in [
            r#"{"action":"Create","user":"ann"}"#,
            r#"{"action":"Delete","user":""}"#,
            r#"{"action":"Update","impersonator":"bo","keys":["a"],"operation":"o","user":"ann"}"#,
        ] {
            assert_eq!(Note::decode(stored.as_bytes()).encode(), stored.as_bytes());
        }
    }
}
