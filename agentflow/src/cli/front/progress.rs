//! Shows a run's progress on standard error, from a thread of its own so that a slow terminal or
//! pipe never holds up the run.

use std::{
    io,
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use console::Term;

use super::board::{Board, Update};
use crate::{cli::text::Text, lifecycle::RunEvent};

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
    let terminal = Term::buffered_stderr();
    let can_redraw = terminal.is_term() && !console::is_dumb();
    let mut live = can_redraw.then_some(Live {
        terminal,
        height: 0,
    });
    let mut board = Board::new(!can_redraw);
    let began = Instant::now();
    loop {
        let is_over = gather(updates, &mut board);
        let lines = board.take_lines();
        match &mut live {
            Some(live) => {
                let most = usize::from(live.terminal.size().0 / 2);
                let view = if is_over {
                    Text::new()
                } else {
                    board.view(most, began.elapsed().as_millis() as u64)
                };
                // A terminal that has gone is no reason to stop the run.
                _ = live.draw(&lines, &view);
            }
            None => lines.eprint(),
        }
        if is_over {
            return;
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

/// The lines at the foot of the terminal that each frame replaces.
///
/// The cursor rests on an empty line below them, where the echo of Ctrl-C can't shift them.
struct Live {
    terminal: Term,
    height: usize,
}

impl Live {
    fn draw(&mut self, lasting: &Text, view: &Text) -> io::Result<()> {
        let Self { terminal, height } = self;
        let in_colour = console::colors_enabled_stderr();
        let width = usize::from(terminal.size().1).saturating_sub(1);
        terminal.move_cursor_up(std::mem::take(height))?;
        terminal.clear_to_end_of_screen()?;
        for line in lasting.render(in_colour).lines() {
            terminal.write_line(line)?;
        }
        for line in view.render(in_colour).lines() {
            terminal.write_line(&console::truncate_str(line, width, "…"))?;
            *height += 1;
        }
        terminal.flush()
    }
}
