//! Bundles that are read and written a step at a time agree with those that are held whole.

use proptest::prelude::*;
use seb_reasoning::json::RawJson;
use seb_reasoning::{Body, Bundle, BundleText, Format, Json, Limits, TraceLevel};
use serde_json::{Value, json};

use crate::logs::Log;
use crate::marked_log::Marked;
use crate::support::{by, seeded, try_step, value_of};

/// The same value with its keys reversed, spaces between its tokens, and numbers and letters respelled.
fn respelled(value: &Value) -> String {
    let string = |text: &str| json!(text).to_string().replace('e', "\\u0065").replace('/', "\\/");
    match value {
        Value::String(text) if !text.contains(['\u{e}', '\u{1e}']) => string(text),
        Value::Number(number) if number.is_u64() => format!("{number}.0"),
        Value::Array(items) => format!("[ {} ]", Vec::from_iter(items.iter().map(respelled)).join(" ,\n")),
        Value::Object(members) => {
            let members =
                members.iter().rev().map(|(key, value)| format!("{} : {}", string(key), respelled(value)));
            format!("{{\t{}\r\n}}", Vec::from_iter(members).join(", "))
        }
        other => other.to_string(),
    }
}

#[test]
fn every_kind_of_step_is_exported_and_imported_as_it_was_recorded() {
    let log = Log::new();
    let mut ids = Marked::fill(&log).ids;
    let open = ids.pop().unwrap();
    let odd = json!({"\u{10000}": [1, -2.5, 1e300, null, true, [], {}], "\u{ffff}": "\"\\/\n\u{1}é", "": {"b": 0, "a": 10}});
    let step =
        try_step(&json!({"type": "ToolCall", "tool": "t", "args": odd, "trace_level": "unknown"})).unwrap();
    ids.push(log.record_trace(&by("a"), "test", &[step]).unwrap().to_string());
    ids.push(log.record_trace(&by("a"), "test", &[]).unwrap().to_string());
    let receiver = Log::trusting(&[&log]);
    for (position, id) in ids.iter().enumerate() {
        let export = |format, level| log.export(std::slice::from_ref(id), format, level).unwrap();
        let mut bundle = log.bundle(id).unwrap();
        let text = export(Format::Json, None);
        let given = if position % 2 == 0 { text } else { respelled(&value_of(&text)) };
        let imported = receiver.import_text(&BundleText::parse(&given).unwrap()).unwrap().to_string();
        if bundle.trace.steps.iter().all(|step| step.body.is_some()) {
            assert_eq!(receiver.bundle(&imported).as_ref(), Ok(&bundle));
        }
        for level in [TraceLevel::Restricted, TraceLevel::WorkspaceSafe, TraceLevel::PublicSafe] {
            bundle.trace.withhold_above(level);
            let text = export(Format::Json, Some(level));
            assert_eq!(text, bundle.to_json().unwrap().canonical() + "\n");
            assert_eq!(
                log.verify_text(&BundleText::parse(&respelled(&value_of(&text))).unwrap()),
                log.verify(&bundle)
            );
            assert_eq!(
                export(Format::JsonLd, Some(level)),
                bundle.trace.to_json_ld().unwrap().canonical() + "\n"
            );
        }
    }
    let whole = log.get_trace(&open).unwrap().to_json_ld().unwrap().canonical();
    assert_eq!(log.export(&[open], Format::JsonLd, None), Ok(whole + "\n"));
}

/// Texts that are JSON, or nearly.
fn texts() -> impl Strategy<Value = String> {
    const SCALARS: &[&str] = &[
        "0",
        "7",
        "10",
        "-0",
        "1.50",
        "1e2",
        "123456789012345",
        "12345678901234567890",
        "true",
        "null",
        r#""""#,
        r#""plain and long enough""#,
        r#""\n\"\\""#,
        r#""\/\u00e9\ud83d\ude00""#,
        r#""]},""#,
    ];
    const FAULTS: &[&str] =
        &["01", "1.", "1e999", "-", "nul", r#""\x""#, r#""\ud800""#, "\"\n\"", "\"", ",", "]", ""];
    const KEYS: &[&str] = &["a", "b", "\\u0061", "ab", "é", "\\n", "\u{ffff}", "\u{10000}", ""];
    use prop::sample::select;
    let leaf = prop_oneof![30 => select(SCALARS), 1 => select(FAULTS)].prop_map(str::to_owned);
    leaf.prop_recursive(5, 32, 4, |inner| {
        let comma = || select(&[",", ",", " ,\n "][..]);
        let member = (select(KEYS), inner.clone()).prop_map(|(key, value)| format!("\"{key}\":{value}"));
        prop_oneof![
            (prop::collection::vec(inner, 0..4), comma())
                .prop_map(|(items, comma)| format!("[{}]", items.join(comma))),
            (prop::collection::vec(member, 0..4), comma())
                .prop_map(|(all, comma)| format!("{{{}}}", all.join(comma))),
        ]
    })
}

#[test]
fn any_text_is_refused_or_made_canonical_as_the_parser_would() {
    let log = Log::new();
    let id = log.record_trace(&by("a"), "test", &[]).unwrap().to_string();
    let bundle = log.export(&[id], Format::Json, None).unwrap();
    proptest!(seeded(2000), |(text in texts(), max_depth in 1..6usize)| {
        prop_assert_eq!(RawJson::check(&text, max_depth).err(), Json::parse(text.as_bytes(), max_depth).err());
        if let Ok(value) = Json::parse(text.as_bytes(), 100) {
            let query = format!(r#""query":{{"text":{text},"salt":"{}"}}"#, "0".repeat(32));
            let read = Bundle::parse(bundle.replace(r#""query":null"#, &query).as_bytes()).unwrap();
            let body: Body = read.trace.query.unwrap();
            prop_assert_eq!(body.json(), value.canonical());
            let limits = Limits { max_depth, max_step_bytes: 40, ..Limits::default() };
            prop_assert_eq!(body.check_within("it", &limits).err(), value.canonical_within("it", &limits).err());
        }
    });
}
