//! Reads settings one by one and gathers every problem, so that one start-up reports them all.

use std::collections::HashMap;
use std::path::Path;

use config::{Environment, File, FileFormat, Source, Value};

#[derive(Debug, thiserror::Error)]
#[error("bad settings:\n  {}", .0.join("\n  "))]
pub struct SettingsError(Vec<String>);

/// Keys and values that the program itself supplies.
pub type Pairs<'a> = &'a [(&'static str, String)];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Program,
    File,
    Environment,
}

pub struct Reader {
    /// By upper-case key. The last of each wins.
    unread: HashMap<String, Vec<(Origin, Value)>>,
    known: Vec<&'static str>,
    problems: Vec<String>,
}

impl Reader {
    pub fn new(defaults: Pairs, file: Option<&Path>, overrides: Pairs) -> Result<Self, SettingsError> {
        let from_file = file.map(|path| File::from(path).format(FileFormat::Toml).collect()).transpose();
        let from_file = from_file.map_err(unreadable)?.unwrap_or_default();
        let from_environment = Environment::with_prefix("HOOKHAUL").collect().map_err(unreadable)?;
        let given = |(key, value): &(&str, String)| (Origin::Program, ((*key).to_owned(), Value::from(value.clone())));

        let mut unread: HashMap<String, Vec<(Origin, Value)>> = HashMap::new();
        let from_file = from_file.into_iter().map(|pair| (Origin::File, pair));
        let from_environment = from_environment.into_iter().map(|pair| (Origin::Environment, pair));
        let outside = from_file.chain(from_environment);
        for (origin, (key, value)) in defaults.iter().map(given).chain(outside).chain(overrides.iter().map(given)) {
            unread.entry(key.to_uppercase()).or_default().push((origin, value));
        }
        // The command line reads these for itself.
        let known = vec!["CONFIG", "URL", "API_KEY"];
        unread.retain(|key, values| !known.contains(&key.as_str()) || values[0].0 == Origin::File);
        Ok(Self { unread, known, problems: Vec::new() })
    }

    pub fn required<T>(&mut self, key: &'static str, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let parsed = self.take(key).and_then(|text| parse(&text.ok_or("is required")?));
        self.note(key, parsed)
    }

    pub fn optional<T>(&mut self, key: &'static str, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let parsed = self.take(key).and_then(|text| text.as_deref().map(parse).transpose());
        self.note(key, parsed).flatten()
    }

    pub fn or<T>(&mut self, key: &'static str, default: &str, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let parsed = self.take(key).and_then(|text| parse(text.as_deref().unwrap_or(default)));
        self.note(key, parsed)
    }

    /// `build` gets the warnings, and fails only if some setting did.
    pub fn finish<T>(mut self, build: impl FnOnce(Vec<String>) -> Option<T>) -> Result<T, SettingsError> {
        let mut warnings = Vec::new();
        for (key, values) in &self.unread {
            let nearest = self.known.iter().find(|known| strsim::damerau_levenshtein(known, key) <= 2);
            let hint = nearest.map(|known| format!("; did you mean {known}?")).unwrap_or_default();
            // Kubernetes puts variables such as HOOKHAUL_PORT in every pod, so those cannot be errors.
            if values.iter().any(|(origin, _)| *origin == Origin::File) {
                self.problems.push(format!("{} in the settings file is an unknown key{hint}", key.to_lowercase()));
            } else {
                warnings.push(format!("HOOKHAUL_{key} is an unknown setting and is ignored{hint}"));
            }
        }
        build(warnings).filter(|_| self.problems.is_empty()).ok_or(SettingsError(self.problems))
    }

    /// The value as trimmed text, a list joined by commas. An empty value is no value.
    fn take(&mut self, key: &'static str) -> Result<Option<String>, String> {
        self.known.push(key);
        let Some((_, value)) = self.unread.remove(key).and_then(|mut values| values.pop()) else {
            return Ok(None);
        };
        let items = value.clone().into_array().unwrap_or_else(|_| vec![value]);
        let items: Result<Vec<String>, _> = items.into_iter().map(Value::into_string).collect();
        let text = items.map_err(|_| "expected text, a number or a list, not a table")?.join(",");
        Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    fn note<T>(&mut self, key: &str, parsed: Result<T, String>) -> Option<T> {
        parsed.map_err(|problem| self.problems.push(format!("HOOKHAUL_{key}: {problem}"))).ok()
    }
}

/// The TOML parser quotes the line at fault, which may hold a secret; its position is enough.
fn unreadable(error: config::ConfigError) -> SettingsError {
    let text = error.to_string();
    let is_quotation = |line: &&str| line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|');
    SettingsError(vec![text.lines().filter(|line| !is_quotation(line)).collect::<Vec<_>>().join(": ")])
}
