//! Whether a rolling update that may take no pod down can place its first new one.

use super::{Assume, Candidate, Engine, Verdict, filters::resources};
use crate::{
    analysis::fix::{revision, rolling_bounds},
    model::{Controller, CountOrPercent, Pod, Strategy, VolumeSource, kind},
};

/// The controller chooses which old pod goes first. At most this many choices are tried.
const TRIED_REMOVALS: usize = 20;

/// The state in which a surge pod is judged.
pub const SURGING: Assume = Assume { settled: true, ..Assume::NOW };

/// Parts of the names of CSI drivers for shared file systems, which nodes mount without attaching them.
const SHARED_FILE_SYSTEMS: [&str; 9] =
    ["nfs", "efs.", "cephfs", "smb.", "file.csi", "filestore", "fsx.", "gcsfuse", "juicefs"];

/// Whether the controller must start a new pod before it may stop an old one.
pub fn must_surge(controller: &Controller) -> bool {
    let Strategy::RollingUpdate { max_surge, .. } = controller.strategy else { return false };
    match controller.id.kind.as_str() {
        kind::DAEMON_SET => {
            max_surge.is_some_and(|(CountOrPercent::Count(amount) | CountOrPercent::Percent(amount))| amount > 0)
        }
        kind::DEPLOYMENT => {
            let replicas = usize::try_from(controller.replicas.unwrap_or(1)).unwrap_or(0);
            replicas > 0
                && rolling_bounds(controller.strategy, replicas).is_some_and(|(_, unavailable)| unavailable == 0)
        }
        _ => false,
    }
}

/// A ReadWriteOnce claim that is attached to an old pod's node, with that pod, if the scheduler may put
/// the new pod on another node. The scheduler does not look at attachments. `old` is newest first.
pub(crate) fn attached_claim<'a>(
    engine: &Engine<'a>,
    next: &Candidate<'a>,
    old: &[&'a Pod],
) -> Option<(&'a str, &'a Pod)> {
    let is_exclusive = |name: &&String| {
        let claim = engine.storage.claim(next.namespace(), name);
        let attaches = || match engine.storage.volume_of(next.namespace(), name).map(|volume| &volume.source) {
            Some(VolumeSource::Csi(driver)) => !SHARED_FILE_SYSTEMS.iter().any(|part| driver.contains(part)),
            source => source == Some(&VolumeSource::Disk),
        };
        next.claims.contains(name) && claim.is_some_and(|claim| claim.single_node && !claim.single_pod) && attaches()
    };
    let bound = || old.iter().rev().copied().filter(|pod| pod.node.is_some() && !next.claims.is_empty());
    let holder = bound().find(|pod| revision::is_serving(pod)).or_else(|| bound().next())?;
    let claim = holder.volume_claims().iter().find(is_exclusive)?;
    let its_node = engine.hosts(&[holder]);
    // Replicas that serve from several nodes show that the volume does attach to several.
    let serving: Vec<_> =
        bound().filter(|pod| revision::is_serving(pod) && pod.volume_claims().contains(claim)).collect();
    let may_go_elsewhere = || !engine.judge(next, Assume::LASTING).feasible().without(&its_node).is_empty();
    (engine.hosts(&serving).len() <= 1 && may_go_elsewhere()).then_some((claim, holder))
}

/// The verdict on the surge pod, if the workload's own pods are what keeps it out. A cluster that is
/// merely full of other pods is not a deadlock: room comes and goes.
pub fn blocked_surge<'a>(engine: &Engine<'a>, next: &Candidate<'a>, old: &[&'a Pod]) -> Option<Verdict<'a>> {
    let is_daemon = next.workload.kind == kind::DAEMON_SET;
    let places = if is_daemon { engine.hosts(old) } else { engine.nodes.all() };
    let mut verdict = engine.judge(next, SURGING);
    if verdict.feasible().intersects(&places) || engine.after_preemption(next, SURGING).intersects(&places) {
        return None;
    }
    let once_alone = engine.judge(next, Assume { alone: true, ..SURGING }).feasible().and(&places);
    let by_rules = engine.judge(next, Assume::LASTING).feasible().and(&places);
    let kept_out_by_rule = !once_alone.clone().without(&by_rules).is_empty();
    let crowded_by_itself = || !by_rules.intersects(&resources::beside_own_pods(engine.trial(next, SURGING)));
    if once_alone.is_empty() || !(kept_out_by_rule || crowded_by_itself()) {
        return None;
    }
    verdict.restrict_to(&places);
    Some(verdict)
}

/// Whether a new pod fits once any one old pod has gone.
pub fn one_removal_suffices<'a>(engine: &Engine<'a>, next: &Candidate<'a>, old: &[&'a Pod]) -> bool {
    old.iter().take(TRIED_REMOVALS).all(|&pod| {
        let mut successor = next.clone();
        successor.replaces = Some(pod);
        !engine.judge(&successor, SURGING).feasible().is_empty()
    })
}

#[cfg(test)]
mod tests {
    use super::{CountOrPercent::*, *};
    use crate::model::WorkloadRef;

    #[test]
    fn percentages_round_as_in_the_deployment_controller() {
        let surges = |replicas, max_surge, max_unavailable| {
            must_surge(&Controller {
                id: WorkloadRef::new("shop", kind::DEPLOYMENT, "web"),
                replicas: Some(replicas),
                strategy: Strategy::RollingUpdate { max_surge, max_unavailable },
                ..Controller::default()
            })
        };
        assert_eq!([0, 1, 3, 4].map(|replicas| surges(replicas, None, None)), [false, true, true, false]);
        assert!(surges(9, Some(Percent(1)), Some(Percent(10))));
        assert!(!surges(9, Some(Count(0)), Some(Percent(10))));
    }
}
