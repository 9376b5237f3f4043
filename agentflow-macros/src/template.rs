//! Finds the arguments that a format string refers to.

/// A `{…}` in a format string, or a brace that is not part of one.
#[derive(Debug, PartialEq, Eq)]
pub struct Placeholder<'a> {
    /// Its text, braces included.
    pub text: &'a str,
    /// The line that it starts on, from 1.
    pub line: usize,
}

impl<'a> Placeholder<'a> {
    /// The argument that is formatted, followed by those that give a width or a precision.
    /// `None` if the braces don't pair up.
    pub fn arguments(&self) -> Option<Vec<&'a str>> {
        let inside = self.text.strip_prefix('{')?.strip_suffix('}')?;
        let (argument, style) = inside.split_once(':').unwrap_or((inside, ""));
        let counts = style.match_indices('$').filter_map(|(end, _)| {
            let word = style[..end]
                .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
                .next()?;
            // In `{x:0width$}` the zero is a flag.
            Some(word.trim_start_matches('0')).filter(|name| !name.is_empty())
        });
        Some([argument.trim_end()].into_iter().chain(counts).collect())
    }
}

/// The placeholders of `template`, in order.
pub fn placeholders(template: &str) -> Vec<Placeholder<'_>> {
    let mut found = Vec::new();
    let mut rest = template;
    let mut line = 1;
    while let Some(start) = rest.find(['{', '}']) {
        line += rest[..start].matches('\n').count();
        rest = &rest[start..];
        if let Some(after) = rest.strip_prefix("{{").or_else(|| rest.strip_prefix("}}")) {
            rest = after;
            continue;
        }
        let length = match rest.find(['}', '\n']) {
            Some(end) if rest[end..].starts_with('}') => end + 1,
            _ => 1,
        };
        found.push(Placeholder {
            text: &rest[..length],
            line,
        });
        rest = &rest[length..];
    }
    found
}

/// The identifier that `name` spells in a format string, where keywords need no `r#`.
pub fn identifier(name: &str, span: proc_macro2::Span) -> Option<syn::Ident> {
    // rustc reports what it cannot lex even when the error is handled, so it only sees words.
    let is_word = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name
            .chars()
            .all(|c| c.is_alphabetic() || c.is_ascii_digit() || c == '_');
    if !is_word || matches!(name, "_" | "self" | "Self" | "super" | "crate") {
        return None;
    }
    let mut ident = syn::parse_str::<syn::Ident>(name)
        .or_else(|_| syn::parse_str(&format!("r#{name}")))
        .ok()?;
    ident.set_span(span);
    Some(ident)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(template: &str) -> Vec<Option<Vec<&str>>> {
        placeholders(template)
            .iter()
            .map(Placeholder::arguments)
            .collect()
    }

    #[test]
    fn finds_names_widths_and_precisions() {
        assert_eq!(
            arguments("{a} {{b}} {c:>0width$.digits$} {} {{{é:?}}}"),
            [vec!["a"], vec!["c", "width", "digits"], vec![""], vec!["é"]].map(Some)
        );
    }

    #[test]
    fn lone_braces_have_a_line_and_no_arguments() {
        let found = placeholders("one\n{\nthree }");
        let found: Vec<_> = found
            .iter()
            .map(|p| (p.text, p.line, p.arguments()))
            .collect();
        assert_eq!(found, [("{", 2, None), ("}", 3, None)]);
    }
}
