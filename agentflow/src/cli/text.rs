//! The only way to the terminal.
//!
//! Agents write much of what is shown, so everything is escaped on its way into a [`Text`], and
//! nothing but a `Text` or JSON is printed there.

use std::{
    fmt::{Display, Write as _},
    io::{self, IsTerminal, Write},
};

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    Bold,
    Dim,
    Good,
    Bad,
    Warning,
    Busy,
}

/// Styled lines that hold no control characters of their own.
#[derive(Debug, Clone, Default)]
pub(super) struct Text(Vec<(Style, String)>);

/// Whether a terminal would act on this character, or reorder the line because of it.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl Text {
    pub(super) fn new() -> Self {
        Self::default()
    }

    pub(super) fn of(style: Style, text: impl Display) -> Self {
        let mut one = Self::new();
        one.put(style, text);
        one
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds to the current line. A newline in `text` is shown as `\n`.
    pub(super) fn put(&mut self, style: Style, text: impl Display) -> &mut Self {
        let mut safe = String::new();
        for c in text.to_string().chars() {
            match c {
                '\t' => safe.push_str("    "),
                c if is_active(c) => safe.extend(c.escape_default()),
                c => safe.push(c),
            }
        }
        self.0.push((style, safe));
        self
    }

    /// Ends the current line.
    pub(super) fn end(&mut self) -> &mut Self {
        self.0.push((Style::Plain, "\n".into()));
        self
    }

    pub(super) fn line(&mut self, style: Style, text: impl Display) -> &mut Self {
        self.put(style, text).end()
    }

    /// Adds each line of `text`, indented.
    pub(super) fn block(&mut self, indent: usize, style: Style, text: &str) -> &mut Self {
        for line in text.lines() {
            let indent = if line.is_empty() { 0 } else { indent };
            self.line(style, format_args!("{:indent$}{line}", ""));
        }
        self
    }

    /// Adds `label` and then `value`, whose further lines are aligned with its first.
    pub(super) fn field(&mut self, label: &str, value: impl Display) -> &mut Self {
        let value = value.to_string();
        let (first, rest) = value.split_once('\n').unwrap_or((&value, ""));
        self.put(Style::Dim, format_args!("  {label:<11} "));
        self.line(Style::Plain, first).block(14, Style::Plain, rest)
    }

    pub(super) fn append(&mut self, other: Self) -> &mut Self {
        self.0.extend(other.0);
        self
    }

    /// Adds rows of one-line cells, in aligned columns.
    pub(super) fn table<const N: usize>(&mut self, rows: Vec<[Self; N]>) -> &mut Self {
        let widest = |column: usize| rows.iter().map(|row| row[column].width()).max();
        let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0));
        for row in rows {
            let mut gap = 0;
            for (cell, width) in row.into_iter().zip(widths).filter(|(_, width)| *width > 0) {
                let used = cell.width();
                if used > 0 {
                    self.put(Style::Plain, " ".repeat(std::mem::take(&mut gap)))
                        .append(cell);
                }
                gap += width - used + 2;
            }
            self.end();
        }
        self
    }

    fn width(&self) -> usize {
        self.0
            .iter()
            .map(|(_, span)| console::measure_text_width(span))
            .sum()
    }

    pub(super) fn render(&self, in_colour: bool) -> String {
        let mut rendered = String::new();
        for (style, span) in &self.0 {
            let base = console::Style::new().force_styling(in_colour);
            let style = match style {
                Style::Plain => base,
                Style::Bold => base.bold(),
                Style::Dim => base.dim(),
                Style::Good => base.green(),
                Style::Bad => base.red(),
                Style::Warning => base.yellow(),
                Style::Busy => base.cyan(),
            };
            _ = write!(rendered, "{}", style.apply_to(span));
        }
        rendered
    }

    pub(super) fn print(&self) -> io::Result<()> {
        io::stdout().write_all(self.render(console::colors_enabled()).as_bytes())
    }

    /// Prints to standard error, where a failure has nowhere to be reported.
    pub(super) fn eprint(&self) {
        _ = io::stderr().write_all(self.render(console::colors_enabled_stderr()).as_bytes());
    }
}

/// A value as one line of JSON. The serializer leaves DEL, C1 and direction marks as they are.
pub(super) fn json(value: &impl Serialize) -> io::Result<String> {
    let mut safe = String::new();
    for c in serde_json::to_string(value)?.chars() {
        if is_active(c) && c > '~' {
            _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    Ok(safe + "\n")
}

/// Prints what a file or another program needs byte for byte. A terminal gets it as `shown`.
pub(super) fn print_data(data: &str, shown: impl FnOnce(&str) -> Text) -> io::Result<()> {
    if io::stdout().is_terminal() {
        shown(data).print()
    } else {
        io::stdout().write_all(data.as_bytes())
    }
}

pub(super) fn print_json(value: &impl Serialize) -> io::Result<()> {
    io::stdout().write_all(json(value)?.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}\u{7f}é";

    #[test]
    fn control_characters_are_shown_and_not_obeyed() {
        let mut text = Text::new();
        text.line(Style::Plain, "one\ntwo")
            .block(1, Style::Bad, HOSTILE);
        let shown = "one\\ntwo\n a\\u{1b}]0;title\\u{7}\\u{9b}2J\\r\\u{202e}\\u{7f}é\n";
        assert_eq!(text.render(false), shown);
    }

    #[test]
    fn json_is_inert_and_exact() {
        let json = json(&HOSTILE).unwrap();
        assert!(!json.trim_end().contains(is_active));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), HOSTILE);
    }

    #[test]
    fn columns_align_by_width_and_empty_ones_vanish() {
        let rows = [["日本", "", "x"], ["a", "", "y"], ["b", "", ""]];
        let rows = rows.map(|row| row.map(|cell| Text::of(Style::Plain, cell)));
        assert_eq!(
            Text::new().table(rows.into()).render(false),
            "日本  x\na     y\nb\n"
        );
    }
}
