//! Replays what `kubectl get -w --output-watch-events -o json` wrote.

use std::path::{Path, PathBuf};

use tokio::{sync::mpsc, task::JoinSet};

use super::{
    Update, WAITING_UPDATES,
    change::{Change, Head, Kind},
    feed::{Clock, Feed},
};
use crate::{
    collect::{
        convert::{ApiResource, Converter},
        files::{FileError, Problem, json::Values, text},
    },
    model::{Coverage, Object, Time},
};

/// Reads a file, or stdin for `-`, and passes on these namespaces, or all.
pub fn replay(path: PathBuf, namespaces: &[String], annotation_keys: &[String]) -> Feed {
    let (sender, updates) = mpsc::channel(WAITING_UPDATES);
    let coverage = Coverage { namespaces: namespaces.to_vec(), ..Coverage::default() };
    let annotation_keys = annotation_keys.to_vec();
    let mut reader = Reader { sender, coverage: coverage.clone(), annotation_keys, newest: None, is_following: false };
    // Not a task of the runtime, which at its end would wait for a pipe that may never close.
    std::thread::spawn(move || {
        let outcome = reader.read(&path);
        reader.begin_following();
        if let Some(time) = reader.newest {
            reader.send(Update::RecordedTime(time));
        }
        if let Err(problem) = outcome {
            let file = if path == Path::new("-") { "stdin".to_owned() } else { path.display().to_string() };
            reader.send(Update::Failed(FileError { file, problem }));
        }
    });
    Feed::new(updates, JoinSet::new(), Clock::Recorded(None), coverage)
}

struct Reader {
    sender: mpsc::Sender<Update>,
    coverage: Coverage,
    annotation_keys: Vec<String>,
    newest: Option<Time>,
    is_following: bool,
}

impl Reader {
    fn read(&mut self, path: &Path) -> Result<(), Problem> {
        let mut values = Values::new(text::open(path)?);
        let mut entries = 0;
        while let Some(json) = values.next_value()?.filter(|_| !self.sender.is_closed()) {
            entries += 1;
            let Some(change) = Change::parse(json) else {
                if entries == 1 {
                    return Err(Problem::NotAWatch);
                }
                tracing::warn!("skipped entry {entries} of the recording, which is no watch event");
                continue;
            };
            // kubectl begins with what exists, as additions.
            if change.kind != Kind::Added {
                self.begin_following();
            }
            let head = Head::of(change.object());
            let resource = ApiResource::find(&head.api_version, &head.kind).filter(|_| change.kind != Kind::Bookmark);
            if let Some(resource) = resource {
                self.take(resource, &change);
            }
        }
        if entries == 0 { Err(Problem::Empty) } else { Ok(()) }
    }

    fn take(&mut self, resource: &ApiResource, change: &Change) {
        let mut converter = Converter::new(&self.annotation_keys);
        let converted = converter.convert(resource, change.object());
        if let Some(time) = converter.newest().filter(|time| Some(*time) > self.newest) {
            self.newest = Some(time);
            self.send(Update::RecordedTime(time));
        }
        let namespace = match &converted {
            Ok(Some(Object::Pod(pod))) => &pod.namespace,
            Ok(Some(Object::Event(event))) => &event.object.namespace,
            Err(skipped) => &skipped.namespace,
            Ok(_) => return,
        };
        if self.coverage.in_scope(namespace)
            && let Some(update) = Update::of(converted, change.kind == Kind::Deleted)
        {
            self.send(update);
        }
    }

    fn begin_following(&mut self) {
        if !std::mem::replace(&mut self.is_following, true) {
            self.send(Update::Following);
        }
    }

    /// Once the feed has finished, nobody wants the update.
    fn send(&self, update: Update) {
        _ = self.sender.blocking_send(update);
    }
}
