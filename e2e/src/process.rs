//! Child processes and scratch directories that cannot outlive the test process.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;

use crate::server::Server;
use crate::wait::wait_for;

/// Statics are never dropped and a killed process runs no code, so the cleaning is left to a shell that waits for the
/// end of a pipe from this process.
struct Sandbox {
    root: PathBuf,
    group_leader: Child,
    _reaper: Child,
}

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    let detached = |command: &mut Command| {
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    let root = tempfile::Builder::new().prefix("becket-e2e.").tempdir().unwrap().keep();
    let group_leader = detached(&mut Command::new("cat"));
    let script = r#"read -r; kill -KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#;
    let reaper =
        detached(Command::new("bash").args(["-c", script, "reaper", &group_leader.id().to_string()]).arg(&root));
    Sandbox { root, group_leader, _reaper: reaper }
});

pub fn next_serial() -> u32 {
    static SERIAL: AtomicU32 = AtomicU32::new(1);
    SERIAL.fetch_add(1, Ordering::Relaxed)
}

pub fn scratch_dir(purpose: &str) -> PathBuf {
    let path = SANDBOX.root.join(format!("{purpose}-{}", next_serial()));
    fs::create_dir(&path).unwrap();
    path
}

/// A port for a program that cannot be handed a socket. It lies below the range that the kernel gives to outgoing
/// connections, and each test process searches from a place of its own.
pub fn free_port() -> u16 {
    let candidates = std::iter::repeat_with(|| 15_000 + (std::process::id() * 997 + next_serial()) % 14_000);
    candidates.map(|port| port as u16).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// A command that sees none of the user's settings: no kubeconfig, helm repositories or proxies.
pub fn command(program: impl AsRef<std::ffi::OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home).env("TMPDIR", home);
    // The Go programs spend much of their time collecting garbage; memory is the cheaper resource here.
    command.env("GOGC", "400").env("GOMEMLIMIT", "700MiB");
    command.process_group(SANDBOX.group_leader.id() as i32).current_dir(home).stdin(Stdio::null());
    command
}

/// A `command` whose proxy is a loopback server that refuses everything, as public charts may name public hosts.
pub fn confined_command(program: &str, home: &Path) -> Command {
    static DEAD_END: LazyLock<Server> = LazyLock::new(Server::http);
    let mut command = command(program, home);
    command.env("HTTP_PROXY", DEAD_END.url("")).env("HTTPS_PROXY", DEAD_END.url("")).env("NO_PROXY", ".svc,etcd,peer");
    command
}

/// A running program, killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command, log: PathBuf) -> Self {
        let file = File::options().create(true).append(true).open(&log).unwrap();
        Self::start(command.stdout(file.try_clone().unwrap()).stderr(file), log)
    }

    fn start(command: &mut Command, log: PathBuf) -> Self {
        let child = command.spawn().unwrap_or_else(|error| {
            panic!("cannot run {:?}: {error}. hack/test builds becket and provides the tools", command.get_program())
        });
        Self { child, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The exit code once it has ended, which is -1 after a signal.
    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.try_wait().unwrap().map(|status| status.code().unwrap_or(-1))
    }

    pub fn log(&self) -> String {
        read_lossy(&self.log)
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    pub command: String,
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs a command to its end, within the deadline of a wait.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let dir = scratch_dir("output");
        let (stdout, stderr) = (dir.join("stdout"), dir.join("stderr"));
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        let mut process = Process::start(command, stderr);
        let name = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let code = wait_for(&format!("{name} to exit"), || process.exit_code());
        let output = Self { command: name, code, stdout: read_lossy(&stdout), stderr: process.log() };
        fs::remove_dir_all(dir).unwrap();
        output
    }

    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{} failed:\n{}{}", self.command, self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }
}
