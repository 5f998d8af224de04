//! Bad JSON text is refused with its cause and its place.

use proptest::prelude::*;
use seb_reasoning::Error;
use seb_reasoning::json::Json;

use crate::support::{parse, seeded};

#[test]
fn a_fault_names_its_cause_line_and_path() {
    let cases = [
        ("", "expected a value", 1, "$"),
        ("{\n\"a\": [1,\n tru]}", "expected a value", 3, "$.a[1]"),
        (r#"{"result": "done \ud83d"}"#, "lone surrogate", 1, "$.result"),
        (r#"["\x"]"#, "invalid escape", 1, "$[0]"),
        ("[\"a\nb\"]", "control character", 1, "$[0]"),
        (r#"{"a": {"k": 1, "\u006b": 2}}"#, r#"the key "k" appears twice"#, 1, "$.a"),
        (r#"{"a b": "open"#, "never closed", 1, r#"$["a b"]"#),
        ("[1,]", "expected a value", 1, "$[1]"),
        ("[01]", "expected ',' or ']'", 1, "$"),
        ("[1.]", "expected a digit", 1, "$[0]"),
        ("{a: 1}", "a key in double quotes", 1, "$"),
        ("{} {}", "the end of the text", 1, "$"),
        ("[1e999]", "without rounding", 1, "$[0]"),
        ("[1e-999]", "without rounding", 1, "$[0]"),
        ("[0.12345678901234567890123]", "without rounding", 1, "$[0]"),
        ("[9007199254740993.0]", "without rounding", 1, "$[0]"),
    ];
    for (text, cause, expected_line, expected_path) in cases {
        let Err(Error::InvalidJson { problem, line, path, .. }) = parse(text) else {
            panic!("{text} passed")
        };
        assert!(problem.contains(cause), "{text}: {problem}");
        assert_eq!((line, path.to_string().as_str()), (expected_line, expected_path), "{text}");
    }
}

#[test]
fn text_that_is_not_utf8_is_refused_at_its_column() {
    let refusal = Json::parse(b"[\"ok\xff\"]", 8);
    assert!(matches!(refusal, Err(Error::InvalidJson { line: 1, column: 5, .. })), "{refusal:?}");
}

#[test]
fn nesting_is_allowed_up_to_the_limit() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(parse(&nested(128)).unwrap().canonical(), nested(128));
    for depth in [129, 100_000] {
        assert_eq!(parse(&nested(depth)), Err(Error::TooDeep { limit: 128 }));
    }
}

#[test]
fn an_endless_integer_is_too_large() {
    assert_eq!(parse(&"9".repeat(10_001)).unwrap_err().kind(), "too_large");
}

proptest! {
    #![proptest_config(seeded(5000))]

    /// No token repeats a key or needs rounding, which are the faults that only we refuse.
    #[test]
    fn accepts_what_an_independent_parser_accepts(
        tokens in prop::collection::vec(
            prop::sample::select(vec![
                "[", "]", "{", "}", ",", ":", " ", "\"", "\\", "\"é\"", "\\u00e9", "\\ud83d", "\\ude00", "-", "0",
                "1", ".5", "null", "true", "\n",
            ]),
            0..8,
        )
    ) {
        let text = tokens.concat();
        prop_assert_eq!(parse(&text).is_ok(), serde_json::from_str::<serde_json::Value>(&text).is_ok());
    }
}
