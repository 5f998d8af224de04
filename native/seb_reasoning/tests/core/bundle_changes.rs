//! No change to a bundle goes unnoticed, by us or by an independent verifier.

use std::fs;
use std::path::Path;
use std::process::Command;

use seb_reasoning::{Bundle, BundleText, Format, ParentKind, StartOptions};
use serde_json::{Value, json};

use crate::logs::{Log, marked, marked_step};
use crate::support::{by, try_step, value_of};

/// A bundle with a query, both forms of parent, every sort of value, and two keys.
fn genuine() -> (Log, Value) {
    let log = Log::new();
    let open = log.start_trace(&by("b")).unwrap();
    log.emit_step(&open, &marked_step("open", "public-safe")).unwrap();
    let parents = vec![(ParentKind::Extends, marked(&log, "first")), (ParentKind::Comments, open)];
    let options = StartOptions { query: Some("why?".into()), parents, ..by("a") };
    let call = json!({"type": "ToolCall", "tool": "t", "args": {"all": [1, 2.5, true, null, "é", "", {}]}});
    let steps =
        [marked_step("same", "restricted"), marked_step("same", "restricted"), try_step(&call).unwrap()];
    let id = log.record_trace(&options, "test", &steps).unwrap().to_string();
    log.rotate_key().unwrap();
    let bundle = value_of(&log.export(&[id], Format::Json, None).unwrap());
    (log, bundle)
}

/// Every value that is one small change away, with where that change is.
fn changes(value: &Value) -> Vec<(String, Value)> {
    let here = |what: String, value| (format!(": {what}"), value);
    let mut all = Vec::new();
    match value {
        Value::Null => all.push(here("set".into(), json!(0))),
        Value::Bool(flag) => all.push(here("negated".into(), json!(!flag))),
        Value::Number(number) => all.extend([1, -1].map(|step| {
            let moved = number.as_i64().map(|whole| json!(whole + step));
            here(format!("{step:+}"), moved.unwrap_or(json!(number.as_f64().unwrap() + step as f64)))
        })),
        Value::String(text) => {
            all.push(here("longer".into(), json!(format!("{text}0"))));
            // A digit stays valid in hex, in base64 and in a time.
            all.extend(text.char_indices().map(|(at, old)| {
                let (new, rest) = (if old == '0' { '1' } else { '0' }, &text[at + old.len_utf8()..]);
                here(format!("character {at}"), json!(format!("{}{new}{rest}", &text[..at])))
            }));
        }
        Value::Array(items) => {
            for (at, item) in items.iter().enumerate() {
                let with = |new: &[Value]| json!([&items[..at], new, &items[at + 1..]].concat());
                all.push(here(format!("{at} dropped"), with(&[])));
                all.push(here(format!("{at} doubled"), with(&[item.clone(), item.clone()])));
                all.extend((0..at).map(|other| {
                    let mut swapped = items.clone();
                    swapped.swap(at, other);
                    here(format!("{at} and {other} swapped"), json!(swapped))
                }));
                all.extend(
                    changes(item).into_iter().map(|(what, new)| (format!("/{at}{what}"), with(&[new]))),
                );
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                let mut without = members.clone();
                without.remove(key);
                all.extend(changes(member).into_iter().map(|(what, new)| {
                    let members = without.clone().into_iter().chain([(key.clone(), new)]);
                    (format!("/{key}{what}"), Value::Object(members.collect()))
                }));
                all.push(here(format!("{key} dropped"), Value::Object(without)));
            }
        }
    }
    all
}

/// Those changes, and those of a forger who adds steps, and numbers and counts them anew.
fn forgeries(log: &Log, bundle: &Value) -> Vec<(String, Value)> {
    let steps = bundle["steps"].as_array().unwrap();
    let stranger = value_of(&log.export(&[marked(log, "other")], Format::Json, None).unwrap());
    let added = (0..=steps.len()).map(|at| {
        let added = [&steps[..at], &[stranger["steps"][0].clone()], &steps[at..]].concat();
        (format!(": added at {at}"), json!(added))
    });
    let mut all = changes(bundle);
    for (what, steps) in changes(&bundle["steps"]).into_iter().filter(|it| it.0.starts_with(':')).chain(added)
    {
        let (mut forged, count) = (bundle.clone(), steps.as_array().unwrap().len());
        forged["steps"] = steps;
        all.push((format!("/steps{what}"), forged.clone()));
        (0..count).for_each(|index| forged["steps"][index]["index"] = json!(index));
        all.push((format!("/steps{what}, renumbered"), forged.clone()));
        forged["trace"]["step_count"] = json!(count);
        all.push((format!("/steps{what}, recounted"), forged));
    }
    for part in ["trace", "signature", "query", "proof"] {
        let mut forged = bundle.clone();
        forged[part] = stranger[part].clone();
        all.push((format!("/{part}: another trace's"), forged));
    }
    assert!(all.len() > 2000, "{}", all.len());
    all
}

#[test]
fn verify_and_import_refuse_every_change() {
    let (log, bundle) = genuine();
    let receiver = Log::trusting(&[&log]);
    for (what, forged) in forgeries(&log, &bundle) {
        let text = forged.to_string();
        let errors = match Bundle::parse(text.as_bytes()) {
            Ok(forged) => {
                vec![forged.verify(&[]).expect_err(&what), receiver.import(&forged).expect_err(&what)]
            }
            Err(error) => vec![error],
        };
        let as_text = BundleText::parse(&text).and_then(|forged| receiver.import_text(&forged));
        assert_eq!(as_text.as_ref().err(), errors.last(), "{what}");
        assert!(errors.iter().all(|error| error.kind() == "invalid_bundle"), "{what}: {errors:?}");
    }
    receiver.sync().unwrap();
    assert_eq!(receiver.synced_offset(), 0);
    receiver.import(&Bundle::parse(format!("{bundle:#}").as_bytes()).unwrap()).unwrap();
}

#[test]
fn a_field_that_nothing_vouches_for_is_refused() {
    let (_log, bundle) = genuine();
    for place in
        ["", "/trace", "/trace/parents/0", "/trace/parents/1", "/signature", "/query", "/steps/0", "/proof"]
    {
        let mut forged = bundle.clone();
        forged.pointer_mut(place).unwrap()["approved"] = json!(true);
        assert_eq!(Bundle::parse(forged.to_string().as_bytes()).expect_err(place).kind(), "invalid_bundle");
    }
}

#[test]
#[ignore = "needs SEB_SHARED_DIR"]
fn the_independent_verifier_refuses_every_change_to_what_it_reads() {
    let (log, bundle) = genuine();
    let forgeries = forgeries(&log, &bundle);
    let lines = forgeries.iter().map(|(_, forged)| forged).chain([&bundle]).map(|it| format!("{it}\n"));
    let file = log.path().join("bundles.jsonl");
    fs::write(&file, String::from_iter(lines)).unwrap();
    let tool = Path::new(&std::env::var_os("SEB_SHARED_DIR").unwrap()).join("tools/verify_bundle.py");
    let output = Command::new("python3").arg(tool).arg(&file).output().unwrap();
    let (said, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let accepted =
        (1..).zip(&forgeries).filter(|(number, _)| !said.contains(&format!(", bundle {number}: ")));
    // It stops reading a checkpoint at the first good signature, so it misses unsigned text after that.
    assert_eq!(
        Vec::from_iter(accepted.map(|(_, (what, _))| what)),
        ["/proof/checkpoint: longer"],
        "{errors}"
    );
    let summary = said.lines().last().unwrap();
    assert_eq!(summary, format!("bundles: 2 passed, {} failed", forgeries.len() - 1));
    println!("{summary}");
}
