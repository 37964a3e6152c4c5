//! Picks one chart's entries out of an `index.yaml` as it streams past.
//!
//! Indexes reach tens of megabytes, and parsed whole they take ten times that. So a splitter finds the text of each
//! entry of the wanted chart, and only those are parsed, one at a time.

mod findings;
mod json;
mod lines;

pub use self::findings::Entry;
use self::findings::{Findings, MAX_KEPT_BYTES, parse_whole};

/// An index up to this size is parsed whole if splitting fails, as it does for flow style, aliases or UTF-16.
const MAX_WHOLE_BYTES: usize = 1 << 20;

const CUT_OFF: &str = "the index seems to be cut off; if it is whole, end it with a `generated:` line";

enum Splitter {
    Undecided,
    Lines(lines::Splitter),
    Json(json::Splitter),
}

pub struct IndexReader<'a> {
    chart: &'a str,
    splitter: Splitter,
    findings: Findings,
    /// All of the text, while it is small.
    whole: Option<Vec<u8>>,
    ends_in_line_break: bool,
}

impl<'a> IndexReader<'a> {
    pub fn new(chart: &'a str) -> Self {
        let (splitter, findings) = (Splitter::Undecided, Findings::default());
        Self { chart, splitter, findings, whole: Some(Vec::new()), ends_in_line_break: false }
    }

    pub fn push(&mut self, mut chunk: &[u8]) {
        self.whole.take_if(|whole| whole.len() + chunk.len() > MAX_WHOLE_BYTES);
        if let Some(whole) = &mut self.whole {
            whole.extend_from_slice(chunk);
        }
        self.ends_in_line_break = chunk.last().map_or(self.ends_in_line_break, |last| *last == b'\n');
        while let (Splitter::Undecided, [first, rest @ ..]) = (&self.splitter, chunk) {
            match first {
                b'{' => self.splitter = Splitter::Json(json::Splitter::default()),
                b' ' | b'\t' | b'\r' | b'\n' | 0xEF | 0xBB | 0xBF => chunk = rest,
                _ => self.splitter = Splitter::Lines(lines::Splitter::default()),
            }
        }
        match &mut self.splitter {
            Splitter::Undecided => {}
            Splitter::Lines(splitter) => splitter.push(chunk, self.chart, &mut self.findings),
            Splitter::Json(splitter) => splitter.push(chunk, self.chart, &mut self.findings),
        }
    }

    /// The chart's usable entries in the index's order. `previous` are those of the last good read.
    pub fn finish(mut self, previous: &[Entry]) -> Result<Vec<Entry>, String> {
        let is_json = matches!(self.splitter, Splitter::Json(_));
        if let Splitter::Lines(splitter) = &mut self.splitter {
            splitter.finish(self.chart, &mut self.findings);
        }
        let mut found = self.findings;
        if let Some(whole) = self.whole.as_ref().filter(|_| found.entries.is_empty() || found.any_was_unparsable) {
            found = parse_whole(whole, self.chart, found.is_closed || !found.has_chart || is_json)?;
        }
        if !found.has_entries_key {
            return Err("this is not a chart repository's index: it has no entries".to_owned());
        }
        if !found.has_chart {
            return Err(format!("the index has no chart {:?}", self.chart));
        }
        if found.kept_bytes > MAX_KEPT_BYTES {
            return Err(format!("the versions of {:?} take more than {} MiB", self.chart, MAX_KEPT_BYTES >> 20));
        }
        // YAML that is cut short is still YAML, and a range would then settle for a lower version.
        let lost_its_end = match found.entries.split_last() {
            Some((last, before)) => match previous.strip_prefix(before) {
                Some([former]) => former != last && !self.ends_in_line_break,
                rest => rest.is_some_and(|rest| rest.len() > 1),
            },
            None => !previous.is_empty(),
        };
        let ends_in_mid_line = self.whole.is_none() && !self.ends_in_line_break;
        if !found.is_closed && (is_json || found.last_was_incomplete || ends_in_mid_line || lost_its_end) {
            return Err(CUT_OFF.to_owned());
        }
        Ok(found.entries)
    }
}

#[cfg(test)]
mod tests;
