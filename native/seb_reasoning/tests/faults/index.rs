//! Whatever is found in the index's place, the answers are those of the log.

use std::fs;
use std::path::{Path, PathBuf};

use rand::prelude::*;
use seb_reasoning::{
    Config, Page, ParentKind, Query, QueryType, Result, StartOptions, Store, Timestamp, parse_word,
};
use strum::VariantNames as _;
use tempfile::TempDir;

use crate::support::{file_holding, files_in, require_all, scratch, step};

const SECRET: &str = "erased secret";
const KEYS: &str = "index.redb.keys";
const PAGE: usize = 4096;

/// A closed log with traces of every standing, and what it answered while it was written.
struct Sample {
    directory: TempDir,
    queries: Vec<Query>,
    answers: Vec<Vec<String>>,
    /// Copies of the index, oldest first. The last is from just before the erasure.
    older: Vec<Vec<u8>>,
    older_keys: Vec<u8>,
}

fn config(directory: &Path) -> Config {
    let mut config = Config::new(directory);
    config.segment_bytes = 2000;
    config
}

fn index_in(directory: &Path) -> PathBuf {
    directory.join("index.redb")
}

fn ask(store: &Store, queries: &[Query]) -> Result<Vec<Vec<String>>> {
    queries.iter().map(|query| store.find(query, &Page::default())).collect()
}

fn record_debate(store: &Store, symbol: &str) -> Result<Vec<String>> {
    let by = |agent: &str| StartOptions { agent_id: Some(agent.into()), ..StartOptions::default() };
    let record = |options| store.record_trace(&options, "test", &[step(symbol), step("common")]);
    let (disputed, upheld) = (record(by("a"))?.to_string(), record(by("b"))?.to_string());
    let child = record(StartOptions { parents: vec![(ParentKind::Extends, disputed.clone())], ..by("a") })?;
    store.challenge(&disputed, "no".into(), Some(0), &by("b"))?;
    let challenge = store.challenge(&upheld, "no".into(), None, &by("a"))?.to_string();
    store.rebut(&challenge, "yes".into(), &by("b"))?;
    let composed = store.compose(&[child.to_string(), upheld.clone()], "both".into(), &by("a"))?;
    store.emit_step(&store.start_trace(&by("b"))?, &step(symbol))?;
    Ok(vec![disputed, upheld, challenge, composed.to_string()])
}

fn queries_about(ids: &[String]) -> Vec<Query> {
    let all_time = format!("2000-01-01T00:00:00Z..{}", Timestamp::now());
    let of_type = |name: &&str| {
        let query_type = parse_word("the type", name).unwrap();
        let values = match query_type {
            QueryType::Symbol => vec!["early", "middle", "late", "common", SECRET],
            QueryType::Agent => vec!["a", "b", "default"],
            QueryType::Competency => vec!["test", "challenge", "compose"],
            QueryType::StepType => vec!["Thought", "Challenge", "Rebuttal"],
            QueryType::TimeRange => vec![&*all_time],
            QueryType::Challenges | QueryType::Ancestors | QueryType::Descendants => {
                ids.iter().map(String::as_str).collect()
            }
            QueryType::Standing => vec!["unchallenged", "upheld", "disputed", "undermined"],
            QueryType::Open => vec![""],
        };
        values.into_iter().map(move |value| Query::parse(query_type, value.to_owned()).unwrap())
    };
    QueryType::VARIANTS.iter().flat_map(of_type).collect()
}

impl Sample {
    fn new() -> Self {
        let (directory, mut older, mut ids) = (scratch(), Vec::new(), Vec::new());
        let secret = StartOptions { run_id: Some("secret".into()), ..StartOptions::default() };
        for symbol in ["early", "middle"] {
            let store = Store::open(config(directory.path())).unwrap();
            ids.extend(record_debate(&store, symbol).unwrap());
            if symbol == "middle" {
                store.record_trace(&secret, "test", &[step(SECRET), step("common")]).unwrap();
            }
            store.close().unwrap();
            older.push(fs::read(index_in(directory.path())).unwrap());
        }
        let older_keys = fs::read(directory.path().join(KEYS)).unwrap();
        let store = Store::open(config(directory.path())).unwrap();
        store.erase("secret", &"asked for".into()).unwrap();
        store.rotate_key().unwrap();
        ids.extend(record_debate(&store, "late").unwrap());
        let queries = queries_about(&ids);
        let answers = ask(&store, &queries).unwrap();
        store.close().unwrap();
        let found = queries.iter().zip(&answers).filter(|(_, answer)| !answer.is_empty());
        let types: std::collections::HashSet<_> =
            found.map(|(query, _)| std::mem::discriminant(query)).collect();
        assert_eq!(types.len(), QueryType::VARIANTS.len(), "some type of query finds nothing");
        Self { directory, queries, answers, older, older_keys }
    }

    fn index(&self) -> Vec<u8> {
        fs::read(index_in(self.directory.path())).unwrap()
    }

    fn copy_with(&self, index: Option<&[u8]>) -> TempDir {
        let copy = scratch();
        fs::create_dir(copy.path().join("log")).unwrap();
        for file in files_in(self.directory.path()) {
            fs::copy(&file, copy.path().join(file.strip_prefix(self.directory.path()).unwrap())).unwrap();
        }
        let path = index_in(copy.path());
        index.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
        copy
    }

    /// For a reader, then the writer, then a reader of what the writer left.
    fn answers_alike_with(&self, index: Option<&[u8]>) -> Result<(), String> {
        let copy = self.copy_with(index);
        for (turn, open) in [Store::open_read_only, Store::open, Store::open_read_only].iter().enumerate() {
            let answers = open(config(copy.path())).and_then(|store| ask(&store, &self.queries));
            if answers.map_err(|error| format!("opening {turn}: {error}"))? != self.answers {
                return Err(format!("opening {turn} gives other answers"));
            }
            if turn == 0 && fs::read(index_in(copy.path())).ok().as_deref() != index {
                return Err("the reader changed the index".to_owned());
            }
        }
        file_holding(copy.path(), SECRET).map_or(Ok(()), |file| Err(format!("{file:?} holds erased text")))
    }
}

#[test]
fn a_deleted_stale_or_foreign_index_changes_no_answer() {
    let (sample, other) = (Sample::new(), Sample::new());
    sample.answers_alike_with(None).unwrap();
    let indexes = [vec![sample.index(), other.index()], sample.older.clone(), other.older].concat();
    require_all(&indexes, |index| sample.answers_alike_with(Some(index)));
}

#[test]
fn a_truncated_index_changes_no_answer() {
    let sample = Sample::new();
    let index = sample.index();
    let lengths = [0, 1, 100, PAGE, PAGE + 1, 3 * PAGE, index.len() / 2, index.len() - PAGE, index.len() - 1];
    require_all(&lengths, |&len| {
        sample.answers_alike_with(Some(&index[..len])).map_err(|problem| format!("cut at {len}: {problem}"))
    });
}

#[test]
fn a_garbled_index_changes_no_answer() {
    let sample = Sample::new();
    let index = sample.index();
    // Most of the file is zeros that nothing reads.
    let used: Vec<_> = (0..index.len()).filter(|&at| index[at] != 0).collect();
    let header = &used[..used.partition_point(|&at| at < PAGE)];
    require_all(&Vec::from_iter(0..90), |&seed| {
        let (mut garbled, mut random) = (index.clone(), StdRng::seed_from_u64(seed));
        let (places, count) = [(header, 1), (&used, 1), (&used, 50)][seed as usize % 3];
        for &at in places.sample(&mut random, count).collect::<Vec<_>>() {
            garbled[at] ^= random.random_range(1..=u8::MAX);
        }
        sample.answers_alike_with(Some(&garbled)).map_err(|problem| format!("seed {seed}: {problem}"))
    });
}

#[test]
fn an_index_from_before_an_erasure_is_purged_at_the_next_start() {
    let sample = Sample::new();
    let copy = sample.copy_with(sample.older.last().map(Vec::as_slice));
    assert_eq!(file_holding(copy.path(), SECRET), None, "its key is destroyed");
    fs::write(copy.path().join(KEYS), &sample.older_keys).unwrap();
    assert_eq!(file_holding(copy.path(), SECRET), Some(index_in(copy.path())));

    let store = Store::open(config(copy.path())).unwrap();
    assert_eq!((store.notices(), file_holding(copy.path(), SECRET)), (&[][..], None));
    assert_eq!(ask(&store, &sample.queries).unwrap(), sample.answers);
}
