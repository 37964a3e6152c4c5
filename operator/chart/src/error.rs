use std::fmt::{self, Debug, Display};

use crate::manifest::Document;

/// How many warnings one render reports.
pub(crate) const MAX_WARNINGS: usize = 100;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a chart does not load or render. Its `Display` quotes no value, except what a template passes to `fail`.
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    excerpt: Option<String>,
    output: Option<Box<Document>>,
    /// The line of `output` that is at fault.
    pub(crate) output_line: Option<usize>,
}

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        // Names come from the chart, and the message goes to terminals.
        let message = message.to_string().replace(|c: char| c.is_control() && c != '\n', " ");
        Self { message, excerpt: None, output: None, output_line: None }
    }

    /// Names the file or field that the error is about.
    pub(crate) fn within(self, place: impl Display) -> Self {
        Self { message: Self::new(format_args!("{place}: {}", self.message)).message, ..self }
    }

    pub(crate) fn in_output(self, path: &str, text: &str) -> Self {
        Self { output: Some(Box::new(Document { path: path.into(), text: text.into() })), ..self }
    }

    pub(crate) fn at_output_line(self, line: usize) -> Self {
        Self { output_line: Some(line), ..self }
    }

    /// All that a template wrote, if the fault is that this is no valid manifest. It may hold secrets.
    pub fn invalid_output(&self) -> Option<Document> {
        self.output.as_deref().cloned()
    }

    /// An error in `text`, which starts `lines_before` lines into its file.
    pub(crate) fn yaml(mut error: becket_yaml::Error, text: &str, lines_before: usize) -> Self {
        const CONTEXT_LINES: usize = 3;
        const SHOWN_COLUMNS: usize = 200;
        let numbered = (lines_before + 1..).zip(text.split('\n')).take(error.line);
        let mut excerpt = String::new();
        for (number, line) in numbered.skip(error.line.saturating_sub(CONTEXT_LINES)) {
            let shown = line.chars().take(SHOWN_COLUMNS).map(|c| if c.is_control() { ' ' } else { c });
            excerpt += &format!("{number:4} | {}\n", shown.collect::<String>().trim_end());
        }
        excerpt += &format!("     | {:>1$}", "^", error.column.min(SHOWN_COLUMNS));
        error.line += lines_before;
        Self { excerpt: Some(excerpt), ..Self::new(error) }
    }

    /// The message, then the line at fault. That line may hold a secret, so this form is for the user's own terminal.
    pub fn with_source_line(&self) -> String {
        match &self.excerpt {
            Some(excerpt) => format!("{}\n\n{excerpt}", self.message),
            None => self.message.clone(),
        }
    }
}

/// Leaves out the parts that may be secret.
impl Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Error").field(&self.message).finish()
    }
}

impl From<becket_gotemplate::Error> for Error {
    fn from(error: becket_gotemplate::Error) -> Self {
        Self { excerpt: error.excerpt(), ..Self::new(error) }
    }
}

impl From<becket_schema::Error> for Error {
    fn from(error: becket_schema::Error) -> Self {
        Self::new(error)
    }
}
