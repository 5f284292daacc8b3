//! Whether a pod finds room however the other displaced pods are placed before it.
//!
//! To keep a pod off a node, the others must take nearly all that the node has left of one resource.
//! If they are too few or too small to do that on every node that it may use, its room is certain.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use crate::{
    analysis::maps::HashMap,
    analysis::placement::{
        Engine, NodeSet,
        node_resources::{self, Column, Holders, PODS},
    },
    model::{CPU, MEMORY, ResourceList},
};

/// The resources that nearly every pod requests. They come first in [`Capacity::resources`].
const COMMON: [&str; 3] = [CPU, MEMORY, PODS];
/// Keeps rounding errors on the side of doubt.
const MARGIN: f64 = 1e-13;

/// Amounts, each by the position of its resource in [`Capacity::resources`].
pub(super) type Amounts = Vec<(usize, i64)>;

pub(super) struct Capacity {
    pub resources: Vec<String>,
    /// For each common resource, one over what all nodes have of it.
    scales: [f64; COMMON.len()],
    columns: RefCell<HashMap<Holders, Columns>>,
    fitting: RefCell<HashMap<(Holders, Amounts), Rc<NodeSet>>>,
}

/// What nodes have left, by resource and then by node.
pub(super) type Columns = Rc<[Column]>;

#[derive(Clone)]
pub(super) struct Request {
    /// Positions in [`Capacity::resources`], with amounts in the scheduler's units.
    pub amounts: Vec<(usize, i64)>,
    /// Its largest share of the cluster in any common resource.
    weight: f64,
}

/// The requests of pods that may be placed before another.
#[derive(Clone)]
pub(super) struct Rivals {
    pods: i64,
    weight: f64,
    /// By resource.
    totals: Vec<i64>,
    largest: Vec<i64>,
}

/// By node and resource, how much more is requested than the columns show.
pub(super) type Taken = BTreeMap<(usize, usize), i64>;

impl Capacity {
    pub fn new(engine: &Engine) -> Self {
        let nodes = engine.cluster.snapshot.nodes.iter();
        let offered = nodes.flat_map(|node| node.allocatable.iter()).filter(|(_, amount)| amount.is_positive());
        let others: BTreeSet<_> = offered.map(|(name, _)| name).filter(|name| !COMMON.contains(name)).collect();
        let total = |resource| engine.free(Holders::None, resource).iter().map(|&units| units as f64).sum::<f64>();
        Self {
            resources: COMMON.into_iter().chain(others).map(str::to_owned).collect(),
            scales: COMMON.map(|resource| 1.0 / total(resource).max(1.0)),
            columns: RefCell::default(),
            fitting: RefCell::default(),
        }
    }

    /// Leaves out what no node offers, since the engine's size filter has dealt with that.
    pub fn request(&self, wanted: &ResourceList) -> Request {
        let amount =
            |(position, name): (usize, &String)| Some((position, node_resources::units(name, wanted.get(name)?)));
        let amounts: Vec<_> = self.resources.iter().enumerate().filter_map(amount).collect();
        let shares = amounts.iter().filter_map(|&(resource, units)| Some(units as f64 * self.scales.get(resource)?));
        Request { weight: shares.fold(0.0, f64::max), amounts }
    }

    pub fn free(&self, engine: &Engine, holders: Holders) -> Columns {
        let sum = || self.resources.iter().map(|resource| engine.free(holders, resource)).collect();
        Rc::clone(self.columns.borrow_mut().entry(holders).or_insert_with(sum))
    }

    /// The nodes that have room for the request beside these pods.
    pub fn fitting(&self, engine: &Engine, holders: Holders, request: &Request) -> Rc<NodeSet> {
        let compare = || {
            let each = |&(resource, units): &(usize, i64)| engine.fitting(holders, &self.resources[resource], units);
            Rc::new(request.amounts.iter().map(each).fold(engine.nodes.all(), |left, fitting| left.and(&fitting)))
        };
        Rc::clone(self.fitting.borrow_mut().entry((holders, request.amounts.clone())).or_insert_with(compare))
    }

    pub fn no_rivals(&self) -> Rivals {
        let zeros = vec![0; self.resources.len()];
        Rivals { pods: 0, weight: 0.0, totals: zeros.clone(), largest: zeros }
    }

    /// No more than is left of the rivals without any so many of their pods.
    pub fn without_largest(&self, rivals: &Rivals, pods: i64) -> Rivals {
        let heaviest = self.scales.iter().zip(&rivals.largest).map(|(scale, &units)| scale * units as f64);
        let left = |(total, largest): (&i64, &i64)| total.saturating_sub(largest.saturating_mul(pods)).max(0);
        Rivals {
            pods: (rivals.pods - pods).max(0),
            weight: (rivals.weight - heaviest.fold(0.0, f64::max) * pods as f64).max(0.0),
            totals: rivals.totals.iter().zip(&rivals.largest).map(left).collect(),
            largest: rivals.largest.clone(),
        }
    }

    /// Whether one of the nodes, which come in their order, keeps room for the request, wherever the rivals go, and even if any
    /// `closed` of the nodes become unusable.
    pub fn keeps_room(
        &self,
        request: &Request,
        nodes: impl Iterator<Item = usize>,
        (free, taken): (&[Column], &Taken),
        rivals: &Rivals,
        closed: usize,
    ) -> bool {
        // Filling a node costs a share of the rivals' weight, or of their total of an uncommon resource.
        let is_contested = |resource: usize| resource >= COMMON.len() && rivals.totals[resource] > 0;
        let all_shares = 1.0 + request.amounts.iter().filter(|(resource, _)| is_contested(*resource)).count() as f64;
        let all_pods = rivals.pods as f64;
        let rates: Vec<_> = (request.amounts.iter())
            .map(|&(resource, _)| {
                let share = match self.scales.get(resource) {
                    Some(scale) => scale / rivals.weight.max(f64::MIN_POSITIVE),
                    None => 1.0 / rivals.totals[resource].max(1) as f64,
                };
                (1.0 / rivals.largest[resource].max(1) as f64, share)
            })
            .collect();
        let (mut pods_needed, mut shares_needed) = (Tally::default(), Tally::default());
        let mut changed = taken.keys().map(|(node, _)| *node).peekable();
        'nodes: for node in nodes {
            // Both are in order, and nearly all nodes have nothing to look up.
            while changed.next_if(|other| *other < node).is_some() {}
            let is_changed = changed.peek() == Some(&node);
            let (mut pods, mut shares) = (all_pods + 1.0, all_shares + 1.0);
            for (&(resource, units), (per_pod, per_share)) in request.amounts.iter().zip(&rates) {
                let taken = if is_changed { taken.get(&(node, resource)).copied().unwrap_or(0) } else { 0 };
                let spare = free[resource][node].saturating_sub(taken).saturating_sub(units);
                if spare < 0 {
                    continue 'nodes;
                }
                if rivals.totals[resource] > spare {
                    let needed = (spare as f64 + 1.0) * (1.0 - MARGIN);
                    (pods, shares) = (pods.min(needed * per_pod), shares.min(needed * per_share));
                }
            }
            // `ceil` is a call into the C library on plain x86-64.
            let whole = pods as i64 as f64;
            if pods_needed.add(if whole < pods { whole + 1.0 } else { whole }, closed) > all_pods
                || shares_needed.add(shares, closed) > all_shares + 1e-6
            {
                return true;
            }
        }
        false
    }
}

#[derive(Default)]
struct Tally {
    sum: f64,
    largest: f64,
}

impl Tally {
    /// Returns the least that the sum can be without any `left_out` of its terms.
    fn add(&mut self, term: f64, left_out: usize) -> f64 {
        (self.sum, self.largest) = (self.sum + term, self.largest.max(term));
        self.sum - self.largest * left_out as f64
    }
}

impl Request {
    pub fn fits(&self, node: usize, free: &[Column], taken: &Taken) -> bool {
        let left =
            |resource: usize| free[resource][node].saturating_sub(taken.get(&(node, resource)).copied().unwrap_or(0));
        self.amounts.iter().all(|&(resource, units)| units <= left(resource))
    }

    /// Adds itself to what is taken on the node, or with the sign -1 gives that back.
    pub fn take(&self, node: usize, sign: i64, taken: &mut Taken) {
        for &(resource, units) in &self.amounts {
            let amount = taken.entry((node, resource)).or_default();
            *amount = amount.saturating_add(units.saturating_mul(sign));
            if *amount == 0 {
                taken.remove(&(node, resource));
            }
        }
    }

    pub fn weight(&self) -> f64 {
        self.weight
    }
}

impl Rivals {
    pub fn pods(&self) -> i64 {
        self.pods
    }

    pub fn add(&mut self, request: &Request, pods: i64) {
        self.pods += pods;
        self.weight += request.weight * pods as f64;
        for &(resource, units) in &request.amounts {
            self.totals[resource] = self.totals[resource].saturating_add(units.saturating_mul(pods));
            self.largest[resource] = self.largest[resource].max(units);
        }
    }

    /// Adds this share of the others, rounded up.
    pub fn add_share(&mut self, others: &Self, share: f64) {
        let part = |whole: i64| if share < 1.0 { (whole as f64 * share).ceil() as i64 } else { whole };
        self.pods += part(others.pods);
        self.weight += others.weight * share;
        for resource in 0..self.totals.len() {
            self.totals[resource] = self.totals[resource].saturating_add(part(others.totals[resource]));
            self.largest[resource] = self.largest[resource].max(others.largest[resource]);
        }
    }
}
