//! Small servers that run on Node.js.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use crate::support::{Run, Running};

/// Starts a program, and returns the first line that it prints.
pub fn node(arguments: &[&str]) -> (Running, String) {
    let mut process = Command::new("node").args(arguments).stdout(Stdio::piped()).start();
    let mut line = String::new();
    BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(!line.is_empty(), "node ended; tests/e2e/run installs what it needs");
    (process, line.trim().to_owned())
}
