//! What each name in a `graph!` stands for.

use std::{collections::HashMap, rc::Rc};

use proc_macro2::Span;
use quote::format_ident;
use syn::Ident;

use super::names::{FreeNames, is_capitalized, key};
use crate::{
    errors::{Errors, error, nearest},
    template,
};

/// A value that exists only while the graph runs, and the names by which code refers to it.
pub struct Source {
    /// The expansion's variable that holds its handle.
    pub handle: Ident,
    /// One name stands for the value, and several for the parts of a tuple.
    pub names: Vec<Ident>,
    pub kind: SourceKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SourceKind {
    /// A node's output, which is shared.
    Node,
    /// An item, a parameter or a loop's carried values, which each user owns.
    Owned,
}

/// What a name stands for.
#[derive(Clone)]
pub enum Meaning {
    Value(Rc<Source>),
    /// A binding of an unrolled `for`, which is a real variable while the graph is built.
    Unrolled,
    /// A node that a later `let` defines.
    Later,
    /// A `let mut`, outside the loop that carries it.
    Carried,
}

/// A source that a piece of code uses.
pub struct Input {
    pub source: Rc<Source>,
    /// Which of the source's names it mentions.
    pub mentioned: Vec<bool>,
    pub is_mutable: bool,
}

/// A variable from outside the graph that a piece of code uses.
pub struct Capture {
    pub name: Ident,
    /// Whether it is bound by an unrolled `for`, and so is made owned like any item.
    pub is_item: bool,
    /// A name of the graph that this may be a misspelling of, if there is no such variable.
    pub similar: Option<Ident>,
}

/// Everything that a piece of code takes from around it.
#[derive(Default)]
pub struct Uses {
    pub inputs: Vec<Input>,
    pub captures: Vec<Capture>,
    /// Names that are bound for it, but that it may turn out not to use.
    pub guessed: Vec<Ident>,
    /// Whether it may use an outer variable that is not among the captures.
    pub may_hide: bool,
}

/// The names of the bodies that enclose the statement being read.
#[derive(Default)]
pub struct Scope {
    bodies: Vec<HashMap<String, Meaning>>,
    sources: usize,
}

impl Scope {
    pub fn enter(&mut self) {
        self.bodies.push(HashMap::new());
    }

    pub fn leave(&mut self) {
        self.bodies.pop();
    }

    /// A new source, whose names are not in scope yet.
    pub fn source(&mut self, names: Vec<Ident>, kind: SourceKind) -> Rc<Source> {
        self.sources += 1;
        let handle = format_ident!("__handle{}", self.sources, span = Span::mixed_site());
        Rc::new(Source {
            handle,
            names,
            kind,
        })
    }

    /// Brings the names of `source` into the innermost body.
    pub fn bind(&mut self, source: &Rc<Source>) {
        for name in &source.names {
            self.set(name, Meaning::Value(source.clone()));
        }
    }

    /// Gives `name` a meaning in the innermost body.
    pub fn set(&mut self, name: &Ident, meaning: Meaning) {
        if let Some(body) = self.bodies.last_mut() {
            body.insert(key(name), meaning);
        }
    }

    /// Takes `name` out of the innermost body, so that it means what it does around that body.
    pub fn unset(&mut self, name: &Ident) {
        if let Some(body) = self.bodies.last_mut() {
            body.remove(&key(name));
        }
    }

    /// What `name` stands for. As in Rust, a later `let` does not hide an outer name yet.
    pub fn get(&self, name: &Ident) -> Option<&Meaning> {
        let key = key(name);
        let meanings = || self.bodies.iter().rev().filter_map(|body| body.get(&key));
        meanings()
            .find(|meaning| !matches!(meaning, Meaning::Later))
            .or_else(|| meanings().next())
    }

    /// Sorts the free names of some code into edges and captures.
    pub fn resolve(&self, names: &FreeNames, errors: &mut Errors) -> Uses {
        let mut uses = Uses {
            may_hide: names.may_hide,
            ..Uses::default()
        };
        let (certain, guessed): (Vec<_>, Vec<_>) = names
            .mentions
            .iter()
            .partition(|mention| mention.is_certain);
        let mut seen = std::collections::HashSet::new();
        for mention in certain.into_iter().chain(guessed) {
            let name = &mention.name;
            if !seen.insert(key(name)) {
                continue;
            }
            match (self.get(name), mention.is_certain) {
                (Some(Meaning::Value(source)), _) => uses.add_input(source, name),
                (Some(Meaning::Unrolled), _) => uses.captures.push(Capture { name: name.clone(), is_item: true, similar: None }),
                // A word that may not be a variable cannot be cloned. If it is one, it is moved.
                (_, false) => continue,
                (Some(Meaning::Later), true) => errors.push(used_too_early(name)),
                (Some(Meaning::Carried), true) => errors.add(
                    name,
                    format!("`{name}` exists only inside the loop that carries it"),
                    format!("to use it afterwards, make it part of the loop's result, as in `break {name};`"),
                ),
                (None, true) if name == "self" => errors.add(
                    name,
                    "a node cannot use `self`, because the graph may outlive it",
                    "copy what the node needs into a variable before `graph!`, and use that",
                ),
                (None, true) if is_capitalized(name) => {}
                (None, true) => uses.captures.push(Capture { name: name.clone(), is_item: false, similar: self.similar(name) }),
            }
            if !mention.is_certain {
                uses.guessed.push(name.clone());
            }
        }
        uses
    }

    fn similar(&self, name: &Ident) -> Option<Ident> {
        let text = key(name);
        let known = self.bodies.iter().flatten().filter(|(other, meaning)| {
            matches!(meaning, Meaning::Value(_)) && other.chars().next() == text.chars().next()
        });
        let mut known: Vec<_> = known.map(|(other, _)| other.as_str()).collect();
        known.sort_unstable();
        template::identifier(nearest(&text, &known)?, name.span())
    }

    /// The nodes that the innermost bodies have defined so far.
    pub fn node_names(&self) -> Vec<&str> {
        let is_node = |meaning: &Meaning| matches!(meaning, Meaning::Value(source) if source.kind == SourceKind::Node);
        let all = self.bodies.iter().flatten();
        let mut names: Vec<_> = all
            .filter(|(_, meaning)| is_node(meaning))
            .map(|(name, _)| name.as_str())
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// The error for a use of a node above its `let`.
pub fn used_too_early(name: &Ident) -> syn::Error {
    error(
        name,
        format!("the node `{name}` is used before it is defined"),
        format!(
            "move `let {name}` above this use; if you meant a variable from outside the graph, rename one of the two"
        ),
    )
}

impl Uses {
    /// Gives the code all of a loop's carried values, to change and pass on.
    pub fn carry(&mut self, source: &Rc<Source>) {
        self.inputs
            .retain(|input| !Rc::ptr_eq(&input.source, source));
        let mentioned = vec![true; source.names.len()];
        self.inputs.push(Input {
            source: source.clone(),
            mentioned,
            is_mutable: true,
        });
    }

    fn add_input(&mut self, source: &Rc<Source>, name: &Ident) {
        let known = self
            .inputs
            .iter()
            .position(|input| Rc::ptr_eq(&input.source, source));
        let index = known.unwrap_or_else(|| {
            let mentioned = vec![false; source.names.len()];
            self.inputs.push(Input {
                source: source.clone(),
                mentioned,
                is_mutable: false,
            });
            self.inputs.len() - 1
        });
        for (part, mentioned) in source.names.iter().zip(&mut self.inputs[index].mentioned) {
            *mentioned |= key(part) == key(name);
        }
    }
}
