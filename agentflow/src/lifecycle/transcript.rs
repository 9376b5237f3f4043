//! Turns an agent's output into events, and stores, counts and announces them.

use super::{RunEventKind, attempt::Attempt, log::Log, output::Listener};
use crate::{
    NodeFailure,
    backend::{Decoder, Request},
    trace::{Event, Role, TraceEntry, Usage, now_ms},
};

/// A longer line reaches the log but not the decoder, which bounds memory whatever an agent prints.
const LONGEST_LINE: usize = 16 << 20;

pub(super) struct Transcript<'a, 'b> {
    attempt: &'a mut Attempt<'b>,
    decoder: Box<dyn Decoder>,
    /// The start of a line whose end has not arrived, or `None` while one that is too long goes by.
    partial: Option<Vec<u8>>,
    events: Vec<Event>,
    buffer: Vec<u8>,
    log: Log,
    /// What the attempt's earlier turns cost, if that is known.
    earlier_cost: Option<f64>,
}

impl<'a, 'b> Transcript<'a, 'b> {
    pub(super) fn begin(
        attempt: &'a mut Attempt<'b>,
        decoder: Box<dyn Decoder>,
        request: &Request<'_>,
    ) -> Result<Self, NodeFailure> {
        let events = vec![
            Event::Started {
                backend: request.profile.agent.clone(),
                requested_model: request.profile.model.clone(),
            },
            Event::Message {
                role: Role::User,
                text: attempt.mask.text(request.prompt).into_owned(),
            },
        ];
        let log = Log::new(attempt.files.events());
        let earlier_cost = attempt
            .progress
            .record
            .usage
            .map_or(Some(0.0), |usage| usage.cost_usd);
        let mut transcript = Self {
            attempt,
            earlier_cost,
            decoder,
            partial: Some(Vec::new()),
            events,
            buffer: Vec::new(),
            log,
        };
        transcript.publish().map(|()| transcript)
    }

    /// Takes a last line that has no newline, and hands the decoder back.
    pub(super) fn end(mut self) -> Result<Box<dyn Decoder>, NodeFailure> {
        self.hear(b"\n")?;
        let has_prices = self
            .attempt
            .info
            .profile
            .is_some_and(|profile| profile.prices.is_some());
        if let Some(usd) = self.decoder.cost().filter(|_| !has_prices) {
            if let Some(usage) = &mut self.attempt.progress.record.usage {
                usage.cost_usd = self.earlier_cost.map(|earlier| earlier + usd);
            }
            self.events.push(Event::Cost { usd });
            self.publish()?;
        }
        self.log.flush()?;
        Ok(self.decoder)
    }

    fn split(&mut self, mut bytes: &[u8]) -> Result<(), NodeFailure> {
        while let Some(newline) = memchr::memchr(b'\n', bytes) {
            let end = &bytes[..newline];
            bytes = &bytes[newline + 1..];
            if self.partial.as_ref().is_some_and(Vec::is_empty) {
                self.decode(end)?;
                continue;
            }
            self.hold(end);
            match self.partial.replace(Vec::new()) {
                Some(line) => self.decode(&line)?,
                None => {
                    let text = format!(
                        "a line of more than {} MiB is only in stdout.log",
                        LONGEST_LINE >> 20
                    );
                    self.events.push(Event::Notice { text });
                }
            }
        }
        self.hold(bytes);
        Ok(())
    }

    fn hold(&mut self, bytes: &[u8]) {
        match &mut self.partial {
            Some(line) if line.len() + bytes.len() <= LONGEST_LINE => line.extend_from_slice(bytes),
            _ => self.partial = None,
        }
    }

    fn decode(&mut self, line: &[u8]) -> Result<(), NodeFailure> {
        match str::from_utf8(line) {
            Ok("") => Ok(()),
            // Several times quicker than the lossy call, which gives the same text.
            Ok(line) => self.decoder.line(line, &mut self.events),
            Err(_) => self
                .decoder
                .line(&String::from_utf8_lossy(line), &mut self.events),
        }
    }

    fn publish(&mut self) -> Result<(), NodeFailure> {
        let Attempt {
            services,
            progress,
            info,
            ..
        } = &mut *self.attempt;
        let (at_ms, mut has_spent) = (now_ms(), false);
        self.buffer.clear();
        for mut event in self.events.drain(..) {
            if let Event::Usage(usage) = &mut event {
                if let Some(prices) = info.profile.and_then(|profile| profile.prices) {
                    usage.cost_usd = Some(prices.cost(usage));
                }
                progress.record.usage =
                    Usage::sum(progress.record.usage.into_iter().chain([*usage]));
            }
            let spent = match event {
                Event::Usage(usage) => Some(usage),
                Event::Cost { usd } => Some(Usage {
                    cost_usd: Some(usd),
                    ..Usage::default()
                }),
                _ => None,
            };
            if let Some(spent) = spent {
                progress.budget.spend(spent);
                services.spend(Some(spent));
                has_spent = true;
            }
            let entry = TraceEntry { at_ms, event };
            // Escaping tool output is most of the work here, and serde_json takes twice as long.
            sonic_rs::to_writer(&mut self.buffer, &entry).expect("an event is valid JSON");
            self.buffer.push(b'\n');
            services.audience.tell(|| RunEventKind::Agent {
                node: info.node.clone(),
                event: entry.event,
            });
        }
        if has_spent {
            progress.report();
        }
        self.log.write(&self.buffer)?;
        progress.budget.check()
    }
}

impl Listener for Transcript<'_, '_> {
    fn hear(&mut self, bytes: &[u8]) -> Result<(), NodeFailure> {
        let decoded = self.split(bytes);
        self.publish().and(decoded)
    }

    fn is_done(&self) -> bool {
        self.decoder.is_done()
    }

    fn fragments(&self) -> &'static [&'static str] {
        self.decoder.fragments()
    }
}
