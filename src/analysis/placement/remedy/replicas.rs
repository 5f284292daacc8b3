//! A workload's replicas, placed one after another.

use crate::{
    analysis::{
        cluster::{Cluster, Workload},
        placement::{
            Assume, Candidate, Engine, NodeIndex, NodeSet, Overlay, Placed, Step,
            admission::Injected,
            filters::{resources, spread},
            node_resources,
        },
    },
    model::{Controller, Pod, kind},
};

/// A play places no more pods than this, so that its cost is bounded.
const MOST_PLAYED: usize = 200;
/// The pods of a wider Job are expected to take turns.
const WIDEST_JOB: usize = 16;
/// Up to this many replicas, every [`Order`] is played.
const FEW: usize = 32;

pub(super) struct Replicas<'a> {
    pub workload: &'a Workload<'a>,
    /// The pods that new ones replace, newest first.
    pub pods: Vec<&'a Pod>,
    /// How many must have a node at once. A DaemonSet's number follows from its rules.
    pub wanted: usize,
    /// Without one, a pod stands for itself alone.
    pub has_template: bool,
}

/// The scheduler's scores and the controller's choice among old pods are not modelled. A fix must hold under each of these.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// Each pod goes to the next node that takes it, and the newest old pod goes first.
    InTurn,
    /// Each pod goes to the first node that takes it, and the oldest old pod goes first.
    Packed,
    PackedFromEnd,
    LeastAllocated,
}

/// A cluster in which pods are being placed.
#[derive(Clone)]
pub(super) struct Play<'e, 'a> {
    pub overlay: Overlay<'e, 'a>,
    /// A pod got its node only at the cost of others.
    pub preempts: bool,
    pub order: Order,
    assume: Assume,
    last_node: Option<usize>,
}

/// The first replica that finds no node.
pub(super) struct Stuck<'e, 'a> {
    pub overlay: Overlay<'e, 'a>,
    pub candidate: Candidate<'a>,
    /// The node that a DaemonSet makes it for.
    pub node: Option<NodeSet>,
}

/// The next pod, with what its RuntimeClass adds and what admission gave the newest one.
pub(super) fn next_pod<'a>(cluster: &Cluster, workload: &Workload<'a>) -> Candidate<'a> {
    let mut next = Candidate::next_of(workload);
    if let Some(class) = workload.next_pod.spec.runtime_class.as_ref().and_then(|name| cluster.runtime_class(name)) {
        next.spec_mut().node_selector.add_all(&class.node_selector);
        next.spec_mut().overhead.fill_from(&class.overhead);
    }
    Injected::into_pods_of(cluster, workload).into_iter().for_each(|injected| injected.add_to(&mut next));
    next
}

impl<'e, 'a> Play<'e, 'a> {
    pub fn new(overlay: Overlay<'e, 'a>, assume: Assume, order: Order) -> Self {
        Self { overlay, preempts: false, order, assume, last_node: None }
    }

    fn by_preemption(&self, candidate: &Candidate<'a>) -> NodeSet {
        self.overlay.feasible(candidate, Assume { preempting: !candidate.spec().never_preempts, ..self.assume })
    }

    /// Victims stay in the overlay: the next pod of this priority disregards them in the same way.
    pub fn schedule(&mut self, candidate: &Candidate<'a>) -> Option<Placed> {
        let verdict = self.overlay.judge(candidate, self.assume);
        let mut nodes = verdict.feasible();
        if nodes.is_empty() && verdict.blocked_at() > Some(Step::Size) {
            nodes = self.by_preemption(candidate);
            self.preempts |= !nodes.is_empty();
        }
        let node = match self.order {
            Order::InTurn => nodes.iter().find(|node| Some(*node) > self.last_node).or_else(|| nodes.iter().next()),
            Order::Packed => nodes.iter().next(),
            Order::PackedFromEnd => nodes.iter().last(),
            Order::LeastAllocated => self.overlay.least_allocated(candidate, &nodes),
        }?;
        self.last_node = Some(node);
        Some(self.overlay.place(candidate, node))
    }
}

impl<'a> Replicas<'a> {
    pub fn of(engine: &Engine<'a>, candidate: &Candidate<'a>) -> Option<Self> {
        let workload = engine.cluster.workload(candidate.workload)?;
        let controller = workload.controller.filter(|controller| controller.template.is_some());
        let pods = match candidate.pod.or(candidate.replaces).filter(|_| controller.is_none()) {
            Some(pod) => vec![pod],
            None => workload.live_pods().collect(),
        };
        let mut replicas = Self { workload, pods, wanted: 1, has_template: controller.is_some() };
        let count = |count: Option<i32>| usize::try_from(count?).ok();
        let stated = controller.and_then(|controller| count(controller.replicas)).unwrap_or(1);
        replicas.wanted = match replicas.runs_to_completion() {
            true if stated > WIDEST_JOB => 1,
            true => stated.min(controller.and_then(|controller| count(controller.completions)).unwrap_or(stated)),
            false => stated,
        }
        .max(1);
        Some(replicas)
    }

    pub fn controller(&self) -> Option<&'a Controller> {
        self.workload.controller.filter(|_| self.has_template)
    }

    pub fn is_daemon_set(&self) -> bool {
        self.has_template && self.workload.id.kind == kind::DAEMON_SET
    }

    pub fn runs_to_completion(&self) -> bool {
        [kind::JOB, kind::CRON_JOB].contains(&self.workload.id.kind.as_str())
    }

    pub fn are_too_many(&self) -> bool {
        self.wanted.max(self.pods.len() / 2) > MOST_PLAYED && !self.is_daemon_set()
    }

    /// Whether a play covers all its pods, and the scheduler that is modelled places them.
    pub fn is_played_whole(&self, candidate: &Candidate) -> bool {
        let is_whole = self.has_template || self.workload.id.kind == kind::POD;
        let spec = candidate.spec();
        is_whole && !self.are_too_many() && spec.scheduler.is_none() && spec.scheduling_gates.is_empty()
    }

    pub fn orders(&self) -> &'static [Order] {
        let all = &[Order::InTurn, Order::Packed, Order::PackedFromEnd, Order::LeastAllocated];
        if self.wanted <= FEW { all } else { &all[..2] }
    }

    /// The replica at this position. Those of a StatefulSet differ in their claims.
    pub fn nth(&self, candidate: &Candidate<'a>, position: usize) -> Candidate<'a> {
        let mut replica = candidate.clone();
        if let Some(controller) = self.controller() {
            let ordinal = i64::from(controller.first_ordinal) + position as i64;
            let claim = |template: &String| format!("{template}-{}-{ordinal}", controller.id.name);
            replica.claims.extend(controller.claim_templates.iter().map(claim));
        }
        replica
    }

    /// The cluster without the old pods.
    pub fn emptied<'e>(&self, overlay: &Overlay<'e, 'a>) -> Overlay<'e, 'a> {
        let mut emptied = overlay.clone();
        self.pods.iter().for_each(|pod| emptied.remove(pod));
        emptied
    }

    /// Whether each new pod takes one place, and closes no other node to the next.
    fn close_only_their_nodes(&self, nodes: &NodeIndex, candidate: &Candidate) -> bool {
        let spec = candidate.spec();
        let has_claims =
            !candidate.claims.is_empty() || self.controller().is_some_and(|set| !set.claim_templates.is_empty());
        let reaches_further = !spec.affinity.pod_required.is_empty()
            || spec.spread.iter().any(spread::is_hard)
            || spec.affinity.anti_required.iter().any(|term| !nodes.topology(&term.topology_key).is_per_node);
        !(self.is_daemon_set() || has_claims || reaches_further)
    }

    /// Whether there is a node for each once the old pods have gone. Then [`Self::at_rest`] succeeds in any order.
    pub fn have_a_node_each(&self, overlay: &Overlay<'_, 'a>, candidate: &Candidate<'a>, assume: Assume) -> bool {
        self.close_only_their_nodes(&overlay.engine.nodes, candidate)
            && self.emptied(overlay).feasible(candidate, assume).len() >= self.wanted
    }

    /// Whether all of them have a place even while the old pods stay. Then no order needs to be played.
    pub fn fit_beside_the_old(&self, overlay: &Overlay<'_, 'a>, candidate: &Candidate<'a>, assume: Assume) -> bool {
        let (spec, nodes) = (candidate.spec(), &overlay.engine.nodes);
        if !self.close_only_their_nodes(nodes, candidate) || self.pods.iter().any(|pod| pod.node.is_none()) {
            return false;
        }
        let is_exclusive = !spec.affinity.anti_required.is_empty()
            || spec.containers.iter().any(|container| !container.host_ports.is_empty());
        let wanted = resources::wanted(spec);
        let places = |node: usize| {
            let each = wanted
                .iter()
                .map(|(name, amount)| overlay.free(node, name) / node_resources::units(name, amount).max(1));
            if is_exclusive { 1 } else { each.min().unwrap_or(1).max(1) as usize }
        };
        overlay.feasible(candidate, assume).iter().take(self.wanted).map(places).sum::<usize>() >= self.wanted
    }

    /// Places all replicas, once the old pods have gone.
    pub fn at_rest<'e>(
        &self,
        overlay: &Overlay<'e, 'a>,
        candidate: &Candidate<'a>,
        assume: Assume,
    ) -> Result<Play<'e, 'a>, Box<Stuck<'e, 'a>>> {
        let emptied = self.emptied(overlay);
        if self.is_daemon_set() {
            return on_each_node(Play::new(emptied, assume, Order::InTurn), candidate);
        }
        let play_in = |order| {
            let mut play = Play::new(emptied.clone(), assume, order);
            for position in 0..self.wanted.min(MOST_PLAYED) {
                let candidate = self.nth(candidate, position);
                if play.schedule(&candidate).is_none() {
                    return Err(Box::new(Stuck { overlay: play.overlay, candidate, node: None }));
                }
            }
            Ok(play)
        };
        let (first, others) = (play_in(Order::InTurn)?, &self.orders()[1..]);
        if self.wanted > 1 && !self.have_a_node_each(overlay, candidate, assume) {
            others.iter().try_for_each(|order| play_in(*order).map(drop))?;
        }
        Ok(first)
    }
}

/// The nodes for which the DaemonSet controller makes a pod.
pub(super) fn daemon_nodes<'a>(overlay: &Overlay<'_, 'a>, candidate: &Candidate<'a>, assume: Assume) -> NodeSet {
    overlay.judge(candidate, assume).passing_steps(|step| step <= Step::Taints && step != Step::Volumes)
}

fn on_each_node<'e, 'a>(mut play: Play<'e, 'a>, candidate: &Candidate<'a>) -> Result<Play<'e, 'a>, Box<Stuck<'e, 'a>>> {
    let nodes = daemon_nodes(&play.overlay, candidate, play.assume);
    let crowded = nodes.clone().without(&play.overlay.feasible(candidate, play.assume));
    play.preempts = !crowded.is_empty();
    let closed = crowded.without(&play.by_preemption(candidate)).iter().next();
    if closed.is_some() || nodes.is_empty() {
        let node = closed.map(|node| play.overlay.engine.nodes.none().with([node]));
        return Err(Box::new(Stuck { overlay: play.overlay, candidate: candidate.clone(), node }));
    }
    nodes.iter().for_each(|node| _ = play.overlay.place(candidate, node));
    Ok(play)
}
