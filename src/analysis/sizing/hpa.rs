//! An HPA on utilisation scales on use divided by request, so a new request moves its trigger.

use super::{Sizing, Values, patch::Change};
use crate::model::{CPU, Hpa, MEMORY, Role, Snippet, UtilizationTarget, text::shell_word};

/// A target that scales at the same absolute use after a change as before it.
pub struct NewTarget<'a> {
    hpa: &'a Hpa,
    old: &'a UtilizationTarget,
    percent: i64,
}

pub fn new_targets<'a>(sizing: &'a Sizing, changes: &[Change]) -> Vec<NewTarget<'a>> {
    let Some(hpa) = &sizing.hpa else { return Vec::new() };
    let retarget = |old: &'a UtilizationTarget| {
        let request = |values: Values| match old.resource.as_str() {
            CPU => values.cpu_request.map(|own| own.0 as f64),
            MEMORY => values.memory_request.map(|own| own.0 as f64),
            _ => None,
        };
        // A pod-level request is what the HPA divides by, whatever the containers ask for.
        let pod_level = sizing.pod_level.as_deref().filter(|_| old.container.is_none());
        let (before, after) = match pod_level.and_then(|block| request(block.into())) {
            Some(before) => {
                let raised = super::patch::pod_level_change(sizing, changes);
                (before, request(Values::from(&raised)).unwrap_or(before))
            }
            None => {
                let counted = sizing.containers.iter().filter(|own| own.role != Role::Init);
                let mut counted = counted.filter(|own| old.container.as_ref().is_none_or(|name| *name == own.name));
                counted.try_fold((0.0, 0.0), |(before, after), own| {
                    Some((before + request(own.current)?, after + request(own.after(changes))?))
                })?
            }
        };
        let percent = (f64::from(old.percent) * before / after).round().clamp(1.0, i32::MAX.into()) as i64;
        (before > 0.0 && percent != i64::from(old.percent)).then_some(NewTarget { hpa, old, percent })
    };
    hpa.utilization.iter().filter_map(retarget).collect()
}

impl NewTarget<'_> {
    pub fn sentence(&self) -> String {
        let resource = if self.old.resource == CPU { "CPU" } else { "memory" };
        format!(
            "The HPA `{}` scales on {resource} utilisation: change its target from {}% to {}% with this, so that it scales as before.",
            self.hpa.name, self.old.percent, self.percent
        )
    }

    pub fn snippet(&self) -> Snippet {
        let source = if self.old.container.is_some() { "containerResource" } else { "resource" };
        let path = format!("/spec/metrics/{}/{source}/target/averageUtilization", self.old.index);
        let patch = serde_json::json!([{"op": "replace", "path": path, "value": self.percent}]);
        let text = format!(
            "kubectl -n {} patch horizontalpodautoscalers.v2.autoscaling {} --type json -p {}",
            shell_word(&self.hpa.namespace),
            shell_word(&self.hpa.name),
            shell_word(&patch.to_string())
        );
        Snippet { title: format!("HPA target for {}", self.old.resource), text }
    }
}
