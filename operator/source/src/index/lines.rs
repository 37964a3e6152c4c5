//! Splits an index in block YAML by indentation.

use super::findings::{Findings, append};

#[derive(Default)]
pub(super) struct Splitter {
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
    in_entries: bool,
    in_chart: bool,
    chart_indent: Option<usize>,
    item_indent: Option<usize>,
    item: Vec<u8>,
}

impl Splitter {
    pub fn push(&mut self, mut chunk: &[u8], chart: &str, findings: &mut Findings) {
        while let Some(end) = memchr::memchr(b'\n', chunk) {
            let (line, rest) = chunk.split_at(end + 1);
            if self.partial.is_empty() {
                self.take_line(line, chart, findings);
            } else {
                append(&mut self.partial, line);
                self.take_partial(chart, findings);
            }
            chunk = rest;
        }
        append(&mut self.partial, chunk);
    }

    pub fn finish(&mut self, chart: &str, findings: &mut Findings) {
        self.take_partial(chart, findings);
        self.end_item(findings);
    }

    fn take_partial(&mut self, chart: &str, findings: &mut Findings) {
        let line = std::mem::take(&mut self.partial);
        self.take_line(&line, chart, findings);
    }

    fn take_line(&mut self, line: &[u8], chart: &str, findings: &mut Findings) {
        let content = line.trim_ascii_start();
        let indent = line.len() - content.len();
        if matches!(content, [] | [b'#', ..]) {
            if !self.item.is_empty() {
                append(&mut self.item, line);
            }
            return;
        }
        let starts_item = matches!(content, [b'-'] | [b'-', b' ' | b'\r' | b'\n', ..]);
        if indent == 0 {
            self.end_chart(findings);
            self.in_entries = key(content) == Some(b"entries");
            findings.has_entries_key |= self.in_entries;
        } else if self.in_entries && indent <= *self.chart_indent.get_or_insert(indent) && !starts_item {
            self.end_chart(findings);
            self.in_chart = key(content) == Some(chart.as_bytes());
            findings.has_chart |= self.in_chart;
        } else if self.in_chart {
            if starts_item && indent == *self.item_indent.get_or_insert(indent) {
                self.end_item(findings);
            }
            append(&mut self.item, line);
        }
    }

    fn end_chart(&mut self, findings: &mut Findings) {
        self.end_item(findings);
        findings.is_closed |= std::mem::take(&mut self.in_chart);
    }

    fn end_item(&mut self, findings: &mut Findings) {
        if !self.item.is_empty() {
            findings.add_text(&self.item);
            self.item.clear();
        }
    }
}

fn key(content: &[u8]) -> Option<&[u8]> {
    match content.get(..memchr::memchr(b':', content)?)?.trim_ascii_end() {
        [b'"', key @ .., b'"'] | [b'\'', key @ .., b'\''] | key => Some(key),
    }
}
