//! Running the binary and other programs.

use std::{
    ffi::OsStr,
    io::Write,
    net::TcpListener,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

/// The binary, cut off from the settings and the clusters of whoever runs the tests.
pub fn podledger(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_podledger"));
    command.args(arguments).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.env("KUBECONFIG", "/nonexistent").current_dir(env!("CARGO_TARGET_TMPDIR"));
    command
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Kills its process when dropped.
pub struct Running(pub Child);

pub trait Run {
    fn finish(&mut self) -> Finished {
        self.finish_with_input(b"")
    }
    fn finish_with_input(&mut self, input: &[u8]) -> Finished;
    fn start(&mut self) -> Running;
}

impl Run for Command {
    fn finish_with_input(&mut self, input: &[u8]) -> Finished {
        let mut running = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut stdin = running.as_mut().unwrap_or_else(|error| panic!("{self:?}: {error}")).stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // A program may end without reading its input.
            scope.spawn(move || _ = stdin.write_all(input));
            running.unwrap().wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Finished { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    fn start(&mut self) -> Running {
        Running(self.spawn().unwrap_or_else(|error| panic!("{self:?}: {error}; tests/e2e/run installs what is needed")))
    }
}

impl Finished {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts exit code 2, with these words on stderr.
    #[track_caller]
    pub fn fails_with(self, words: &str) -> Self {
        assert!(self.code == Some(2) && self.stderr.contains(words), "expected exit 2 and {words:?}: {self:?}");
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Running {
    /// Sends SIGTERM, and returns the exit code.
    pub fn terminate(mut self) -> Option<i32> {
        Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]).finish().ok();
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Polls until there is a value. The limit only ends a test that hangs, so it is generous.
#[track_caller]
pub fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(240);
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub fn wait_for_port(port: u16) {
    wait_for(&format!("port {port}"), || std::net::TcpStream::connect(("127.0.0.1", port)).ok());
}
