//! Events from JSON Lines, a batch at a time, so that a file of any size takes little memory.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::send::Event;
use crate::exit::Exit;

const MOST_EVENTS: usize = 500;
/// A batch ends with the line that takes it past this.
const BATCH_BYTES: usize = 512 << 10;
/// More than `MAX_PAYLOAD_BYTES` can be.
const LONGEST_LINE: u64 = 12 << 20;

pub struct Source {
    pub path: PathBuf,
    /// If it is given, a line is just a payload.
    pub event_name: Option<String>,
    pub from_line: Option<u64>,
}

impl Source {
    fn is_standard_input(&self) -> bool {
        self.path == Path::new("-")
    }

    /// A pipe cannot be read twice.
    pub fn is_file(&self) -> bool {
        !self.is_standard_input() && self.path.is_file()
    }

    pub fn open(&self) -> anyhow::Result<Batches> {
        let input: Box<dyn Read + Send> = if self.is_standard_input() {
            Box::new(io::stdin())
        } else {
            let cannot_read = |error| Exit::BadInput.because(format!("cannot read {}: {error}", self.path.display()));
            Box::new(File::open(&self.path).map_err(cannot_read)?)
        };
        let (event_name, from_line) = (self.event_name.clone(), self.from_line.unwrap_or(1));
        Ok(Batches {
            input: BufReader::with_capacity(BATCH_BYTES, input),
            event_name,
            from_line,
            line: 0,
            failure: None,
        })
    }
}

#[derive(Default)]
pub struct Numbered {
    pub events: Vec<Event>,
    /// The line of each event.
    pub lines: Vec<u64>,
}

/// Gives all that comes before a bad line, and then its error.
pub struct Batches {
    input: BufReader<Box<dyn Read + Send>>,
    event_name: Option<String>,
    from_line: u64,
    line: u64,
    failure: Option<anyhow::Error>,
}

impl Iterator for Batches {
    type Item = anyhow::Result<Numbered>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut batch = Numbered::default();
        if self.failure.is_none() {
            self.failure = self.fill(&mut batch).err().map(|problem| at_line(Exit::BadInput, self.line, problem));
        }
        if batch.events.is_empty() { self.failure.take().map(Err) } else { Some(Ok(batch)) }
    }
}

pub fn at_line(exit: Exit, line: u64, problem: impl Display) -> anyhow::Error {
    exit.because(format!("line {line}: {problem}"))
}

impl Batches {
    fn fill(&mut self, batch: &mut Numbered) -> anyhow::Result<()> {
        let (mut line, mut bytes) = (Vec::new(), 0);
        // What a slow pipe has given so far does not wait for more.
        while batch.events.is_empty()
            || batch.events.len() < MOST_EVENTS && bytes < BATCH_BYTES && self.input.buffer().contains(&b'\n')
        {
            line.clear();
            self.line += 1;
            match self.input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64 {
                0 => break,
                LONGEST_LINE => return Err(anyhow!("is longer than {} MiB", LONGEST_LINE >> 20)),
                _ if self.line < self.from_line => continue,
                _ => bytes += line.len(),
            }
            if let Some(event) = self.parse(&line)? {
                batch.events.push(event);
                batch.lines.push(self.line);
            }
        }
        Ok(())
    }

    fn parse(&self, line: &[u8]) -> anyhow::Result<Option<Event>> {
        let text = str::from_utf8(line).ok().filter(|text| !text.contains('\0'));
        // Files that were joined have a byte-order mark at the start of each.
        let text = text.ok_or_else(|| anyhow!("is not UTF-8; save the file as UTF-8"))?.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Ok(None);
        }
        let text = text.trim_end_matches(['\r', '\n']);
        let event = match self.event_name.clone() {
            Some(event_name) => {
                serde_json::from_str(text).map(|payload| Event { event_name, payload, idempotency_key: None })
            }
            None if !text.trim_start().starts_with('{') => {
                return Err(anyhow!("must be one JSON object; give one a line, as `jq -c '.[]'` makes of an array"));
            }
            None => serde_json::from_str(text),
        };
        event.map(Some).map_err(|error| {
            let problem = error.to_string().replace(" at line 1 column ", " at column ");
            if error.is_data() { anyhow!(problem) } else { anyhow!("is not one whole JSON value: {problem}") }
        })
    }
}
