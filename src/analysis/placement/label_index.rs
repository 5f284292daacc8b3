//! Finds the few labelled things that a selector may match, without trying them all.

use std::ops::Range;

use crate::{
    analysis::maps::HashMap,
    model::{LabelSelector, Operator},
};

pub(crate) type Label<'a> = (&'a str, &'a str);

/// Holds positions in a list that is sorted by namespace.
#[derive(Default)]
pub(crate) struct LabelIndex<'a> {
    len: usize,
    by_namespace: HashMap<&'a str, Range<usize>>,
    by_label: HashMap<Label<'a>, Vec<usize>>,
    by_key: HashMap<&'a str, Vec<usize>>,
}

impl<'a> LabelIndex<'a> {
    /// Adds the list's next item.
    pub fn push(&mut self, namespace: &'a str, labels: impl IntoIterator<Item = (&'a String, &'a String)>) {
        let position = self.len;
        self.len += 1;
        self.by_namespace.entry(namespace).or_insert(position..position).end = self.len;
        for (key, value) in labels {
            self.by_label.entry((key, value)).or_default().push(position);
            self.by_key.entry(key).or_default().push(position);
        }
    }

    /// In order, a superset of what the selector matches in one namespace or in all.
    pub fn near(&self, selector: &LabelSelector, namespace: Option<&str>) -> Vec<usize> {
        let range = self.range_of(namespace);
        let by_labels = choices(selector).map(|labels| labels.map(|label| self.having(label, &range)).collect());
        let existing = selector.expressions.iter().filter(|requirement| requirement.operator == Operator::Exists);
        let by_keys = existing.map(|requirement| vec![within(self.by_key.get(requirement.key.as_str()), &range)]);
        let size = |lists: &Vec<&[usize]>| lists.iter().map(|list| list.len()).sum::<usize>();
        let Some(fewest) = by_labels.chain(by_keys).min_by_key(size) else { return range.collect() };
        let mut positions = fewest.concat();
        if fewest.len() > 1 {
            positions.sort_unstable();
            positions.dedup();
        }
        positions
    }

    /// Labels of which everything that the selector matches has one, chosen so that few items have them.
    /// `None` if the selector demands no label.
    pub fn rarest<'s>(&self, selector: &'s LabelSelector, namespace: Option<&str>) -> Option<Vec<Label<'s>>> {
        let range = self.range_of(namespace);
        let size = |labels: &Vec<Label>| labels.iter().map(|&label| self.having(label, &range).len()).sum::<usize>();
        let mut labels = choices(selector).map(Vec::from_iter).min_by_key(size)?;
        labels.sort_unstable();
        labels.dedup();
        Some(labels)
    }

    fn range_of(&self, namespace: Option<&str>) -> Range<usize> {
        namespace.map_or(0..self.len, |name| self.by_namespace.get(name).cloned().unwrap_or_default())
    }

    fn having<'s>(&'s self, label: Label<'s>, range: &Range<usize>) -> &'s [usize] {
        // Shortens the keys' lifetime to that of the label.
        let by_label: &HashMap<Label, Vec<usize>> = &self.by_label;
        within(by_label.get(&label), range)
    }
}

fn within<'p>(positions: Option<&'p Vec<usize>>, range: &Range<usize>) -> &'p [usize] {
    let all = positions.map_or(&[][..], Vec::as_slice);
    &all[all.partition_point(|&item| item < range.start)..all.partition_point(|&item| item < range.end)]
}

/// For each entry of the selector that lists values, the labels that satisfy it.
fn choices(selector: &LabelSelector) -> impl Iterator<Item = impl Iterator<Item = Label<'_>>> {
    let single = selector.labels.iter().map(|(key, value)| (key, std::slice::from_ref(value)));
    let listed = selector.expressions.iter().filter(|requirement| requirement.operator == Operator::In);
    let listed = listed.map(|requirement| (&requirement.key, requirement.values.as_slice()));
    single.chain(listed).map(|(key, values)| values.iter().map(move |value| (key.as_str(), value.as_str())))
}
