//! Changing a log's key.

use std::fs;

use seb_reasoning::keys::Signer;
use seb_reasoning::store::check;
use seb_reasoning::{Error, EventType, Store};
use serde_json::json;

use crate::logs::{Log, events_of, exported, marked};
use crate::support::field;

#[test]
fn each_trace_keeps_the_key_of_its_time_and_the_chain_is_in_the_log() {
    let mut log = Log::new();
    let (mut keys, mut ids) = (vec![log.public_key().unwrap()], vec![marked(&log, "x")]);
    for _ in 0..2 {
        let old = fs::read(log.path().join("signing_key.pem")).unwrap();
        keys.push(log.rotate_key().unwrap());
        ids.push(marked(&log, "x"));
        assert!(log.files_holding(old).is_empty());
    }
    log.always(|log| {
        assert_eq!((log.keys().unwrap(), log.public_key().unwrap()), (keys.clone(), keys[2]));
        for (id, key) in ids.iter().zip(&keys) {
            let bundle = exported(log, id, None);
            assert_eq!(log.verify(&bundle).unwrap().untrusted_key, None);
            assert_eq!(
                (bundle.trace.seal.unwrap().signature.public_key, bundle.proof.public_key),
                (*key, keys[2])
            );
        }
        let named = |event| ["old_key", "new_key"].map(|key| field(&event, key)["public_key"].clone());
        let changes = Vec::from_iter(events_of(log, EventType::Key).into_iter().map(named));
        assert_eq!(changes, [0, 1].map(|at| [json!(keys[at].to_string()), json!(keys[at + 1].to_string())]));
    });
    let report = check(log.path(), None, &keys[..1], |_, _| {}).unwrap();
    assert_eq!((report.trusted, report.keys, report.problems), (true, keys.clone(), vec![]));
    let report = check(log.path(), None, &[Signer::generate().public_key()], |_, _| {}).unwrap();
    assert_eq!((report.trusted, report.problems), (false, vec![Error::Untrusted { public_key: keys[0] }]));
}

#[test]
fn a_lost_garbled_or_former_key_stops_the_start_and_is_not_replaced() {
    let elsewhere = tempfile::tempdir().unwrap();
    for configured in [None, Some(elsewhere.path().join("key.pem"))] {
        let mut log = Log::with(|config| config.signing_key_file = configured.clone());
        let file = configured.unwrap_or(log.path().join("signing_key.pem"));
        let former = fs::read(&file).unwrap();
        let key = log.rotate_key().unwrap();
        log.close().unwrap();
        let current = fs::read(&file).unwrap();
        for content in [Some(former), Some(current[..40].to_vec()), Some(Vec::new()), None] {
            content.as_ref().map_or_else(|| fs::remove_file(&file), |bytes| fs::write(&file, bytes)).unwrap();
            let error = Store::open(log.config.clone()).unwrap_err();
            assert!(matches!(&error, Error::InvalidKey { file: named, .. } if *named == file), "{error}");
            assert_eq!(fs::read(&file).ok(), content);
            log.passes();
        }
        fs::write(&file, current).unwrap();
        log.restart();
        assert_eq!(log.public_key(), Ok(key));
    }
}

#[test]
fn a_reader_signs_although_the_key_changed_a_moment_ago() {
    let (directory, store) = crate::support::new_store();
    let reader = seb_reasoning::Store::open_read_only(seb_reasoning::Config::new(directory.path())).unwrap();
    for _ in 0..5 {
        let key = store.rotate_key().unwrap();
        assert!(
            seb_reasoning::checkpoint::Note::parse(&reader.checkpoint().unwrap()).unwrap().is_signed_by(key)
        );
    }
}

#[test]
fn a_next_key_that_cannot_be_read_is_never_removed() {
    let log = crate::logs::Log::new();
    log.close().unwrap();
    // Reading it fails, as it does with no descriptor left, but it can be removed.
    let next = log.path().join("signing_key.pem.next");
    std::os::unix::fs::symlink(log.path(), &next).unwrap();
    assert_eq!(seb_reasoning::Store::open(log.config.clone()).unwrap_err().kind(), "storage_failed");
    assert!(next.exists());
}
