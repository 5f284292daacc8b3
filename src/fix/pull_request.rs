//! The text of a pull request: what changes, why, the evidence and the saving.

use serde_json::Value;

use super::{Plan, files::shown, wish::Edit};
use crate::model::{
    Bytes, CPU, MEMORY, Millicores, Prices,
    proposal::{Proposal, quantity},
    text,
};

/// `basis` are the sentences on the age and the gaps of the scan.
pub fn text(plan: &Plan, basis: &[String], prices: Option<&Prices>) -> String {
    let workloads = plan.workloads();
    let mut blocks = vec![format!("# Apply podledger's advice to {}", text::count(workloads.len(), "workload"))];
    blocks.extend(
        reservation(&plan.edits.iter().collect::<Vec<_>>(), prices).map(|sentence| format!("**In all:** {sentence}")),
    );
    blocks.extend(basis.first().map(|age| prose(age)));
    blocks.extend(list(plan.files.changed().map(|(path, _)| code(&shown(path)))));
    for (workload, edits) in workloads {
        blocks.push(format!("## {} (team {})", code(&workload.to_string()), code(&edits[0].proposals[0].team)));
        let rows = edits.iter().map(|edit| {
            let field = edit.change.field();
            let field = field.rsplit_once("template.spec.").map_or(field.as_str(), |(_, in_pod)| in_pod);
            let owner = if edit.object.kind == workload.kind {
                String::new()
            } else {
                format!("{}: ", prose(&edit.object.kind))
            };
            let cells = [owner + &code(field), cell(&edit.old), cell(&edit.change.value)];
            format!("\n| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
        });
        blocks.push(rows.fold("| Field | From | To |\n|---|---|---|".to_owned(), |table, row| table + &row));
        blocks.extend(reservation(&edits, prices));
        let mut told: Vec<&Proposal> = Vec::new();
        for proposal in edits.iter().flat_map(|edit| &edit.proposals) {
            if !told.contains(proposal) {
                blocks.extend(reasons(proposal));
                told.push(proposal);
            }
        }
    }
    if !plan.notes.is_empty() {
        blocks.push("## Left to a person".to_owned());
        blocks.extend(plan.notes.iter().map(|note| match note.split_once('\n') {
            Some((sentence, yaml)) => format!("{}\n\n{yaml}", prose(sentence)),
            None => prose(note),
        }));
    }
    if let Some(gaps) = list(basis.iter().skip(1).map(|gap| prose(gap))) {
        blocks.extend(["## What the scan could not see".to_owned(), gaps]);
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn reasons(proposal: &Proposal) -> Vec<String> {
    let rule = proposal.rule.as_ref().map(|rule| format!(" ({})", code(rule))).unwrap_or_default();
    let mut blocks = vec![format!("**Why**{rule}: {}", prose(&proposal.why))];
    blocks.extend(list(proposal.evidence.iter().map(|line| prose(line))));
    for (step, commands) in &proposal.further_steps {
        blocks.push(format!("**Also, in the cluster:** {}", prose(step)));
        blocks
            .push(commands.iter().map(|line| format!("    {}", text::printable(line))).collect::<Vec<_>>().join("\n"));
    }
    blocks
}

/// How the requests change over all replicas. `None` if they do not.
fn reservation(edits: &[&Edit], prices: Option<&Prices>) -> Option<String> {
    let (mut cpu, mut memory) = (0_i64, 0_i64);
    for edit in edits.iter().filter(|edit| !edit.change.field().contains("initContainers")) {
        let Some((field, new)) = edit.change.amount().filter(|field| !field.is_limit).zip(quantity(&edit.change.value))
        else {
            continue;
        };
        let old = quantity(&edit.old).or(edit.proposals[0].running_value(edit.change)).unwrap_or_default();
        let add = |sum: i64, each: i64| sum.saturating_add(each.saturating_mul(edit.proposals[0].replicas as i64));
        match field.resource.as_str() {
            CPU => cpu = add(cpu, old.millicores().0 - new.millicores().0),
            MEMORY => memory = add(memory, old.bytes().0 - new.bytes().0),
            _ => {}
        }
    }
    let way = |freed: i64| if freed > 0 { "less" } else { "more" };
    let parts = [
        (cpu != 0).then(|| format!("{} {} CPU", Millicores(cpu.saturating_abs()), way(cpu))),
        (memory != 0).then(|| format!("{} {} memory", Bytes(memory.saturating_abs()), way(memory))),
    ];
    let money = prices.map(|prices| match prices.per_month(Millicores(cpu), Bytes(memory)) {
        saving if saving >= 0.0 => {
            format!(" That saves {} a month, once nodes are removed.", prose(&prices.display(saving)))
        }
        cost => format!(" That costs {} a month.", prose(&prices.display(-cost))),
    });
    let parts = text::list(parts.into_iter().flatten(), 2);
    (!parts.is_empty()).then(|| format!("The replicas together request {parts}.{}", money.unwrap_or_default()))
}

fn list(items: impl Iterator<Item = String>) -> Option<String> {
    items.map(|item| format!("- {item}")).reduce(|all, item| format!("{all}\n{item}"))
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "not set".to_owned(),
        Value::String(text) => code(text),
        other => code(&other.to_string()),
    }
}

fn code(text: &str) -> String {
    format!("`{}`", text::printable(text).replace('`', "'"))
}

/// Text from a cluster can neither link, nor mention anyone, nor close an issue.
fn prose(sentences: &str) -> String {
    let escaped = |c: char| match c {
        '@' | '#' => format!("{c}&#8203;"),
        '\\' | '*' | '_' | '[' | ']' | '<' | '>' | '`' | '~' | '&' => format!("\\{c}"),
        _ => c.to_string(),
    };
    let part = |(part, is_code): (&str, bool)| if is_code { code(part) } else { part.chars().map(escaped).collect() };
    text::code_spans(&text::printable(sentences)).into_iter().map(part).collect()
}
