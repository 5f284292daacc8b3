//! `/api/v1`: every listing, as `podledger report` prints it, and triage.

use axum::{
    Json,
    extract::{Path, RawQuery, State, rejection::JsonRejection},
    response::{IntoResponse, Response},
};
use chrono::TimeDelta;
use http::header;
use serde_json::json;

use super::{AppState, Error, Links, Params, Result, Visit, decide, download, visit};
use crate::{
    clock,
    report::{
        self, ALL_CLUSTERS, Reader, Rights,
        format::Format,
        period::rfc3339,
        request,
        rows::{ClusterRow, Listing, Selection},
        tables::{self, findings},
        triage::Asked,
    },
};

const FEW_ROWS: usize = 1000;

pub async fn clusters(State(state): State<AppState>, rights: Rights) -> Result<Response> {
    let all = Reader::new(&mut *state.store.read().await?, &rights).clusters().await?;
    let row = |cluster: ClusterRow| {
        json!({
            "cluster": cluster.name,
            "scanned_at": cluster.scanned_at.map(rfc3339),
            "complete": cluster.scanned_at.is_some() && cluster.coverage.is_complete(),
            "kubernetes_version": cluster.kubernetes_version,
        })
    };
    Ok(Json(json!({ "rows": all.into_iter().map(row).collect::<Vec<_>>() })).into_response())
}

pub async fn listing(
    State(state): State<AppState>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
    rights: Rights,
) -> Result<Response> {
    let names: Vec<_> = report::listings().map(|listing| listing.name).collect();
    let listing = report::listing(&request::known("report", &name, &names)?).ok_or(Error::NotFound(name))?;
    let params = Params::parse(query.as_deref());
    let is_of_all = params.get("cluster") == Some(ALL_CLUSTERS);
    let (selection, format) = asked(if is_of_all { tables::with_cluster(listing) } else { listing }, &params)?;
    // Exports of any length queue apart, so that they leave the pages and short calls their connections.
    let is_short = selection.limit.is_some_and(|limit| limit.saturating_add(selection.offset) <= FEW_ROWS);
    let mut db = if is_short { state.store.read().await? } else { state.store.read_long().await? };
    let mut reader = Reader::new(&mut db, &rights);
    let (clusters, period) =
        (reader.clusters().await?, (visit::filters(&params), TimeDelta::days(request::USUAL_DAYS)));
    let choice = reader.select(&clusters, params.get("cluster"), period, &state.config, clock::now()).await?;

    let (mut sink, download) = download::channel(state.store.path().with_file_name("."));
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || {
        let written =
            runtime.block_on(Reader::new(&mut db, &rights).export(&choice, listing, &selection, format, &mut sink));
        drop(db);
        sink.finish(written.map_err(Error::from));
    });
    let (media_type, disposition) = match format {
        Format::Json => ("application/json", "inline".to_owned()),
        Format::Csv => ("text/csv; charset=utf-8", format!("attachment; filename=\"{}.csv\"", listing.name)),
        Format::Table | Format::Markdown => ("text/plain; charset=utf-8", "inline".to_owned()),
    };
    let body = download.body().await?;
    Ok(([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, &disposition)], body).into_response())
}

/// Another site cannot send JSON without asking first, so no form token is needed.
type Sent = std::result::Result<Json<Asked>, JsonRejection>;

fn decision(visit: &Visit, sent: Sent) -> Result<Asked> {
    decide::triager(visit)?;
    sent.map(|json| json.0).map_err(|rejection| Error::BadRequest(rejection.body_text()))
}

pub async fn triage_one(visit: Visit, Path(key): Path<String>, sent: Sent) -> Result<Response> {
    let sent = decision(&visit, sent)?;
    Ok(Json(json!({"changed": decide::apply(visit, &[key], &sent).await?})).into_response())
}

/// For the rows that a GET of the listing gives under the same parameters.
pub async fn triage_rows(
    mut visit: Visit,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
    sent: Sent,
) -> Result<Response> {
    let sent = decision(&visit, sent)?;
    let listing = [&findings::OPEN, &findings::TRIAGE].into_iter().find(|listing| listing.name == name);
    let listing = listing.ok_or_else(|| Error::NotFound("only `findings` and `triage` take triage".to_owned()))?;
    let params = Params::parse(query.as_deref());
    if params.get("cluster").is_none() {
        // Unlike a page, the API does not take the first of several.
        report::rows::choose_cluster(&visit.clusters, None)?;
    }
    let (selection, _) = asked(if visit.fleet.is_some() { tables::with_cluster(listing) } else { listing }, &params)?;
    if selection.limit.is_some() || selection.offset > 0 {
        return Err(Error::BadRequest(
            "triage is for all rows under a filter, so it takes no limit or offset".to_owned(),
        ));
    }
    let keys = decide::keys_under_filter(&mut visit, listing, &selection, &sent).await?;
    let changed = if keys.is_empty() { 0 } else { decide::apply(visit, &keys, &sent).await? };
    Ok(Json(json!({"changed": changed})).into_response())
}

fn asked(listing: &Listing, params: &Params) -> Result<(Selection, Format)> {
    let (mut selection, mut format) = (Selection::default(), Format::Json);
    for (name, value) in params.iter().filter(|(name, _)| !Links::SCOPE.contains(name)) {
        let invalid = |expected: &str| Error::BadRequest(format!("{name}: `{value}` is not {expected}"));
        match name {
            "format" => format = value.parse().map_err(|_| invalid("one of json, csv, markdown, table"))?,
            "q" => selection.search = value.to_owned(),
            "sort" => selection.sort = Some(request::sort(listing, value)?),
            "limit" => selection.limit = Some(value.parse().map_err(|_| invalid("a whole number"))?),
            "offset" => selection.offset = value.parse().map_err(|_| invalid("a whole number"))?,
            _ => selection.facets.push(request::facet_value(listing, name, value)?),
        }
    }
    Ok((selection, format))
}
