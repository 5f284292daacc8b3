//! One paged list, converted while it arrives. It is returned whole or not at all.

use std::{collections::HashSet, io};

use http_body_util::BodyExt;
use tokio::sync::mpsc;
use tokio_util::bytes::{Buf, Bytes};

use super::{ApiError, Connection, Deadline};
use crate::{
    collect::{
        convert::{ApiResource, Converter},
        files::{self, Problem},
    },
    model::{Object, Skipped, Snapshot},
};

const PAGE_SIZE: usize = 1000;
/// How often a list is begun again after its continue token has expired.
const RESTARTS: usize = 2;

pub struct ListRequest<'a> {
    pub resource: &'static ApiResource,
    /// `None` for all.
    pub namespace: Option<&'a str>,
    pub annotation_keys: &'a [String],
    /// As in [`super::ScanOptions`].
    pub compact: bool,
    pub deadline: Deadline,
    pub on_page: &'a (dyn Fn(PageRead) + Sync),
}

/// How far one list has got.
#[derive(Clone, Copy, Debug)]
pub struct PageRead {
    pub resource: &'static ApiResource,
    pub items: usize,
    /// The server's estimate.
    pub remaining: usize,
}

#[derive(Debug, Default)]
pub struct Listed {
    pub objects: Vec<Object>,
    pub skipped: Vec<Skipped>,
    /// From which a watch can go on.
    pub resource_version: Option<String>,
}

struct Page {
    objects: Vec<Object>,
    skipped: Vec<Skipped>,
    items: usize,
    head: Vec<u8>,
}

impl Connection {
    pub async fn list(&self, request: &ListRequest<'_>) -> Result<Listed, ApiError> {
        let (objects, listed) = self.list_into(request, Vec::push).await?;
        Ok(Listed { objects, ..listed })
    }

    /// Puts each page's objects into a snapshot, and none into [`Listed`]: a copy of all pods would take much memory.
    pub(super) async fn list_as_snapshot(&self, request: &ListRequest<'_>) -> Result<(Snapshot, Listed), ApiError> {
        self.list_into(request, Snapshot::add).await
    }

    async fn list_into<All: Default>(
        &self,
        request: &ListRequest<'_>,
        add: fn(&mut All, Object),
    ) -> Result<(All, Listed), ApiError> {
        let mut restarts = 0;
        loop {
            match self.list_once(request, add).await {
                // The token in that answer would go on from a later state, and could miss pods.
                Err(ApiError::Expired) if restarts < RESTARTS => restarts += 1,
                Err(error) => return Err(self.refine(request.resource, error, request.deadline).await),
                listed => return listed,
            }
        }
    }

    async fn list_once<All: Default>(
        &self,
        request: &ListRequest<'_>,
        add: fn(&mut All, Object),
    ) -> Result<(All, Listed), ApiError> {
        let mut all = All::default();
        let first = format!("{}?limit={PAGE_SIZE}", request.resource.path(request.namespace));
        let (mut url, mut tokens, mut listed, mut converter) = (first.clone(), HashSet::new(), Listed::default(), None);
        loop {
            let mut retries = request.deadline.retries();
            let page = loop {
                match self.page(request, &url, &mut converter).await {
                    Ok(page) => break page,
                    Err(error) => retries.pause(error).await?,
                }
            };
            page.objects.into_iter().for_each(|object| add(&mut all, object));
            listed.skipped.extend(page.skipped);
            let remaining = files::list_metadata(&page.head, "remainingItemCount").unwrap_or(0);
            (request.on_page)(PageRead { resource: request.resource, items: page.items, remaining });
            // A short or empty page is not the end; only the absence of a token is.
            let Some(token) = files::continue_token(&page.head) else {
                listed.resource_version = files::list_metadata(&page.head, "resourceVersion");
                return Ok((all, listed));
            };
            url = format!("{first}&continue={}", form_urlencoded::byte_serialize(token.as_bytes()).collect::<String>());
            if !tokens.insert(token) {
                return Err(ApiError::Unexpected("it repeats a continue token".to_owned()));
            }
        }
    }

    /// The body goes to a parsing thread in chunks, so not even an unpaged list is held whole.
    async fn page(&self, request: &ListRequest<'_>, url: &str, kept: &mut Option<Converter>) -> Result<Page, ApiError> {
        let mut body = self.get(url, request.deadline).await?;
        let (sender, receiver) = mpsc::channel(16);
        let mut converter =
            kept.take().unwrap_or_else(|| Converter::new(request.annotation_keys).compact(request.compact));
        let resource = request.resource;
        let parsing = tokio::task::spawn_blocking(move || {
            (parse(Chunks { receiver, current: Bytes::new() }, resource, &mut converter), converter)
        });
        while let Some(frame) = request.deadline.wait(body.frame()).await? {
            let chunk = frame.map_err(|_| ApiError::CutShort)?.into_data().unwrap_or_default();
            if sender.send(chunk).await.is_err() {
                break;
            }
        }
        drop(sender);
        let (page, converter) = parsing.await.map_err(|error| ApiError::Unexpected(error.to_string()))?;
        *kept = Some(converter);
        page.map_err(|problem| match problem {
            Problem::CutShort => ApiError::CutShort,
            Problem::NoObjects | Problem::Syntax { line: 1, .. } => ApiError::Unexpected("not a JSON list".to_owned()),
            other => ApiError::Unexpected(other.to_string()),
        })
    }
}

fn parse(body: Chunks, resource: &ApiResource, converter: &mut Converter) -> Result<Page, Problem> {
    let (mut objects, mut skipped, mut items) = (Vec::new(), Vec::new(), 0);
    let head = files::read_list(body, &mut |json| {
        items += 1;
        match converter.convert(resource, json) {
            Ok(object) => objects.extend(object),
            Err(malformed) => skipped.push(malformed),
        }
    })?;
    Ok(Page { objects, skipped, items, head })
}

/// Ends when the sender is dropped, so an abandoned page leaves no thread waiting.
struct Chunks {
    receiver: mpsc::Receiver<Bytes>,
    current: Bytes,
}

impl io::Read for Chunks {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let Some(chunk) = self.receiver.blocking_recv() else { return Ok(0) };
            self.current = chunk;
        }
        (&mut self.current).reader().read(into)
    }
}
