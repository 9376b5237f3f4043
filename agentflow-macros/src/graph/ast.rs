//! A graph whose names are resolved. It keeps the user's tokens, so errors land on them.

use std::rc::Rc;

use proc_macro2::{Span, TokenStream};
use syn::{Attribute, Expr, Ident, Pat, Type};

use super::scope::{Source, Uses};

pub struct Graph {
    pub name: Expr,
    pub settings: Settings,
    /// The parameters of `|path: String| { … }`.
    pub parameters: Option<(Rc<Source>, Vec<Type>)>,
    pub body: Body,
}

/// The options of a graph or a node.
#[derive(Default)]
pub struct Settings {
    pub profile: Option<Expr>,
    pub target: Option<Expr>,
    /// The others, as a builder's method and its arguments.
    pub calls: Vec<(Ident, Arguments)>,
}

pub enum Arguments {
    Rust(TokenStream),
    /// The handles of other nodes.
    Nodes(Vec<Ident>),
}

pub struct Body {
    pub nodes: Vec<Node>,
    pub result: Outcome,
    pub span: Span,
}

/// What a body yields.
pub enum Outcome {
    /// The value behind this handle, as it is.
    Handle(Ident),
    Computed(Code),
}

pub struct Node {
    /// `None` for the only node of a body that has no `let`.
    pub name: Option<Ident>,
    pub handle: Ident,
    /// The type that the `let` states.
    pub output: Option<Type>,
    /// Lint attributes and the like.
    pub attributes: Vec<Attribute>,
    pub settings: Settings,
    pub work: Work,
}

pub enum Work {
    /// An actor, a command or a graph. Only its type tells which.
    Leaf {
        code: Code,
        /// Whether it is evaluated while the graph is built, and not when its turn comes.
        is_known: bool,
    },
    /// `graph.call(argument)`
    Call {
        graph: Expr,
        argument: Code,
    },
    /// `async { … }`
    Task(Code),
    For {
        pattern: Pat,
        item: Rc<Source>,
        items: Code,
        body: Body,
    },
    Unrolled {
        pattern: Pat,
        items: Expr,
        body: Body,
    },
    If(If),
    Loop(Loop),
}

pub struct If {
    pub condition: Code,
    pub then: Body,
    pub otherwise: Option<Body>,
    /// Whether this `if`, or the last one of its `else if` chain, has no `else`.
    pub is_optional: bool,
}

pub struct Loop {
    pub max_rounds: Expr,
    pub carried: Rc<Source>,
    /// The `let`s that give the carried values for the first round.
    pub first: Code,
    pub round: Vec<Stage>,
}

/// One part of a loop's round.
pub enum Stage {
    Node(Box<Node>),
    /// Statements that may end the loop or change what it carries.
    Step(Code),
}

/// Rust that becomes the body of a closure.
pub struct Code {
    /// An expression, or statements.
    pub tokens: TokenStream,
    pub uses: Uses,
    pub span: Span,
}
