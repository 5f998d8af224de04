//! One subscription's place in the log, its filter and its credit.

use super::foreign_events::ForeignEvents;
use super::{Closed, Flow, Message, Mode, Scope, Sink, SubscribeOptions};
use crate::model::{EventType, ParentKind, Partition, TraceLevel};
use crate::storage::log::{Log, Parts};
use crate::storage::record::{Outbound, Record};
use crate::value::Result;

const WINDOW_BYTES: usize = 8 << 20;
/// The fewest records read at once, however little credit is left.
const LEAST_READ: u64 = 256;

/// What became of a cursor that was offered records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Onward,
    /// It stopped at an event that it has no credit for.
    Parked,
    Ended,
}

pub(super) struct Cursor {
    pub partition: Partition<'static>,
    /// No offset below this is still to be delivered.
    pub next: u64,
    /// Where its history ends, until it has been told so.
    pub history_end: Option<u64>,
    /// Whether other logs' events go first when it is next given credit. They take turns.
    pub foreign_first: bool,
    foreign: Option<ForeignEvents>,
    options: SubscribeOptions,
    credit: u64,
    byte_credit: usize,
    sink: Box<dyn Sink>,
}

impl Cursor {
    pub fn new(
        partition: Partition<'static>,
        options: SubscribeOptions,
        head: u64,
        sink: Box<dyn Sink>,
    ) -> Self {
        let is_replay = options.mode == Mode::Replay;
        let next = options.from.unwrap_or(if is_replay { 0 } else { head });
        let history_end = (is_replay || options.from.is_some()).then_some(head);
        let (Flow::Window(credit) | Flow::Credit(credit)) = options.flow;
        Self {
            partition,
            next,
            history_end,
            foreign_first: false,
            foreign: None,
            options,
            credit,
            byte_credit: WINDOW_BYTES,
            sink,
        }
    }

    pub fn mode(&self) -> Mode {
        self.options.mode
    }

    /// A subscription that starts with no credit is passive at once, as a socket is.
    pub fn begin(&mut self) -> Progress {
        if self.has_credit() { Progress::Onward } else { self.tell(Message::Passive) }
    }

    /// Renews a window, or adds to a credit.
    pub fn grant(&mut self, events: u64) {
        match self.options.flow {
            Flow::Window(window) => (self.credit, self.byte_credit) = (window, WINDOW_BYTES),
            Flow::Credit(_) => self.credit = self.credit.saturating_add(events),
        }
    }

    pub fn close(&mut self, reason: Closed) -> Progress {
        self.sink.deliver(Message::Closed(reason));
        Progress::Ended
    }

    /// Reads on from the log, short of `head`, by about `budget` records.
    pub fn catch_up(&mut self, head: u64, budget: u64, log: &Log, origin: &str) -> Progress {
        let goal = head.min(self.history_end.unwrap_or(u64::MAX)).min(self.next.saturating_add(budget));
        while self.next < goal {
            let to = goal.min(self.next.saturating_add(self.credit.saturating_add(1).max(LEAST_READ)));
            let parts = if self.options.mode == Mode::Summary { Parts::Front } else { Parts::All };
            let records = match log.read_slice(self.next, to, parts) {
                Ok(records) => records,
                Err(error) => return self.close(Closed::Failed(error)),
            };
            let (end, partition, mode) =
                (self.next + records.len() as u64, self.partition.clone(), self.mode());
            let ours =
                records.iter().filter(|record| partitions(record, mode).any(|found| found == partition));
            match self.feed(ours, log, origin) {
                Progress::Onward => self.next = end,
                stopped => return stopped,
            }
            if records.len() == 1 {
                // Large records: let the other subscriptions have their turn.
                break;
            }
        }
        match self.history_end.take_if(|end| self.next >= *end) {
            Some(_) if self.options.mode == Mode::Replay => self.close(Closed::EndOfLog),
            Some(_) => self.tell(Message::CaughtUp),
            None => Progress::Onward,
        }
    }

    /// Delivers those of its partition's `records` that it wants and has credit for.
    pub fn feed<'r>(
        &mut self,
        records: impl Iterator<Item = &'r Record>,
        log: &Log,
        origin: &'r str,
    ) -> Progress {
        let mut events = Vec::with_capacity(records.size_hint().0.min(self.credit as usize));
        let (mut progress, mut failure) = (Progress::Onward, None);
        for record in records {
            if record.offset < self.next || !self.wants(record, origin) {
                continue;
            }
            self.next = record.offset;
            if !self.has_credit() {
                progress = Progress::Parked;
                break;
            }
            match self.render(record, log, origin) {
                Ok(event) => {
                    self.spend(&event);
                    events.push(event);
                }
                Err(error) => {
                    failure = Some(error);
                    break;
                }
            }
            self.next += 1;
        }
        if self.send(events) == Progress::Ended {
            return Progress::Ended;
        }
        failure.map_or(progress, |error| self.close(Closed::Failed(error)))
    }

    pub fn take_foreign(&mut self, mut foreign: ForeignEvents) {
        foreign.narrow(&self.partition, &self.options);
        self.foreign = Some(foreign);
    }

    /// Delivers the other logs' events that it has credit for.
    pub fn serve_foreign(&mut self) -> Progress {
        let Some(mut foreign) = self.foreign.take() else { return Progress::Onward };
        let mut events = Vec::new();
        while self.has_credit()
            && let Some((event, _)) = foreign.events.pop_front()
        {
            let event = Outbound::Built(event);
            self.spend(&event);
            events.push(event);
        }
        let progress = self.send(events);
        if foreign.events.is_empty() {
            (foreign.done)()
        } else {
            self.foreign = Some(foreign)
        }
        progress
    }

    fn send(&mut self, events: Vec<Outbound>) -> Progress {
        match events.is_empty() {
            true => Progress::Onward,
            false if !self.sink.deliver(Message::Events(events)) => Progress::Ended,
            false => self.begin(),
        }
    }

    fn tell(&mut self, message: Message) -> Progress {
        if self.sink.deliver(message) { Progress::Onward } else { Progress::Ended }
    }

    fn has_credit(&self) -> bool {
        self.credit > 0 && self.byte_credit > 0
    }

    fn spend(&mut self, event: &Outbound) {
        self.credit -= 1;
        if let Flow::Window(_) = self.options.flow {
            self.byte_credit = self.byte_credit.saturating_sub(event.weight());
        }
    }

    fn wants(&self, record: &Record, origin: &str) -> bool {
        let SubscribeOptions { mode, types, step_types, run_id, scope, .. } = &self.options;
        let event_type = if *mode == Mode::Summary { EventType::Summary } else { record.event_type() };
        // What an import tells of another log comes from that log itself, with its own offsets.
        (*scope == Scope::Local || record.origin(origin) == origin)
            && types.as_ref().is_none_or(|types| types.contains(&event_type))
            && step_types
                .as_ref()
                .zip(record.step_type())
                .is_none_or(|(wanted, found)| wanted.contains(found))
            && run_id.as_deref().is_none_or(|wanted| record.run().is_some_and(|(run_id, _)| run_id == wanted))
    }

    fn render<'r>(&self, record: &'r Record, log: &Log, origin: &'r str) -> Result<Outbound<'r>> {
        if let Some(summary) = (self.options.mode == Mode::Summary).then(|| record.summary(origin)).flatten()
        {
            return Ok(Outbound::Built(summary));
        }
        let limit = self.options.max_trace_level.unwrap_or(TraceLevel::Restricted);
        match record.step_event(origin, limit) {
            Some(step) => Ok(Outbound::Step(step)),
            None => record.event(origin, limit, |offset| log.read(offset, Parts::All)).map(Outbound::Built),
        }
    }
}

/// The partitions whose subscribers in `mode` get this record, each once. A summary goes wherever
/// an event of its trace went.
pub(super) fn partitions(record: &Record, mode: Mode) -> impl Iterator<Item = Partition<'_>> {
    let agent = record.run().map(|(_, agent_id)| Partition::Agent(agent_id.into()));
    let found = match (mode, record.seal()) {
        (Mode::Summary, None) => [None, None, None, None, None],
        (Mode::Summary, Some(seal)) if record.event_type() == EventType::TraceComplete => {
            let has =
                |wanted: fn(ParentKind) -> bool| seal.header.parents.iter().any(|parent| wanted(parent.kind));
            [
                Some(Partition::All),
                agent,
                Some(Partition::Queries),
                has(ParentKind::attacks).then_some(Partition::Challenges),
                has(|kind| kind == ParentKind::Composes).then_some(Partition::Compositions),
            ]
        }
        _ => {
            let own = Some(record.partition()).filter(|own| *own != Partition::All);
            [Some(Partition::All), own, agent.filter(|_| record.event_type() == EventType::Step), None, None]
        }
    };
    found.into_iter().flatten()
}
