//! What calls of a model took, in tokens and in money.

use crate::value::{Json, Object};

/// Cached tokens are among the input, and reasoning tokens among the output.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: Option<u64>,
    pub reasoning_tokens: Option<u64>,
    pub cost: Option<f64>,
}

impl Usage {
    /// What a step has under `usage`. A field of another shape counts as absent.
    pub fn of_step(step: &Json) -> Self {
        let field = |key| step.get("usage")?.get(key);
        let count = |key| field(key)?.as_integer();
        Self {
            input_tokens: count("input_tokens").unwrap_or(0),
            output_tokens: count("output_tokens").unwrap_or(0),
            cached_tokens: count("cached_tokens"),
            reasoning_tokens: count("reasoning_tokens"),
            cost: field("cost").and_then(Json::as_f64),
        }
    }

    pub fn add(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cached_tokens =
            self.cached_tokens.into_iter().chain(other.cached_tokens).reduce(u64::saturating_add);
        self.reasoning_tokens =
            self.reasoning_tokens.into_iter().chain(other.reasoning_tokens).reduce(u64::saturating_add);
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|a, b| (a + b).clamp(f64::MIN, f64::MAX));
    }
}

impl From<Usage> for Json<'_> {
    fn from(usage: Usage) -> Self {
        let fields = [
            ("input_tokens", usage.input_tokens.into()),
            ("output_tokens", usage.output_tokens.into()),
            ("cached_tokens", usage.cached_tokens.into()),
            ("reasoning_tokens", usage.reasoning_tokens.into()),
            ("cost", usage.cost.into()),
        ];
        Object::of_given(fields).into()
    }
}
