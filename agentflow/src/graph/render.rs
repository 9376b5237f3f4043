//! Draws a graph's description as Mermaid or DOT.

use std::{collections::HashMap, fmt::Write};

use super::{Graph, GraphSpec, NodeSpec, UNNAMED, WorkSpec};
use crate::NodeId;

impl<T, In> Graph<T, In> {
    /// The graph as a Mermaid flowchart, bodies included. Nothing runs.
    pub fn to_mermaid(&self) -> String {
        self.spec().to_mermaid()
    }

    /// The graph in Graphviz's DOT language, bodies included. Nothing runs.
    pub fn to_dot(&self) -> String {
        self.spec().to_dot()
    }
}

impl GraphSpec {
    /// See [`Graph::to_mermaid`].
    pub fn to_mermaid(&self) -> String {
        self.draw("flowchart TD".into(), &Mermaid)
    }

    /// See [`Graph::to_dot`].
    pub fn to_dot(&self) -> String {
        let name = dot_label(std::slice::from_ref(&self.name));
        self.draw(
            format!("digraph {name} {{\n  compound=true\n  node [shape=box, style=rounded]"),
            &Dot,
        ) + "}\n"
    }

    fn draw(&self, header: String, syntax: &dyn Syntax) -> String {
        // Users' names appear only in labels, so that none is taken for a keyword.
        let mark = |(number, node): (usize, &NodeSpec)| {
            Mark {
                number,
                is_group: has_body(node),
            }
            .keyed(node)
        };
        let marks = self.all_nodes().enumerate().map(mark).collect();
        let mut drawing = Drawing {
            spec: self,
            syntax,
            marks,
            text: header + "\n",
        };
        self.nodes.iter().for_each(|node| drawing.node(node, 1));
        for node in self.all_nodes() {
            // A node also needs whatever its bodies read, which is drawn to the readers instead.
            let drawn_inside =
                |need: &&NodeId| node.inner().any(|inner| inner.needs.contains(need));
            for need in node.needs.iter().filter(|need| !drawn_inside(need)) {
                if let Some(&from) = drawing.marks.get(need) {
                    drawing.line(1, &syntax.edge(from, drawing.marks[&node.id]));
                }
            }
        }
        drawing.text
    }
}

fn has_body(node: &NodeSpec) -> bool {
    !node.work.bodies().is_empty()
}

#[derive(Clone, Copy)]
struct Mark {
    number: usize,
    is_group: bool,
}

impl Mark {
    fn keyed(self, node: &NodeSpec) -> (NodeId, Self) {
        (node.id.clone(), self)
    }
}

struct Drawing<'a> {
    spec: &'a GraphSpec,
    syntax: &'a dyn Syntax,
    marks: HashMap<NodeId, Mark>,
    text: String,
}

impl Drawing<'_> {
    fn line(&mut self, depth: usize, line: &str) {
        writeln!(self.text, "{:1$}{line}", "", 2 * depth).expect("a string takes any text");
    }

    fn node(&mut self, node: &NodeSpec, depth: usize) {
        let Mark { number, is_group } = self.marks[&node.id];
        let label = self.label(node);
        if !is_group {
            return self.line(depth, &self.syntax.leaf(number, &label));
        }
        self.line(depth, &self.syntax.open(number, &[label.join(": ")]));
        node.inner().for_each(|inner| self.node(inner, depth + 1));
        self.line(depth, self.syntax.close());
    }

    fn label(&self, node: &NodeSpec) -> [String; 2] {
        let id = node.id.as_str();
        let name = id
            .strip_suffix(UNNAMED)
            .and_then(|id| id.strip_suffix('/'))
            .unwrap_or(id);
        let detail = match &node.work {
            WorkSpec::Actor { actor, profile, .. } => match self.spec.profiles.get(profile) {
                Some(profile) => format!("{} on {}", actor.id, profile.spec().agent),
                None => actor.id.clone(),
            },
            WorkSpec::Command {
                command: Some(command),
                ..
            } => format!("$ {}", command.program),
            WorkSpec::Loop { max_rounds, .. } => format!("loop, at most {max_rounds} rounds"),
            other => other.kind().to_string(),
        };
        [
            name.to_owned(),
            if node.fallible {
                detail + ", fallible"
            } else {
                detail
            },
        ]
    }
}

trait Syntax {
    fn leaf(&self, number: usize, label: &[String]) -> String;
    fn open(&self, number: usize, label: &[String]) -> String;
    fn close(&self) -> &'static str;
    fn edge(&self, from: Mark, to: Mark) -> String;
}

struct Mermaid;

fn mermaid_label(lines: &[String]) -> String {
    let escape = |c: char| match c {
        _ if c.is_alphanumeric() || " _-./,:?".contains(c) => c.to_string(),
        _ => format!("#{};", u32::from(c)),
    };
    let lines = Vec::from_iter(
        lines
            .iter()
            .map(|line| String::from_iter(line.chars().map(escape))),
    );
    format!("[\"{}\"]", lines.join("<br>"))
}

impl Syntax for Mermaid {
    fn leaf(&self, number: usize, label: &[String]) -> String {
        format!("n{number}{}", mermaid_label(label))
    }

    fn open(&self, number: usize, label: &[String]) -> String {
        format!("subgraph {}", self.leaf(number, label))
    }

    fn close(&self) -> &'static str {
        "end"
    }

    fn edge(&self, from: Mark, to: Mark) -> String {
        format!("n{} --> n{}", from.number, to.number)
    }
}

struct Dot;

fn dot_label(lines: &[String]) -> String {
    let escape = |line: &String| {
        line.replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
            .replace(char::is_control, " ")
    };
    format!(
        "\"{}\"",
        Vec::from_iter(lines.iter().map(escape)).join(r"\n")
    )
}

impl Syntax for Dot {
    fn leaf(&self, number: usize, label: &[String]) -> String {
        format!("n{number} [label={}]", dot_label(label))
    }

    /// An edge can't end at a cluster, so each holds an invisible node for edges to aim at.
    fn open(&self, number: usize, label: &[String]) -> String {
        format!(
            "subgraph cluster_{number} {{ label={}; n{number} [shape=point, style=invis]",
            dot_label(label)
        )
    }

    fn close(&self) -> &'static str {
        "}"
    }

    fn edge(&self, from: Mark, to: Mark) -> String {
        let clip = |end: &str, mark: Mark| {
            if mark.is_group {
                format!(" [{end}=cluster_{}]", mark.number)
            } else {
                String::new()
            }
        };
        format!(
            "n{} -> n{}{}{}",
            from.number,
            to.number,
            clip("ltail", from),
            clip("lhead", to)
        )
    }
}
