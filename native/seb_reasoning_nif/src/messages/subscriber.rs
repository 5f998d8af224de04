//! A subscription's messages, to its process and to the pacer.

use rustler::{Encoder, Env, LocalPid, Term};
use seb_reasoning::Closed;
use seb_reasoning::store::{Flow, Message, Outbound, Sink};

use super::{Address, events};
use crate::terms::{atoms, writer};

pub struct Subscriber {
    address: Address,
    pacer: LocalPid,
    flow: Flow,
    batch: Option<usize>,
    /// Messages sent in this window.
    sent: usize,
}

impl Subscriber {
    pub fn new(address: Address, pacer: LocalPid, flow: Flow, batch: Option<usize>) -> Self {
        Self { address, pacer, flow, batch, sent: 0 }
    }

    fn send(&mut self, content: impl for<'a> FnOnce(Env<'a>) -> Term<'a>) -> bool {
        self.sent += 1;
        self.address
            .send_to(&self.address.pid, |env, tag| (atoms::seb_reasoning(), tag, content(env)).encode(env))
    }

    fn send_events(&mut self, events: Vec<Outbound>) -> bool {
        let (mut events, batch) = (events.into_iter(), self.batch);
        (0..events.len().div_ceil(batch.unwrap_or(1))).all(|_| {
            self.send(|env| {
                match (&events::terms(env, events.by_ref().take(batch.unwrap_or(1)))[..], batch) {
                    ([event], None) => *event,
                    (terms, _) => terms.encode(env),
                }
            })
        })
    }
}

impl Sink for Subscriber {
    fn deliver(&mut self, message: Message) -> bool {
        match (message, self.flow) {
            (Message::Events(events), _) => self.send_events(events),
            (Message::CaughtUp, _) => self.send(|env| atoms::caught_up().encode(env)),
            (Message::Passive, Flow::Credit(_)) => self.send(|env| atoms::passive().encode(env)),
            (Message::Passive, Flow::Window(_)) => {
                let sent = std::mem::take(&mut self.sent);
                self.address.send_to(&self.pacer, |env, tag| (atoms::window_spent(), tag, sent).encode(env))
            }
            (Message::Closed(reason), _) => {
                self.address.send_to(&self.pacer, |env, tag| (atoms::closed(), tag).encode(env));
                self.send(|env| {
                    let reason = match &reason {
                        Closed::EndOfLog => atoms::end_of_log().encode(env),
                        Closed::Shutdown => atoms::shutdown().encode(env),
                        Closed::Failed(error) => writer::reason(env, error),
                    };
                    (atoms::closed(), reason).encode(env)
                })
            }
        }
    }
}
