//! Messages from the store's threads to processes.

use std::cell::RefCell;

use rustler::{Encoder, Env, LocalPid, OwnedEnv, Term};
use seb_reasoning::Closed;
use seb_reasoning::step_event::Outbound;
use seb_reasoning::store::Wake;
use seb_reasoning::subscription::{Flow, Message, Sink};

use crate::{atoms, events, writer};

/// A process, and the reference that tags what it is sent.
#[derive(Clone)]
pub struct Address {
    pid: LocalPid,
    /// In external format, which is far smaller than an environment to hold it.
    reference: Vec<u8>,
}

impl Address {
    pub fn new(pid: LocalPid, reference: Term) -> Self {
        Self { pid, reference: reference.to_binary().to_vec() }
    }

    pub fn of_caller(reference: Term) -> Self {
        Self::new(reference.get_env().pid(), reference)
    }

    /// Sends `{Reference, ok | {error, Reason}}` when it is called.
    pub fn wake(self) -> Wake {
        Box::new(move |outcome| {
            self.send_to(&self.pid, |env, reference| (reference, writer::outcome(env, &outcome)).encode(env));
        })
    }

    /// Sends `{Reference, Content}`.
    pub fn send(&self, content: impl Encoder) {
        self.send_with(|env| content.encode(env));
    }

    /// Likewise for content that is built where it is sent from.
    pub fn send_with(&self, content: impl for<'a> FnOnce(Env<'a>) -> Term<'a>) {
        self.send_to(&self.pid, |env, reference| (reference, content(env)).encode(env));
    }

    /// Likewise on a scheduler's thread. False if the process is gone, or the one that `env` belongs to.
    pub fn send_from(&self, env: Env, content: impl Encoder) -> bool {
        env.binary_to_term(&self.reference)
            .is_some_and(|(reference, _)| env.send(&self.pid, (reference, content)).is_ok())
    }

    /// Must not be called on a scheduler's thread. False if the process is gone.
    fn send_to(&self, pid: &LocalPid, message: impl for<'a> FnOnce(Env<'a>, Term<'a>) -> Term<'a>) -> bool {
        thread_local! {
            static ENV: RefCell<OwnedEnv> = RefCell::new(OwnedEnv::new());
        }
        ENV.with_borrow_mut(|owned| {
            let sent = owned.send_and_clear(pid, |env| {
                let reference = env.binary_to_term(&self.reference).map(|(reference, _)| reference);
                message(env, reference.unwrap_or_else(|| atoms::undefined().encode(env)))
            });
            sent.is_ok()
        })
    }
}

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
                match (&events::terms(env, events.by_ref().take(batch.unwrap_or(1)).collect())[..], batch) {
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
