//! Shows a run's progress on standard error, from a thread of its own so that a slow terminal or
//! pipe never holds up the run.

use std::{
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::board::{Board, Update};
use crate::lifecycle::RunEvent;

const FRAME: Duration = Duration::from_millis(100);

/// Dropping it prints what is left and clears the live view.
pub(super) struct Progress {
    /// `None` ends the display.
    updates: Sender<Option<Update>>,
    display: Option<JoinHandle<()>>,
}

impl Progress {
    pub(super) fn start() -> Self {
        let (updates, received) = mpsc::channel();
        let display = Some(thread::spawn(move || display(&received)));
        Self { updates, display }
    }

    pub(super) fn observer(&self) -> impl Fn(&RunEvent) + Send + Sync + use<> {
        let updates = self.updates.clone();
        move |event| {
            if let Some(update) = Update::of(&event.kind) {
                _ = updates.send(Some(update));
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        _ = self.updates.send(None);
        _ = self.display.take().map(JoinHandle::join);
    }
}

fn display(updates: &Receiver<Option<Update>>) {
    let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
    // It is hidden where standard error is not a terminal that can redraw.
    let live = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style);
    let mut board = Board::new(live.is_hidden());
    let began = Instant::now();
    loop {
        let is_over = gather(updates, &mut board);
        let lines = board.take_lines();
        if is_over {
            live.finish_and_clear();
            return lines.eprint();
        }
        if !live.is_hidden() {
            live.set_message(fitted(&board, began.elapsed()));
        }
        if !lines.is_empty() {
            live.suspend(|| lines.eprint());
        }
    }
}

/// Applies one frame's updates, and tells whether they were the last.
fn gather(updates: &Receiver<Option<Update>>, board: &mut Board) -> bool {
    let end = Instant::now() + FRAME;
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        match updates.recv_timeout(left) {
            Ok(Some(update)) => board.apply(update),
            Ok(None) | Err(RecvTimeoutError::Disconnected) => return true,
            Err(RecvTimeoutError::Timeout) => break,
        }
    }
    false
}

/// The live view, cut to the terminal's size.
fn fitted(board: &Board, elapsed: Duration) -> String {
    let (rows, columns) = Term::stderr().size();
    let view = board.view(usize::from(rows / 2), elapsed.as_millis() as u64);
    let view = view.render(console::colors_enabled_stderr());
    let width = usize::from(columns).saturating_sub(1);
    Vec::from_iter(
        view.lines()
            .map(|line| console::truncate_str(line, width, "…")),
    )
    .join("\n")
}
