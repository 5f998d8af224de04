//! A trace as a table of steps, with their durations as bars.

use std::fmt;

use unicode_segmentation::UnicodeSegmentation as _;
use unicode_width::UnicodeWidthStr as _;

use super::{sealed_at, step_summary};
use crate::text::one_line;
use crate::{Result, Timestamp, Trace};

const BAR_COLUMNS: u64 = 20;
const MAX_SUMMARY_COLUMNS: usize = 52;
/// More than the columns, because several characters can share one.
const MAX_SUMMARY_CHARS: usize = 8 * MAX_SUMMARY_COLUMNS;
const MAX_NAME_CHARS: usize = 64;

/// The steps of a trace, open or sealed, as text that is safe to print to a terminal. A step lasts
/// until the next one, or until the seal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TraceTimeline {
    text: String,
}

struct Row {
    index: String,
    start: String,
    summary: String,
    duration: String,
    bar: String,
}

impl TraceTimeline {
    /// Lays out `trace`.
    pub fn new(trace: &Trace) -> Result<Self> {
        let rows = rows(trace)?;
        let widest = |cell: fn(&Row) -> &str| rows.iter().map(|row| cell(row).width()).max().unwrap_or(0);
        let (index, start) = (widest(|row| &row.index), widest(|row| &row.start));
        let (summary, duration) = (widest(|row| &row.summary), widest(|row| &row.duration));
        let mut text = heading(trace);
        for row in &rows {
            // `format!` would pad by characters, not by columns.
            let padding = " ".repeat(summary - row.summary.width());
            let line = format!(
                "{:>index$}  {:>start$}  {}{padding}  {:>duration$}  {}",
                row.index, row.start, row.summary, row.duration, row.bar
            );
            text.extend([line.trim_end(), "\n"]);
        }
        Ok(Self { text })
    }

    /// The table, under two lines that name the trace.
    pub fn render(&self) -> String {
        self.text.clone()
    }
}

impl fmt::Display for TraceTimeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn heading(trace: &Trace) -> String {
    let [id, agent, competency] =
        [&trace.id(), &trace.agent_id, &trace.competency].map(|name| one_line(name, MAX_NAME_CHARS));
    let outcome = trace.seal.as_ref().zip(sealed_at(trace)).map_or("open".to_owned(), |(seal, end)| {
        format!("{} after {}", seal.header.status, span(micros(trace.created_at, end)))
    });
    format!("trace {id}\n{agent}: {competency}, started {}, {outcome}\n", trace.created_at)
}

/// The columns' titles, then the steps.
fn rows(trace: &Trace) -> Result<Vec<Row>> {
    let ends = trace.steps.iter().skip(1).map(|next| Some(next.timestamp)).chain([sealed_at(trace)]);
    let durations: Vec<_> =
        trace.steps.iter().zip(ends).map(|(step, end)| Some(micros(step.timestamp, end?))).collect();
    let longest = durations.iter().flatten().copied().max().unwrap_or(0);
    let [index, start, summary, duration, bar] = ["#", "start", "step", "duration", ""].map(String::from);
    let mut rows = vec![Row { index, start, summary, duration, bar }];
    for (index, (step, duration)) in trace.steps.iter().zip(durations).enumerate() {
        // Rounded up, so that only a step that took no time has no bar.
        let columns = duration.unwrap_or(0).saturating_mul(BAR_COLUMNS).div_ceil(longest.max(1));
        rows.push(Row {
            index: index.to_string(),
            start: format!("+{}", span(micros(trace.created_at, step.timestamp))),
            summary: fit(step_summary(step, MAX_SUMMARY_CHARS)?),
            duration: duration.map_or("open".to_owned(), span),
            bar: "█".repeat(columns as usize),
        });
    }
    Ok(rows)
}

/// Shortens `text` to the column's width, never inside what is drawn as one character.
fn fit(text: String) -> String {
    if text.width() <= MAX_SUMMARY_COLUMNS {
        return text;
    }
    let mut used = 0;
    let fits = |grapheme: &&str| {
        used += grapheme.width();
        used < MAX_SUMMARY_COLUMNS
    };
    text.graphemes(true).take_while(fits).chain(["…"]).collect()
}

/// 0 if the clock went back.
fn micros(from: Timestamp, to: Timestamp) -> u64 {
    u64::try_from(to.0.saturating_sub(from.0)).unwrap_or(0)
}

fn span(micros: u64) -> String {
    let seconds = micros / 1_000_000;
    match seconds {
        0 => format!("{}.{:03}ms", micros / 1000, micros % 1000),
        1..60 => format!("{seconds}.{:03}s", micros / 1000 % 1000),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m{:02}s", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}
