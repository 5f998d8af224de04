//! A trace as a table of steps, with their durations as bars.

use std::fmt;

use unicode_segmentation::UnicodeSegmentation as _;
use unicode_width::UnicodeWidthStr as _;

use super::{sealed_at, step_summary};
use crate::text::one_line;
use crate::trace_source::TraceSource;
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

struct Row<'s> {
    index: String,
    start: String,
    summary: &'s str,
    duration: String,
    bar: String,
}

impl TraceTimeline {
    /// Lays out `trace`.
    pub fn new(trace: &Trace) -> Result<Self> {
        let mut text = String::new();
        write(trace, &mut text).map(|()| Self { text })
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

pub(super) fn write(source: &dyn TraceSource, out: &mut String) -> Result<()> {
    let (trace, sealed_at) = (source.head(), sealed_at(source)?);
    // A summary has no line break, and one text takes far less memory than many.
    let (mut times, mut summaries) = (Vec::new(), String::new());
    source.each_step(&mut |_, step| {
        times.push(step.timestamp);
        summaries.extend([&fit(step_summary(step, MAX_SUMMARY_CHARS)?), "\n"]);
        Ok(())
    })?;
    let rows = || rows(trace.created_at, &times, &summaries, sealed_at);
    let [index, start, summary, duration] = rows().fold([0; 4], |widest, row| {
        let cells = [&*row.index, &row.start, row.summary, &row.duration];
        std::array::from_fn(|column| widest[column].max(cells[column].width()))
    });
    out.push_str(&heading(trace, sealed_at));
    for row in rows() {
        // `format!` would pad by characters, not by columns.
        let padding = " ".repeat(summary - row.summary.width());
        let line = format!(
            "{:>index$}  {:>start$}  {}{padding}  {:>duration$}  {}",
            row.index, row.start, row.summary, row.duration, row.bar
        );
        out.extend([line.trim_end(), "\n"]);
    }
    Ok(())
}

fn heading(trace: &Trace, sealed_at: Option<Timestamp>) -> String {
    let [id, agent, competency] =
        [&trace.id(), &trace.agent_id, &trace.competency].map(|name| one_line(name, MAX_NAME_CHARS));
    let outcome = trace.seal.as_ref().zip(sealed_at).map_or("open".to_owned(), |(seal, end)| {
        format!("{} after {}", seal.header.status, span(micros(trace.created_at, end)))
    });
    format!("trace {id}\n{agent}: {competency}, started {}, {outcome}\n", trace.created_at)
}

/// The columns' titles, then the steps.
fn rows<'s>(
    created_at: Timestamp,
    times: &[Timestamp],
    summaries: &'s str,
    sealed_at: Option<Timestamp>,
) -> impl Iterator<Item = Row<'s>> {
    let duration =
        move |index: usize| Some(micros(times[index], times.get(index + 1).copied().or(sealed_at)?));
    let longest = (0..times.len()).filter_map(duration).max().unwrap_or(0);
    let steps = summaries.lines().zip(times).enumerate().map(move |(index, (summary, &time))| {
        // Rounded up, so that only a step that took no time has no bar.
        let columns = duration(index).unwrap_or(0).saturating_mul(BAR_COLUMNS).div_ceil(longest.max(1));
        Row {
            index: index.to_string(),
            start: format!("+{}", span(micros(created_at, time))),
            summary,
            duration: duration(index).map_or("open".to_owned(), span),
            bar: "█".repeat(columns as usize),
        }
    });
    let [index, start, duration, bar] = ["#", "start", "duration", ""].map(String::from);
    std::iter::once(Row { index, start, summary: "step", duration, bar }).chain(steps)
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
