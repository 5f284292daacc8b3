//! Lets the pods of a StatefulSet share one template in memory, as those of a Deployment do.
//!
//! They differ in their claims and in two labels. A template for each would be a third of a scan's memory.

use std::sync::Arc;

use super::{OwnParts, Pod, PodTemplate, TemplatePool, kind};

/// The labels by which a StatefulSet tells its pods apart.
pub(crate) const IDENTITY_LABELS: [&str; 2] = ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"];

fn identity_values(pod_name: &str) -> [&str; 2] {
    [pod_name, pod_name.rsplit('-').next().unwrap_or_default()]
}

impl Pod {
    /// A pod that waits for a node is judged by itself, and keeps its whole template.
    pub(crate) fn can_be_compact(&self) -> bool {
        self.node.is_some() && self.owner.as_ref().is_some_and(|owner| owner.kind == kind::STATEFUL_SET)
    }

    pub(crate) fn is_compact(&self) -> bool {
        self.own != OwnParts::default()
    }

    /// Takes its own parts out of its whole template, and shares the rest.
    pub(crate) fn compact(&mut self, mut template: PodTemplate, pool: &mut TemplatePool) {
        let values = identity_values(&self.name);
        for (index, key) in IDENTITY_LABELS.into_iter().enumerate() {
            self.own.labels[index] = template.labels.get(key).is_some_and(|value| value == values[index]);
            if self.own.labels[index] {
                template.labels.remove(key);
            }
        }
        self.own.claims = std::mem::take(&mut template.spec.volume_claims).into();
        self.template = pool.share(template);
    }

    /// Its template as the API server has it.
    pub(crate) fn whole_template(&self) -> Arc<PodTemplate> {
        if !self.is_compact() {
            return Arc::clone(&self.template);
        }
        let mut template = PodTemplate::clone(&self.template);
        let labels = IDENTITY_LABELS.into_iter().zip(identity_values(&self.name)).zip(self.own.labels);
        template
            .labels
            .extend(labels.filter(|(_, has)| *has).map(|((key, value), _)| (key.to_owned(), value.to_owned())));
        template.spec.volume_claims = self.own.claims.to_vec();
        Arc::new(template)
    }
}
