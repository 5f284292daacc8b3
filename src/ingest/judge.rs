//! The second step of an ingest: the rules judge the newest scan. It needs no database.

use std::{panic::resume_unwind, thread};

use super::{load::History, placement::Verdicts, sizing::Advice};
use crate::{
    analysis::{cluster::Cluster, stability::eviction},
    config::Config,
    model::{eviction::Queue, resilience::Grid},
    rules::{self, Evaluation, placement::Placement},
    store::{Result, states::Encoded},
};

/// The families after placement, in the order in which they run. Each sees the findings of those before it.
const FAMILIES: &[fn(&Facts, &mut Evaluation)] = &[
    |on, found| rules::sizing::evaluate_bare(on.cluster, &on.advice.sizings, &on.config.sizing, found),
    |on, found| {
        let (recent, advice) = (&on.history.recent, on.advice);
        rules::stability::evaluate(on.cluster, on.queues, recent, &advice.sizings, &on.config.stability, found)
    },
    |on, found| rules::availability::evaluate(on.cluster, found),
];

/// What a family of rules can draw on.
struct Facts<'f, 'a> {
    cluster: &'a Cluster<'a>,
    config: &'a Config,
    history: &'a History,
    advice: &'f Advice,
    queues: &'f [Queue<'a>],
}

pub(super) struct Judged<'a> {
    pub history: &'a History,
    /// Held here, so that it is freed before the findings are written.
    pub advice: Advice,
    /// See [`History::whole_cluster`].
    pub whole: Option<Cluster<'a>>,
    pub evaluation: Evaluation,
    pub placement: Verdicts<'a>,
    pub grid: Option<Grid>,
    /// With the pods of the namespaces that the scan left out.
    pub queues: Vec<Queue<'a>>,
    pub scan: Encoded,
}

pub(super) fn judge<'a>(
    cluster: &'a Cluster<'a>,
    config: &'a Config,
    history: &'a History,
    advice: Advice,
) -> Result<Judged<'a>> {
    thread::scope(|scope| {
        let whole = history.whole_cluster.as_ref();
        let encoding = scope.spawn(move || Encoded::of(whole.unwrap_or(cluster.snapshot)));
        let mut evaluation = Evaluation::default();
        // The engine's indexes are dropped before the other families add their findings.
        let (placement, grid) = {
            let placement = Placement::new(cluster, &history.nodes).with_settings(&config.placement);
            let grid = rules::resilience::evaluate(&placement.engine, &placement.supply, &mut evaluation);
            (Verdicts::of(&placement, &mut evaluation), grid)
        };
        let mut queues = eviction::queues(cluster);
        let facts = Facts { cluster, config, history, advice: &advice, queues: &queues };
        FAMILIES.iter().for_each(|evaluate| evaluate(&facts, &mut evaluation));
        rules::placement::raised_requests::play(&mut evaluation.findings, || {
            Placement::new(cluster, &history.nodes).with_settings(&config.placement)
        });
        evaluation.respect(cluster.coverage());

        let whole = whole.map(Cluster::new);
        if let Some(whole) = &whole {
            queues = eviction::queues(whole);
        }
        let scan = encoding.join().unwrap_or_else(|panic| resume_unwind(panic))?;
        Ok(Judged { history, advice, whole, evaluation, placement, grid, queues, scan })
    })
}
