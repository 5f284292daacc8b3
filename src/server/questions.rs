//! Answers `check`, `fix`, `explain`, `simulate` and `report` for commands that are given `--server`.

use std::time::Duration;

use axum::{
    Json, Router,
    body::{Body, to_bytes},
    extract::State,
    response::{IntoResponse, Response},
    routing::post,
};
use http::{StatusCode, header};
use tokio::{sync::Semaphore, time::timeout};

use crate::{
    questions::{self, Answer, Error, LARGEST_REQUEST_BYTES, PATH, Question, Request, client::Envelope},
    report::{Rights, turn::Turn},
    web::{self, AppState},
};

/// So many requests may be read or wait for their turn. Further ones are told to come back.
static ADMITTED: Semaphore = Semaphore::const_new(4);
const TIME_TO_SEND: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) fn routes(app: AppState) -> Router {
    Router::new().route(PATH, post(handle)).with_state(app)
}

async fn handle(State(app): State<AppState>, rights: Rights, body: Body) -> Response {
    let refusal = match answer(app, rights, body).await {
        Ok(podledger_answer) => return Json(Envelope { podledger_answer }).into_response(),
        Err(refusal) => refusal,
    };
    let status = match refusal {
        web::Error::BadRequest(_) => StatusCode::BAD_REQUEST,
        web::Error::NotFound(_) | web::Error::Empty => StatusCode::NOT_FOUND,
        web::Error::Forbidden(_) => StatusCode::FORBIDDEN,
        web::Error::Busy => StatusCode::SERVICE_UNAVAILABLE,
        web::Error::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
    };
    let retry = matches!(refusal, web::Error::Busy).then_some([(header::RETRY_AFTER, "5")]);
    (status, retry, Json(serde_json::json!({"error": refusal.to_string()}))).into_response()
}

async fn answer(app: AppState, rights: Rights, body: Body) -> web::Result<Answer> {
    let _admitted = ADMITTED.try_acquire().map_err(|_| web::Error::Busy)?;
    let Ok(Ok(bytes)) = timeout(TIME_TO_SEND, to_bytes(body, LARGEST_REQUEST_BYTES)).await else {
        let (mebibytes, seconds) = (LARGEST_REQUEST_BYTES >> 20, TIME_TO_SEND.as_secs());
        return Err(web::Error::BadRequest(format!(
            "a question may have {mebibytes} MiB, and must arrive within {seconds} seconds"
        )));
    };
    let request: Request = serde_json::from_slice(&bytes).map_err(|error| {
        web::Error::BadRequest(format!(
            "the server cannot read this question, and may be older than the command: {error}"
        ))
    })?;
    let turn = if matches!(request.question, Question::Freshness) { None } else { Some(Turn::wait(PATIENCE).await?) };
    let runtime = tokio::runtime::Handle::current();
    // The turn ends with the work, even if the request is given up before.
    let work = tokio::task::spawn_blocking(move || {
        let answer = runtime.block_on(questions::answer(request, &app, &rights));
        drop(turn);
        answer
    });
    work.await.map_err(|error| web::Error::Internal(error.to_string()))?.map_err(|error| match error {
        Error::Request(error) => error.into(),
        Error::Page(error) => error,
        Error::Unanswerable(why) => web::Error::BadRequest(why),
        Error::Forbidden(why) => web::Error::Forbidden(why),
    })
}
