//! A sliding view of a stream: just enough of it in memory to hold one object.

use std::io::{ErrorKind, Read};

use super::{Problem, limits};

const CHUNK: usize = 256 << 10;

pub struct Window<R> {
    source: R,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    line: usize,
}

impl<R: Read> Window<R> {
    pub fn new(source: R) -> Self {
        Self { source, buffer: Vec::new(), start: 0, end: 0, line: 1 }
    }

    /// What has been read and not yet taken.
    pub fn ahead(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// The line on which [`Self::ahead`] starts.
    pub fn line(&self) -> usize {
        self.line
    }

    pub fn take(&mut self, count: usize) -> &[u8] {
        let taken = &self.buffer[self.start..self.start + count];
        self.start += count;
        self.line += memchr::memchr_iter(b'\n', taken).count();
        taken
    }

    /// Reads further. False at the end of the stream.
    pub fn extend(&mut self) -> Result<bool, Problem> {
        if self.end - self.start > limits::OBJECT_BYTES {
            return Err(Problem::TooLarge(self.line));
        }
        if self.end == self.buffer.len() {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            // Small inputs stay small, and large ones are read in large chunks.
            self.buffer.resize(self.end + (2 * self.buffer.len()).clamp(4096, CHUNK), 0);
        }
        loop {
            match self.source.read(&mut self.buffer[self.end..]) {
                Ok(count) => {
                    self.end += count;
                    return Ok(count > 0);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// At least `count` bytes, unless the stream ends first.
    pub fn peek(&mut self, count: usize) -> Result<&[u8], Problem> {
        while self.ahead().len() < count && self.extend()? {}
        Ok(self.ahead())
    }

    /// The rest of this line with its line feed; empty at the end of the stream.
    pub fn take_line(&mut self) -> Result<&[u8], Problem> {
        let mut searched = 0;
        loop {
            if let Some(at) = memchr::memchr(b'\n', &self.ahead()[searched..]) {
                return Ok(self.take(searched + at + 1));
            }
            searched = self.ahead().len();
            if !self.extend()? {
                return Ok(self.take(searched));
            }
        }
    }

    /// Passes over white space, and returns the byte after it without taking it.
    pub fn next_visible(&mut self) -> Result<Option<u8>, Problem> {
        loop {
            let blank = self.ahead().iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            if blank > 0 {
                self.take(blank);
            }
            if !self.ahead().is_empty() || !self.extend()? {
                return Ok(self.ahead().first().copied());
            }
        }
    }

    /// Passes over everything up to and including `marker`, however far away it is.
    pub fn skip_past(&mut self, marker: &[u8]) -> Result<(), Problem> {
        loop {
            if let Some(at) = memchr::memmem::find(self.ahead(), marker) {
                self.take(at + marker.len());
                return Ok(());
            }
            self.take(self.ahead().len().saturating_sub(marker.len()));
            if !self.extend()? {
                return Err(Problem::CutShort);
            }
        }
    }
}
