//! Repositories that the real git makes and serves, over HTTP and over SSH.

use std::io::Write;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::client::Client;
use crate::document::Document;
use crate::files::{repository_root, write_file};
use crate::fixture::Test;
use crate::process::{Output, Process, command, free_port};
use crate::server::{Request, Response, Server};
use crate::wait::wait_until;

/// It has a work tree, and the branch `main`.
pub struct Repository {
    path: PathBuf,
    client: Client,
}

impl Repository {
    pub fn new(test: &Test, name: &str) -> Self {
        let repository = Self { path: test.dir().join(name), client: Client::clone(test) };
        std::fs::create_dir(&repository.path).unwrap();
        repository.git("init --quiet --initial-branch main");
        repository
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The arguments are split at white space.
    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        let mut git = command("git", self.path.parent().unwrap());
        git.current_dir(&self.path).args(["-c", "user.name=test", "-c", "user.email=test@example.test"]);
        Output::of(git.args(["-c", "gpg.format=ssh"]).args(arguments.split_whitespace())).ok().trim().to_owned()
    }

    pub fn write(&self, relative: &str, content: impl Document) -> &Self {
        write_file(&self.path.join(relative), self.client.fill(content));
        self
    }

    /// Commits all changes, and returns the commit.
    #[track_caller]
    pub fn commit(&self) -> String {
        self.commit_with("")
    }

    /// With more flags for `git commit`.
    #[track_caller]
    pub fn commit_with(&self, flags: &str) -> String {
        self.git("add --all");
        self.git(&format!("commit --quiet --allow-empty --message change {flags}"));
        self.git("rev-parse HEAD")
    }

    /// Serves it at `/repo`, and returns its URL for `--manifests`.
    pub fn serve(&self, server: &Server) -> String {
        server.route("/repo/info/refs", self.backend());
        server.route("/repo/git-upload-pack", self.backend());
        format!("git+{}", server.url("/repo"))
    }

    /// Answers a request below `/repo` with `git http-backend`.
    pub fn backend(&self) -> impl Fn(&Request) -> Response + Send + Sync + use<> {
        let path = self.path.clone();
        move |request| {
            let mut git = command("git", &path);
            git.arg("http-backend").env("GIT_PROJECT_ROOT", path.join(".git")).env("GIT_HTTP_EXPORT_ALL", "1");
            git.env("PATH_INFO", request.path.trim_start_matches("/repo")).env("QUERY_STRING", &request.query);
            git.env("REQUEST_METHOD", &request.method).env("CONTENT_TYPE", request.header("content-type"));
            git.env("GIT_PROTOCOL", request.header("git-protocol"));
            let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
            let _ = child.stdin.take().unwrap().write_all(&request.body);
            let output = child.wait_with_output().unwrap().stdout;
            let end = output.windows(4).position(|four| four == b"\r\n\r\n").unwrap();
            let head = String::from_utf8_lossy(&output[..end]);
            let header = |name: &str| head.lines().find_map(|line| line.strip_prefix(name));
            let status = header("Status: ").map_or(200, |status| status[..3].parse().unwrap());
            Response::new(status, &output[end + 4..]).header("Content-Type", header("Content-Type: ").unwrap_or(""))
        }
    }
}

pub struct SshServer {
    port: u16,
    _process: Process,
}

impl SshServer {
    /// The keys are files in the test's directory. `version` is that of git's protocol: 0 or 2.
    pub fn start(test: &Test, host_key: &str, client_key: &str, version: u8) -> Self {
        let (port, mut python) = (free_port(), command(repository_root().join(".tools/python/bin/python"), test.dir()));
        python.arg(repository_root().join("e2e/src/ssh_server.py"));
        python.args([&port.to_string(), host_key, &format!("{client_key}.pub"), &version.to_string()]);
        let process = Process::spawn(&mut python, test.dir().join("ssh.log"));
        wait_until("the SSH server to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { port, _process: process }
    }

    /// As `known_hosts` names it.
    pub fn name(&self) -> String {
        format!("[127.0.0.1]:{}", self.port)
    }

    pub fn url(&self, repository: &Repository) -> String {
        format!("git+ssh://git@127.0.0.1:{}{}", self.port, repository.path.display())
    }
}
