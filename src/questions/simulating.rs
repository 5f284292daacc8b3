//! `simulate`, as a question.

use serde::{Deserialize, Serialize};

use super::{Answer, Error, no_scan, unanswerable};
use crate::{
    config::Config,
    model::text,
    report::{
        ClusterReader, Member,
        format::Format,
        resilience::{Disruption, Selection},
    },
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Simulation {
    Drain { nodes: Vec<String>, selector: Option<String>, one_by_one: bool },
    Outage { nodes: Vec<String>, selector: Option<String> },
    Shrink { selector: Option<String>, with_advice: bool },
}

pub(super) async fn answer(
    reader: &mut ClusterReader<'_>,
    member: &Member,
    simulation: &Simulation,
    format: Format,
    config: &Config,
    freshness: Vec<String>,
) -> Result<Answer, Error> {
    if matches!(simulation, Simulation::Shrink { .. }) && !reader.sees_all_teams() {
        return Err(Error::Forbidden(
            "which nodes can go tells of all teams, so only a reader of all teams may ask".to_owned(),
        ));
    }
    let mut scan = reader.scan_to_simulate(&config.all_one_off_labels()).await?.ok_or_else(|| no_scan(member))?;
    let (summary, rows, fails) = match simulation {
        Simulation::Shrink { selector, with_advice } => {
            let advised = if *with_advice { Some(reader.follow_advice(&mut scan).await?) } else { None };
            let selection = Selection { selector: selector.clone(), ..Selection::default() };
            let report = scan.shrink(&selection, config.sizing.prices.as_ref(), advised).map_err(unanswerable)?;
            (report.summary(), reader.export_shrink(&report, format), false)
        }
        Simulation::Drain { nodes, selector, .. } | Simulation::Outage { nodes, selector } => {
            let disruption = match simulation {
                Simulation::Drain { one_by_one: true, .. } => Disruption::RollingDrain,
                Simulation::Drain { .. } => Disruption::Drain,
                _ => Disruption::Outage,
            };
            let selection = Selection { nodes: nodes.clone(), selector: selector.clone(), ..Selection::default() };
            let report = scan.forecast(disruption, &selection).map_err(unanswerable)?;
            (report.summary(), reader.export_forecast(&report, format), report.fails())
        }
    };
    let rows = String::from_utf8_lossy(&rows);
    // JSON and Markdown tell the age of the scan themselves, and JSON has the summary too.
    let (notes, text) = match format {
        Format::Table => {
            let summary: String = summary.iter().map(|line| format!("{}\n", text::printable(line))).collect();
            (freshness, format!("{summary}\n{rows}"))
        }
        Format::Csv => ([freshness, summary].concat(), rows.into_owned()),
        Format::Markdown => (summary, rows.into_owned()),
        Format::Json => (Vec::new(), rows.into_owned()),
    };
    Ok(Answer { notes, text, fails, ..Answer::default() })
}
