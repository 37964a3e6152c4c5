//! A page of the manual, whose commands a test can run.
//!
//! An `sh` block is run. A `text` block right after it is what the commands print: each of its lines must appear, in
//! that order, where `…` stands for any text and a time for any time. A `bash` block needs a real host, and is not run.

use std::fs;
use std::os::unix::fs::symlink;

use crate::becket::binary;
use crate::files::repository_root;
use crate::fixture::Test;
use crate::process::Output;

/// The commands that only look. A reader would repeat one until becket has caught up, and so does the test.
const LOOKS: [&str; 6] =
    ["becket status", "becket history", "kubectl get", "kubectl events", "helm list", "helm history"];

const PRELUDE: &str = r#"set -euo pipefail
home=$PWD PATH=$PWD/bin:$PATH
helm() { helm4 "$@"; }
trap 'kill $(jobs -p) 2>/dev/null || true; cat "$home/printed" >&3' EXIT
exec 3>&2
step() {
  local deadline=$((SECONDS + $3))
  while :; do
    "$1" >"$home/printed" 2>&1
    if { tr -s '[:space:]' ' ' <"$home/printed"; echo; } | grep -aE -e "$2" >/dev/null; then break; fi
    if ((SECONDS >= deadline)); then printf 'The page expects: %s\nThe commands print:\n' "$2" >&2; exit 1; fi
    sleep 0.5
  done
  cat "$home/printed"
}
"#;

pub struct Page(String);

impl Page {
    /// `path` starts at `docs/`.
    #[track_caller]
    pub fn read(path: &str) -> Self {
        Self(fs::read_to_string(repository_root().join("docs").join(path)).unwrap())
    }

    /// What stands under a heading of the second level.
    #[track_caller]
    pub fn section(&self, heading: &str) -> Self {
        Self(self.0.split("\n## ").find(|section| section.lines().next() == Some(heading)).expect(heading).into())
    }

    /// Such as a public repository with a loopback one.
    #[track_caller]
    pub fn replace(self, from: &str, to: &str) -> Self {
        assert!(self.0.contains(from), "the page has no {from:?}");
        Self(self.0.replace(from, to))
    }

    /// The text of each block in this language.
    pub fn blocks(&self, language: &str) -> Vec<String> {
        let fenced = self.0.split("```").skip(1).step_by(2);
        fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).map(String::from).collect()
    }

    /// Runs the page as one script in the test's directory, and returns what it printed.
    #[track_caller]
    pub fn run(&self, test: &Test) -> String {
        self.run_after("", test)
    }

    /// `preamble` does what the page tells its reader in words.
    #[track_caller]
    pub fn run_after(&self, preamble: &str, test: &Test) -> String {
        test.write(".gitconfig", "[user]\nname = test\nemail = test@example.test\n");
        fs::create_dir_all(test.dir().join("bin")).unwrap();
        let _already_there = symlink(binary(), test.dir().join("bin/becket"));
        let script = test.write("guide.sh", [PRELUDE, preamble, "\n", &self.steps()].concat());
        Output::of(test.command("bash").arg(script)).ok()
    }

    #[track_caller]
    fn steps(&self) -> String {
        let (parts, mut steps): (Vec<_>, _) = (self.0.split("```").collect(), String::new());
        for (index, block) in parts.iter().enumerate().skip(1).step_by(2) {
            let Some(commands) = block.strip_prefix("sh\n") else { continue };
            let next = parts.get(index + 2).filter(|_| parts[index + 1].trim().is_empty());
            let expected = next.and_then(|next| next.strip_prefix("text\n")).unwrap_or_default();
            let only_looks = commands.lines().all(|line| LOOKS.iter().any(|look| line.starts_with(look)));
            let (pattern, seconds) = (pattern(expected).replace('\'', r"'\''"), if only_looks { 40 } else { 0 });
            steps += &format!("block{index}() {{\n{commands}}}\nstep block{index} '{pattern}' {seconds}\n");
        }
        assert!(!steps.is_empty(), "the page has no command");
        steps
    }
}

/// An extended regular expression for output in which each run of white space is one space.
fn pattern(expected: &str) -> String {
    let escape = |character: char| match character {
        '…' => ".*".into(),
        _ if r"\.[]{}()*+?^$|".contains(character) => format!(r"\{character}"),
        _ => character.to_string(),
    };
    let word = |word: &str| match word.starts_with("20") && word.contains('T') && word.contains('Z') {
        true => "[^ ]+".into(),
        false => word.chars().map(escape).collect::<String>(),
    };
    let line = |line: &str| line.split_whitespace().map(word).collect::<Vec<_>>().join(" ");
    expected.lines().map(line).collect::<Vec<_>>().join(".*")
}
