//! Splits an index in JSON, as `helm repo index --json` writes it, by counting brackets.

use super::findings::{Findings, append};

/// How many brackets are open inside the top object, `entries` and a chart's list.
const TOP: usize = 1;
const ENTRIES: usize = 2;
const LIST: usize = 3;

#[derive(Default)]
pub(super) struct Splitter {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The last string above the lists. Before an opening bracket, that is its key.
    name: Vec<u8>,
    in_entries: bool,
    in_chart: bool,
    item: Vec<u8>,
}

impl Splitter {
    pub fn push(&mut self, chunk: &[u8], chart: &str, findings: &mut Findings) {
        for &byte in chunk {
            if !self.item.is_empty() {
                append(&mut self.item, &[byte]);
            }
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => {
                    self.in_string = !self.in_string;
                    if self.in_string {
                        self.name.clear();
                    }
                }
                _ if self.in_string && self.depth < LIST => append(&mut self.name, &[byte]),
                _ if self.in_string => {}
                b'{' | b'[' => self.open(byte, chart, findings),
                b'}' | b']' => self.close(findings),
                _ => {}
            }
        }
    }

    fn open(&mut self, bracket: u8, chart: &str, findings: &mut Findings) {
        match self.depth {
            TOP => self.in_entries = self.name == b"entries",
            ENTRIES => self.in_chart = self.in_entries && self.name == chart.as_bytes(),
            LIST if self.in_chart => self.item.push(bracket),
            _ => {}
        }
        findings.has_entries_key |= self.in_entries;
        findings.has_chart |= self.in_chart;
        self.depth += 1;
    }

    fn close(&mut self, findings: &mut Findings) {
        self.depth = self.depth.saturating_sub(1);
        match self.depth {
            LIST if self.in_chart => findings.add_text(&std::mem::take(&mut self.item)),
            ENTRIES => findings.is_closed |= std::mem::take(&mut self.in_chart),
            _ => {}
        }
    }
}
