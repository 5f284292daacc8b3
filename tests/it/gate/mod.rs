//! podledger in a repository's pipeline: `check` as a gate, commands against a server, and `fix`.

mod adoption;
mod fixing;
mod remote;
mod side_effects;

use std::{fs, process::Command};

use tempfile::TempDir;

use crate::support::*;

struct Repository(TempDir);

impl Repository {
    fn with(files: &[(&str, &str)]) -> Self {
        let repository = Self(tempfile::tempdir().unwrap());
        fs::create_dir(repository.0.path().join(".git")).unwrap();
        files.iter().for_each(|(name, content)| repository.write(name, content));
        repository
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// The words of `line` are the arguments.
    fn command(&self, line: &str) -> Command {
        let mut command = podledger(line.split(' '));
        command.current_dir(&self.0);
        command
    }

    fn run(&self, line: &str) -> Finished {
        self.command(line).finish()
    }
}

/// A Deployment in `shop`. `container` is further lines of its one container, and `pod` of its pod spec.
fn deployment(name: &str, container: &str, pod: &str) -> String {
    let indented = |lines: &str, by: usize| lines.lines().map(|line| format!("{:by$}{line}\n", "")).collect::<String>();
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\n  namespace: shop\nspec:\n  template:\n    \
         metadata:\n      labels: {{app: {name}}}\n    spec:\n      containers:\n      - name: app\n        image: app:1\n{}{}",
        indented(container, 8),
        indented(pod, 6)
    )
}

const SIZED: &str = "resources: {requests: {cpu: 100m, memory: 64Mi}}";
