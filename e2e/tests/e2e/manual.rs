//! The manual's examples, for tests to run.

use becket_e2e::*;

/// The text of each block in this language, on a whole page in docs/.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let manual = std::fs::read_to_string(repository_root().join("docs").join(page)).unwrap();
    let fenced = manual.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).map(String::from).collect()
}

/// Runs the `sh` blocks of a page as one script in the test's directory, and returns what it printed.
#[track_caller]
pub fn run_guide(t: &Test, page: &str) -> String {
    std::fs::create_dir_all(t.dir().join("bin")).unwrap();
    let _already_there = std::os::unix::fs::symlink(binary(), t.dir().join("bin/becket"));
    t.write(".gitconfig", "[user]\nname = test\nemail = test@example.test\n");
    let script =
        t.write("guide.sh", format!("set -euo pipefail\nPATH=$PWD/bin:$PATH\n{}", blocks(page, "sh").concat()));
    Output::of(t.command("bash").arg(script)).ok()
}

/// The documents of each YAML block under a heading of a page in docs/.
#[track_caller]
pub fn examples(page: &str, heading: &str) -> Vec<Vec<Value>> {
    let manual = std::fs::read_to_string(repository_root().join("docs").join(page)).unwrap();
    let section = manual.split("\n## ").find(|section| section.lines().next() == Some(heading)).unwrap();
    section.split("```").filter_map(|block| block.strip_prefix("yaml\n")).map(Document::objects).collect()
}
