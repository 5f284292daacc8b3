//! All that is proposed for one object, and which of it a definition still needs.

use std::collections::BTreeMap;

use serde_json::Value;

use super::objects;
use crate::model::{
    ApiObject, FieldChange,
    proposal::{Direction, Proposal, quantity},
};

pub struct Wish<'p> {
    pub object: &'p ApiObject,
    /// Each with the proposals that ask for it, of which the first counts.
    pub changes: Vec<(&'p FieldChange, Vec<&'p Proposal>)>,
}

/// One field that gets a new value.
#[derive(Clone)]
pub struct Edit<'p> {
    pub object: &'p ApiObject,
    pub change: &'p FieldChange,
    /// Null if it was not set, or is not known.
    pub old: Value,
    pub proposals: Vec<&'p Proposal>,
}

impl<'p> Wish<'p> {
    pub fn all(proposals: &'p [Proposal]) -> Vec<Self> {
        let mut all = BTreeMap::<_, Self>::new();
        for (proposal, patch) in
            proposals.iter().flat_map(|proposal| proposal.patches.iter().map(move |patch| (proposal, patch)))
        {
            let object = &patch.object;
            let wish = all
                .entry((&object.namespace, &object.kind, &object.name))
                .or_insert(Self { object, changes: Vec::new() });
            for change in &patch.changes {
                match wish.changes.iter_mut().find(|(earlier, _)| earlier.overlaps(change)) {
                    Some((_, asking)) => asking.push(proposal),
                    None => wish.changes.push((change, vec![proposal])),
                }
            }
        }
        all.into_values().filter(|wish| !wish.changes.is_empty()).collect()
    }

    pub fn first_proposal(&self) -> &'p Proposal {
        self.changes[0].1[0]
    }

    /// For an object whose definition cannot be read. The old values are those that the pods run with.
    pub fn blind_edits(&self) -> Vec<Edit<'p>> {
        let edit = |(change, proposals): &(&'p FieldChange, Vec<&'p Proposal>)| Edit {
            object: self.object,
            change,
            old: proposals[0].running_value(change).map(|amount| amount.to_string()).into(),
            proposals: proposals.clone(),
        };
        let mut edits: Vec<_> = self.changes.iter().map(edit).collect();
        edits.retain(|edit| edit.change.value.is_null() || !objects::is_same(&edit.old, &edit.change.value));
        edits
    }

    /// The edits that this definition needs, and what it is with them. The error is a clause on why it gets none.
    pub fn edits_of(&self, definition: &Value) -> Result<(Vec<Edit<'p>>, Value), String> {
        let (mut edits, mut wanted) = (Vec::new(), definition.clone());
        for (change, proposals) in &self.changes {
            let old = objects::get(definition, change);
            if objects::is_same(old, &change.value) {
                continue;
            }
            if let (Some(field), Some(new), Some(direction)) =
                (change.amount(), quantity(&change.value), proposals[0].direction(change))
            {
                let is_written = !old.is_null();
                if is_written && Direction::of(quantity(old), new, field.is_limit) != Some(direction) {
                    return Err(format!(
                        "its `{}` has gone beyond the advice since the scan; deploy it and scan again",
                        change.field()
                    ));
                }
            }
            objects::apply(&mut wanted, change).ok_or_else(|| format!("it has no place for `{}`", change.field()))?;
            edits.push(Edit { object: self.object, change, old: old.clone(), proposals: proposals.clone() });
        }
        match edits.iter().find(|edit| puts_request_above_limit(&wanted, edit.change)) {
            Some(edit) => {
                Err(format!("with its other values, `{}` would put a request above its limit", edit.change.field()))
            }
            None => Ok((edits, wanted)),
        }
    }
}

fn puts_request_above_limit(object: &Value, change: &FieldChange) -> bool {
    let Some((field, path)) = change.amount().zip(objects::resolve(object, change)) else { return false };
    let resources = objects::at(object, &path[..path.len() - 2]);
    let [request, limit] = ["requests", "limits"].map(|list| quantity(&resources[list][&field.resource]));
    limit.is_some() && request > limit
}
