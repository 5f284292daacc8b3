//! Deployments, ReplicaSets, StatefulSets, DaemonSets, Jobs, CronJobs and Argo Rollouts, in one shape.

use serde::de::IgnoredAny;

use super::{
    Converter,
    field::{Flag, IntOrPercent, Stamp, api_structs, exact},
    meta::Meta,
    placement::LabelSelector,
    pod::Condition,
    spec::{Named, PodSpec},
};
use crate::model::{self, Object, PodTemplate, Strategy, WorkloadRef, kind};

api_structs! {
    pub struct Controller<'a> {
        #[serde(borrow)]
        metadata: Meta<'a>,
        #[serde(borrow)]
        spec: Spec<'a>,
        #[serde(borrow)]
        status: Status<'a>,
    }

    pub struct Spec<'a> {
        #[serde(alias = "parallelism")]
        replicas: Option<i32>,
        selector: Option<LabelSelector>,
        #[serde(borrow)]
        template: Template<'a>,
        #[serde(borrow)]
        job_template: Option<Box<JobTemplate<'a>>>,
        #[serde(alias = "updateStrategy")]
        strategy: UpdateStrategy,
        volume_claim_templates: Vec<ClaimTemplate>,
        #[serde(alias = "paused")]
        suspend: Flag,
    }

    pub struct Template<'a> {
        #[serde(borrow)]
        metadata: Meta<'a>,
        spec: PodSpec,
    }

    pub struct JobTemplate<'a> {
        #[serde(borrow)]
        spec: Spec<'a>,
    }

    pub struct ClaimTemplate { metadata: Named }

    pub struct UpdateStrategy {
        r#type: String,
        #[serde(alias = "canary")]
        rolling_update: RollingUpdate,
    }

    pub struct RollingUpdate { max_surge: Option<IntOrPercent>, max_unavailable: Option<IntOrPercent> }

    pub struct Status<'a> {
        observed_generation: Option<IgnoredAny>,
        #[serde(alias = "numberReady", alias = "ready")]
        ready_replicas: Option<i32>,
        last_schedule_time: Stamp,
        #[serde(borrow)]
        conditions: Vec<Condition<'a>>,
    }
}

impl From<UpdateStrategy> for Strategy {
    fn from(api: UpdateStrategy) -> Self {
        match api.r#type.as_str() {
            "Recreate" => Self::Recreate,
            "OnDelete" => Self::OnDelete,
            _ => Self::RollingUpdate {
                max_surge: api.rolling_update.max_surge.map(|own| own.0),
                max_unavailable: api.rolling_update.max_unavailable.map(|own| own.0),
            },
        }
    }
}

impl Converter {
    pub(super) fn controller(&mut self, own_kind: &str, api: Controller) -> Result<Object, &'static str> {
        let mut meta = self.identify(api.metadata)?;
        let (mut spec, status) = (api.spec, api.status);
        self.saw(status.conditions.iter().filter_map(Condition::newest).max().max(status.last_schedule_time.0));
        if let Some(job) = spec.job_template.take() {
            spec = Spec { suspend: spec.suspend, ..job.spec };
        }
        let owner = meta.take_owner();
        let held_by_owner = matches!(
            (own_kind, owner.as_ref().map(|owner| owner.kind.as_str())),
            (kind::REPLICA_SET, Some(kind::DEPLOYMENT)) | (kind::JOB, Some(kind::CRON_JOB))
        );
        if held_by_owner {
            // It only links pods to their workload, and a Deployment keeps ten old ReplicaSets.
            (meta.labels, meta.annotations, spec.selector) = Default::default();
        }
        // A Rollout may borrow a Deployment's template, and then has none.
        let template = (!held_by_owner && !spec.template.spec.containers.is_empty()).then(|| {
            let Template { metadata, spec } = spec.template;
            let annotations = metadata.annotations.kept(&self.annotation_keys);
            self.templates.share(PodTemplate { labels: metadata.labels.0, annotations, spec: spec.into() })
        });
        let has_ended = |own: &Condition| own.is_true() && matches!(&*own.r#type, "Complete" | "Failed");
        Ok(Object::Controller(Box::new(model::Controller {
            created: meta.creation_timestamp.0,
            deleting: meta.deletion_timestamp.0.is_some(),
            annotations: meta.annotations.kept(&self.annotation_keys),
            labels: meta.labels.0,
            id: WorkloadRef { namespace: meta.namespace, kind: own_kind.to_owned(), name: meta.name },
            owner,
            replicas: (own_kind != kind::DAEMON_SET).then(|| spec.replicas.unwrap_or(1)),
            // The API leaves a zero out.
            ready_replicas: status.ready_replicas.or(status.observed_generation.map(|_| 0)),
            selector: spec.selector.map(Into::into),
            template,
            strategy: spec.strategy.into(),
            claim_templates: exact(spec.volume_claim_templates, |claim| claim.metadata.name),
            suspended: spec.suspend.0,
            finished: own_kind == kind::JOB && status.conditions.iter().any(has_ended),
        })))
    }
}
