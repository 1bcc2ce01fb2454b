//! Reads the file, and finds what is wrong with it that needs no server to tell.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::io::{self, Read};

use hookhaul_shared::model::endpoint::MASK;
use serde_json::Value;

use super::node::{Data, Node};
use super::shapes::{APP, CATALOG, ENDPOINT, Shapes};
use super::variables::substitute;
use crate::client::App;
use crate::exit::Exit;
use crate::terminal::{self, counted, printable};

const MOST_BYTES: u64 = 64 << 20;
/// Aliases can make a small file stand for any number of them.
const MOST_VALUES: usize = 5_000_000;

/// A list that is left out is none of the file's business, so nothing in it is pruned.
#[derive(Default)]
pub struct File {
    pub catalogs: Option<Vec<Node>>,
    pub apps: Option<Vec<WantedApp>>,
}

pub struct WantedApp {
    pub slug: App,
    pub fields: Node,
    pub endpoints: Option<Vec<Node>>,
}

#[derive(Default)]
pub struct Problems(BTreeSet<(u64, String)>);

impl Problems {
    pub fn add(&mut self, line: u64, problem: impl Display) {
        self.0.insert((line, printable(&problem.to_string())));
    }

    /// For what may only follow from a problem that is known.
    pub fn add_if_first(&mut self, line: u64, problem: impl Display) {
        if self.0.range((line, String::new())..(line + 1, String::new())).next().is_none() {
            self.add(line, problem);
        }
    }

    pub fn report(&self, name: &str) -> anyhow::Result<()> {
        self.0.iter().for_each(|(line, problem)| terminal::note(format!("{name}:{line}: {problem}")));
        match self.0.len() as u64 {
            0 => Ok(()),
            count => Err(Exit::BadInput.because(counted(count, "problem", "problems") + "; nothing was changed")),
        }
    }
}

/// UTF-8, unless a byte-order mark says UTF-16.
pub fn text(input: impl Read, problems: &mut Problems) -> io::Result<String> {
    let mut bytes = Vec::new();
    if input.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        return Err(io::Error::other(format!("it is over {} MiB", MOST_BYTES >> 20)));
    }
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    if is_damaged {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        problems.add(line as u64, "is not UTF-8; save the file in that encoding");
    }
    Ok(text.into_owned())
}

/// JSON is YAML too.
pub fn documents(text: &str, problems: &mut Problems) -> Vec<Node> {
    let options = serde_saphyr::options! {
        // Or else Norway, `NO`, would be false in a filter.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        reject_unsupported_tags: true,
        // A quoted line may hold a secret.
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_events: 2 * MOST_VALUES,
            max_nodes: MOST_VALUES,
            max_merge_keys: MOST_VALUES,
            max_aliases: MOST_VALUES,
            max_documents: MOST_VALUES,
            enforce_alias_anchor_ratio: false,
        },
    };
    match serde_saphyr::from_str_multiple_with_options::<Node, Vec<Node>>(text, options) {
        Ok(documents) if documents.is_empty() => problems.add(1, "is empty; expected `catalogs`, `apps` or both"),
        Ok(documents) => return documents,
        Err(error) => {
            let problem = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let hint = match () {
                () if problem.contains("alias") => "; a value that starts with `*` needs quotes",
                () if problem.contains("JSON can hold") => "; a number this long needs quotes",
                () => "",
            };
            problems.add(error.location().map_or(1, |location| location.line()), problem + hint);
        }
    }
    Vec::new()
}

impl File {
    pub fn of(text: &str, documents: Vec<Node>, shapes: &Shapes, problems: &mut Problems) -> Self {
        let (mut file, mut reader) = (Self::default(), Reader { text, shapes, problems });
        for document in documents {
            let Data::Map(entries) = document.data else {
                reader.problems.add(document.line, "expected `catalogs`, `apps` or both");
                continue;
            };
            for (key, list) in entries {
                match key.as_str() {
                    "catalogs" => file.catalogs.get_or_insert_default().extend(reader.prepared(CATALOG, list)),
                    "apps" => file.apps.get_or_insert_default().extend(reader.apps(list)),
                    _ if key.starts_with("x-") => {}
                    _ => reader.problems.add(
                        list.line,
                        format!("{key}: is unknown; expected `catalogs`, `apps`, or `x-` and any name for anchors"),
                    ),
                }
            }
        }
        reader.check_unique("slug", file.catalogs.iter().flatten());
        reader.check_unique("app_slug", file.apps.iter().flatten().map(|app| &app.fields));
        reader.check_unique("uid", file.apps.iter().flatten().map(|app| &app.fields));
        file
    }
}

struct Reader<'a> {
    text: &'a str,
    shapes: &'a Shapes,
    problems: &'a mut Problems,
}

impl Reader<'_> {
    fn apps(&mut self, list: Node) -> Vec<WantedApp> {
        let apps = self.objects(list).into_iter().filter_map(|mut fields| {
            let endpoints = fields.remove("endpoints").map(|list| self.prepared(ENDPOINT, list));
            self.check_unique("uid", endpoints.iter().flatten());
            self.prepare(APP, &mut fields);
            let slug = fields.text("app_slug").ok_or("is required").and_then(str::parse);
            let slug =
                slug.map_err(|problem| self.problems.add(fields.line_of("app_slug"), format!("app_slug: {problem}")));
            Some(WantedApp { slug: slug.ok()?, fields, endpoints })
        });
        apps.collect()
    }

    fn prepared(&mut self, shape: &str, list: Node) -> Vec<Node> {
        let mut objects = self.objects(list);
        objects.iter_mut().for_each(|object| self.prepare(shape, object));
        objects
    }

    fn prepare(&mut self, shape: &str, object: &mut Node) {
        substitute(object, "", self.problems);
        self.shapes.fit(shape, object, self.text);
        // The API keeps a signing secret that is left out, and knows no mask for one.
        if object.text("signing_secret") == Some(MASK) {
            object.remove("signing_secret");
        }
    }

    fn objects(&mut self, list: Node) -> Vec<Node> {
        match list.data {
            Data::List(mut items) => {
                for other in items.extract_if(.., |item| !matches!(item.data, Data::Map(_))) {
                    self.problems.add(other.line, "expected fields, such as `name: Acme`");
                }
                return items;
            }
            Data::Scalar(Value::Null) => {}
            _ => self.problems.add(list.line, "expected a list, each of whose items starts with `- `"),
        }
        Vec::new()
    }

    fn check_unique<'a>(&mut self, key: &str, objects: impl Iterator<Item = &'a Node>) {
        let mut seen = HashMap::new();
        for object in objects {
            if let Some(name) = object.text(key)
                && let Some(first) = seen.insert(name, object.line_of(key))
            {
                self.problems.add(object.line_of(key), format!("{key}: `{name}` is already used on line {first}"));
            }
        }
    }
}
