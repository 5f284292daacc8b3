//! Sets of nodes as bits, so that a filter costs a few words however many nodes there are.

use fixedbitset::FixedBitSet;

/// Holds positions in one [`super::NodeIndex`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeSet(FixedBitSet);

impl NodeSet {
    pub(super) fn none(size: usize) -> Self {
        Self(FixedBitSet::with_capacity(size))
    }

    pub fn inverted(mut self) -> Self {
        // `toggle_range` masks every word, which takes several times as long.
        let spare_bits = self.0.len().wrapping_neg() % usize::BITS as usize;
        let words = self.0.as_mut_slice();
        words.iter_mut().for_each(|word| *word = !*word);
        if let Some(last) = words.last_mut() {
            *last &= usize::MAX >> spare_bits;
        }
        self
    }

    pub fn and(mut self, other: &Self) -> Self {
        self.0.intersect_with(&other.0);
        self
    }

    pub fn or(mut self, other: &Self) -> Self {
        self.0.union_with(&other.0);
        self
    }

    pub fn without(mut self, other: &Self) -> Self {
        self.0.difference_with(&other.0);
        self
    }

    pub fn with(mut self, nodes: impl IntoIterator<Item = usize>) -> Self {
        self.0.extend(nodes);
        self
    }

    pub fn set(&mut self, node: usize, member: bool) {
        self.0.set(node, member);
    }

    pub fn contains(&self, node: usize) -> bool {
        self.0.contains(node)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    pub(crate) fn is_subset(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }

    pub fn len(&self) -> usize {
        self.0.as_slice().iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    pub(crate) fn last(&self) -> Option<usize> {
        self.0.maximum()
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.ones()
    }
}

#[cfg(test)]
mod tests {
    use super::NodeSet;

    #[test]
    fn an_inverted_set_ends_with_the_last_node() {
        for size in [0, 1, 63, 64, 65, 128, 129, 300] {
            let odd = NodeSet::none(size).with((0..size).step_by(2)).inverted();
            assert_eq!(odd, NodeSet::none(size).with((1..size).step_by(2)));
            assert_eq!((odd.len(), odd.inverted().len()), (size / 2, size.div_ceil(2)));
        }
    }
}
