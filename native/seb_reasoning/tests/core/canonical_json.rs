//! RFC 8785, and the tags for what JSON lacks.

use std::fs;

use proptest::prelude::*;
use seb_reasoning::json::{Json, Meaning};
use serde_json::Value;

use crate::support::{files_in, parse, seeded, shared_data};

fn canonical(text: &str) -> String {
    parse(text).unwrap().canonical()
}

/// Values that the oracle does not round.
fn values() -> impl Strategy<Value = Value> {
    const SAFE: i64 = (1 << 53) - 1;
    // Few letters, from both sides of the surrogates, so that keys share prefixes.
    let key = "[ab\u{7f}\u{80}\u{d7ff}\u{e000}\u{ff21}\u{ffff}\u{10000}\u{1f600}]{0,3}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-SAFE..=SAFE).prop_map(Value::from),
        any::<u64>().prop_map(|bits| Value::from(f64::from_bits(bits))),
        (-9999..9999, -12..24).prop_map(|(digits, power)| Value::from(f64::from(digits) * 10f64.powi(power))),
        prop::collection::vec(any::<char>(), 0..12).prop_map(|chars| String::from_iter(chars).into()),
    ];
    leaf.prop_recursive(4, 48, 6, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn agrees_with_an_independent_canonicaliser(value in values()) {
        let expected = serde_json_canonicalizer::to_string(&value).unwrap();
        prop_assert_eq!(&canonical(&format!("{value:#}")), &expected);
        prop_assert_eq!(canonical(&expected), expected);
    }

    #[test]
    fn any_integer_keeps_its_digits(wide in any::<i128>(), shift in 0..127u32) {
        let digits = (wide >> shift).to_string();
        for stored in [parse(&digits).unwrap(), Json::integer(wide >> shift)] {
            let text = stored.canonical();
            let again = parse(&text).unwrap();
            let read = match again.meaning() {
                Meaning::Integer(digits) => digits.into_owned(),
                _ => again.as_integer::<i64>().unwrap().to_string(),
            };
            prop_assert_eq!(&read, &digits);
        }
    }
}

#[test]
fn keys_sort_by_utf16_units() {
    assert_eq!(canonical(r#"{"Ａ": 1, "😀": 2}"#), r#"{"😀":2,"Ａ":1}"#);
}

#[test]
fn numbers_are_spelled_as_in_ecmascript() {
    assert_eq!(canonical("[3.0e-7, 4.0e-6, 5.0, -0.0, 1.0e21]"), "[3e-7,0.000004,5,0,1e+21]");
}

#[test]
fn neighbouring_big_integers_and_nanosecond_times_stay_exact() {
    for digits in ["36893488147419103233", "36893488147419103232", "1767225600123456789"] {
        assert_eq!(canonical(digits), format!(r#"{{"$int":"{digits}"}}"#));
    }
}

#[test]
fn long_text_is_escaped_alike_wherever_a_character_falls() {
    let awkward: String = ('\0'..='\u{80}').chain(['€', '😀', '\u{2028}']).rev().collect();
    for lead in 3900..4100 {
        let text = "a".repeat(lead) + &awkward.repeat(70);
        assert_eq!(Json::from(&text).canonical(), serde_json::to_string(&text).unwrap(), "after {lead}");
    }
}

#[test]
fn times_are_spelled_alike_in_any_order() {
    let (earliest, latest) = (jiff::Timestamp::MIN.as_microsecond(), jiff::Timestamp::MAX.as_microsecond());
    let near = [earliest + 2, -1_000_000, 0, 1_767_225_600_000_000, 1_767_225_600_123_456, latest - 2];
    for micros in near.into_iter().flat_map(|time| [0, 1, -1, 2, -2].map(|step| time + step)) {
        let expected = format!("{:.6}", jiff::Timestamp::from_microsecond(micros).unwrap());
        assert_eq!(seb_reasoning::Timestamp(micros).to_string(), expected);
    }
    assert_eq!(seb_reasoning::Timestamp(i64::MAX).to_string(), seb_reasoning::Timestamp(latest).to_string());
}

#[test]
fn nul_and_terminal_escapes_are_kept() {
    assert_eq!(Json::from("a\0\x1b[2J").canonical(), r#""a\u0000\u001b[2J""#);
}

#[test]
fn bytes_that_are_not_utf8_read_back() {
    let text = Json::bytes(b"ok\xff\xfe").canonical();
    assert_eq!(text, r#"{"$bytes":"b2v//g=="}"#);
    assert_eq!(parse(&text).unwrap().meaning(), Meaning::Bytes(b"ok\xff\xfe".to_vec()));
}

#[test]
fn a_map_that_looks_like_a_tag_is_wrapped() {
    for tag in ["$bytes", "$int", "$literal"] {
        let stored = Json::map(vec![(tag.into(), "7".into())]).unwrap();
        assert_eq!(stored.canonical(), format!(r#"{{"$literal":{{"{tag}":"7"}}}}"#));
        assert!(matches!(stored.meaning(), Meaning::Literal(inner) if inner.get(tag) == Some(&"7".into())));
    }
}

#[test]
#[ignore = "needs SEB_SHARED_DIR"]
fn the_rfc_8785_vectors_pass() {
    let inputs = files_in(&shared_data("rfc8785/input"));
    for input in &inputs {
        let expected =
            fs::read_to_string(shared_data("rfc8785/output").join(input.file_name().unwrap())).unwrap();
        assert_eq!(canonical(&fs::read_to_string(input).unwrap()), expected, "{input:?}");
    }
    assert_eq!(inputs.len(), 6);
}

#[test]
fn a_key_that_is_given_again_takes_the_later_value() {
    for keys in [&["a", "a"][..], &["a", "b", "b"], &["b", "a", "b", "a", "b"], &["c", "b", "a"].repeat(20)] {
        let made = Json::object(keys.iter().enumerate().map(|(at, key)| (*key, at.into())));
        let expected = Value::from_iter(keys.iter().enumerate().map(|(at, key)| (*key, at)));
        assert_eq!(made.canonical(), expected.to_string());
    }
}
