//! Reads a graph's bodies and nodes.

use std::collections::HashSet;

use proc_macro2::Span;
use syn::{Attribute, Block, Expr, ExprForLoop, ExprIf, ExprMethodCall, Ident, Stmt, Type, token};

use super::{
    ast::{Body, Graph, If, Node, Outcome, Work},
    code::misplaced_exit,
    exits,
    header::Header,
    names::{as_name, bindings, is_capitalized, key},
    options::is_node_attribute,
    repeat::Carried,
    scope::{Meaning, Scope, SourceKind},
    statement::{
        Let, Statement, is_control, lacks_else, let_in_condition, must_be_node, no_while, sort,
        unit, unnamed,
    },
};
use crate::{errors::Errors, runtime::Runtime};

/// Turns syntax into a [`Graph`]. Where it reports an error, it goes on with a placeholder.
pub struct Reader<'a> {
    pub scope: Scope,
    /// Whether the body that is being read may never run.
    pub is_conditional: bool,
    pub errors: &'a mut Errors,
    pub runtime: &'a Runtime,
}

/// What is known of one body while its statements are read.
#[derive(Default)]
pub struct Locals {
    /// The names that a `let` can no longer take.
    pub taken: HashSet<String>,
    /// The `let mut`s that wait for their loop.
    pub carried: Vec<Carried>,
}

pub fn graph(header: Header, runtime: &Runtime, errors: &mut Errors) -> Graph {
    let Header {
        name,
        settings,
        parameters,
        body,
    } = header;
    let mut reader = Reader {
        scope: Scope::default(),
        is_conditional: false,
        errors,
        runtime,
    };
    let settings = reader.graph_settings(settings);
    reader.scope.enter();
    let parameters = (!parameters.is_empty()).then(|| {
        let (names, types) = parameters.into_iter().unzip();
        let source = reader.scope.source(names, SourceKind::Owned);
        reader.scope.bind(&source);
        (source, types)
    });
    let mut body = reader.body(body);
    // Elsewhere the only node of a body has the id of the node around it. Here there is none.
    for node in &mut body.nodes {
        node.name
            .get_or_insert_with(|| Ident::new("main", body.span));
    }
    Graph {
        name,
        settings,
        parameters,
        body,
    }
}

impl Reader<'_> {
    /// Sorts the statements of `block`, and enters a scope that knows which nodes are to come.
    pub(super) fn enter(&mut self, block: Block) -> Vec<Statement> {
        let is_empty = |statement: &Stmt| matches!(statement, Stmt::Expr(Expr::Verbatim(tokens), _) if tokens.is_empty());
        let statements = block
            .stmts
            .into_iter()
            .filter(|statement| !is_empty(statement));
        let mut statements: Vec<_> = statements
            .filter_map(|statement| self.errors.check(sort(statement)))
            .collect();
        self.scope.enter();
        let mut loop_follows = false;
        for statement in statements.iter_mut().rev() {
            let Statement::Let(binding) = statement else {
                continue;
            };
            if let Some(keyword) = binding.mutability
                && (!loop_follows
                    || is_control(&binding.value) && !matches!(binding.value, Expr::If(_)))
            {
                let help = "remove `mut`, or put this before the `loop` that changes it";
                self.errors.add(
                    keyword,
                    "`let mut` is only for a plain value that the next `loop` carries",
                    help,
                );
                binding.mutability = None;
            }
            if binding.mutability.is_none() {
                loop_follows |= matches!(binding.value, Expr::Loop(_));
                self.scope.set(&binding.name, Meaning::Later);
            }
        }
        self.refuse_stale_first_values(&statements);
        for error in statements.iter().filter_map(Statement::misplaced_cfg) {
            self.errors.push(error);
        }
        statements
    }

    fn body(&mut self, block: Block) -> Body {
        let span = block.brace_token.span.join();
        let statements = self.enter(block);
        let count = statements.len();
        let mut locals = Locals::default();
        let mut nodes = Vec::new();
        let mut result = None;
        for (index, statement) in statements.into_iter().enumerate() {
            match statement {
                Statement::Let(binding) => nodes.extend(self.binding(*binding, &mut locals)),
                Statement::Expr {
                    attributes,
                    mut expr,
                    semicolon,
                } => {
                    if self.refuse_loop_exits(&mut expr) {
                        continue;
                    }
                    if count == 1 && self.whole_value(&expr).is_none() {
                        let node = self.node(None, attributes, expr, &mut locals);
                        result = semicolon
                            .is_none()
                            .then(|| Outcome::Handle(node.handle.clone()));
                        nodes.push(node);
                    } else if index + 1 == count
                        && semicolon.is_none()
                        && !must_be_node(&attributes, &expr)
                    {
                        result = Some(self.outcome(expr));
                    } else {
                        self.errors.push(unnamed(&expr));
                    }
                }
            }
        }
        let result = result.unwrap_or_else(|| self.outcome(unit(span)));
        self.scope.leave();
        Body {
            nodes,
            result,
            span,
        }
    }

    /// Reports each `break` and `continue` of a statement that is in no `loop`'s own body.
    fn refuse_loop_exits(&mut self, expr: &mut Expr) -> bool {
        let mut found = false;
        exits::in_expr(expr, |exit| {
            if let Expr::Break(_) | Expr::Continue(_) = exit {
                self.errors.push(misplaced_exit(exit));
                found = true;
            }
        });
        found
    }

    /// The handle of the value that `expr` merely names.
    fn whole_value(&self, expr: &Expr) -> Option<Ident> {
        match self.scope.get(as_name(expr)?)? {
            Meaning::Value(source) if source.names.len() == 1 => Some(source.handle.clone()),
            _ => None,
        }
    }

    fn outcome(&mut self, expr: Expr) -> Outcome {
        match self.whole_value(&expr) {
            Some(handle) => Outcome::Handle(handle),
            None => Outcome::Computed(self.result(expr)),
        }
    }

    /// Reads a `let`. It is a node unless it declares a carried value.
    pub(super) fn binding(&mut self, binding: Let, locals: &mut Locals) -> Option<Node> {
        let name = binding.name.clone();
        if !locals.taken.insert(key(&name)) {
            let help = "a name is a node's id, so it cannot be shadowed; rename one of the two";
            self.errors.add(
                &name,
                format!("`{name}` is already defined in this body"),
                help,
            );
        } else if is_capitalized(&name) {
            let help = format!("write `{}`", key(&name).to_lowercase());
            self.errors
                .add(&name, "a node's name starts with a lower-case letter", help);
        }
        if binding.mutability.is_some() {
            self.carry(binding, locals);
            return None;
        }
        // Inside its own value, the name still means what it does around this body.
        self.scope.unset(&name);
        Some(self.node(
            Some((name, binding.stated)),
            binding.attributes,
            binding.value,
            locals,
        ))
    }

    fn node(
        &mut self,
        binding: Option<(Ident, Option<Type>)>,
        mut attributes: Vec<Attribute>,
        value: Expr,
        locals: &mut Locals,
    ) -> Node {
        let (name, output) = binding.map_or((None, None), |(name, output)| (Some(name), output));
        let is_call = matches!(&value, Expr::MethodCall(call) if call.method == "call");
        let mut options = self.node_options(&attributes, &value, is_call);
        attributes
            .retain(|attribute| !is_node_attribute(attribute) && !attribute.path().is_ident("doc"));
        let (unroll, max_rounds) = (options.take("unroll"), options.take("max_rounds"));
        let settings = self.node_settings(&options);
        let was_conditional = self.is_conditional;
        self.is_conditional |= is_control(&value) && unroll.is_none();
        let work = match value {
            Expr::Async(task) => Work::Task(self.task(task, output.is_some())),
            Expr::ForLoop(each) if unroll.is_some() => self.unrolled(each),
            Expr::ForLoop(each) => self.fan_out(each),
            Expr::If(branch) => Work::If(self.branch(branch)),
            Expr::Loop(repeat) => {
                if max_rounds.is_none() && !options.has_errors {
                    let help = "put `#[node(max_rounds = 5)]` above it; the node fails if no round has ended the loop by then";
                    self.errors
                        .add(repeat.loop_token, "this `loop` has no bound", help);
                }
                Work::Loop(self.repeat(repeat, max_rounds, locals))
            }
            Expr::While(repeat) => {
                self.errors.push(no_while(&repeat));
                self.leaf(unit(Span::call_site()))
            }
            Expr::MethodCall(call) if is_call => self.call(call),
            other => self.leaf(other),
        };
        self.is_conditional = was_conditional;
        let source = self
            .scope
            .source(name.iter().cloned().collect(), SourceKind::Node);
        self.scope.bind(&source);
        Node {
            name,
            handle: source.handle.clone(),
            output,
            attributes,
            settings,
            work,
        }
    }

    fn call(&mut self, call: ExprMethodCall) -> Work {
        let help = "build the graph first, and pass it values as the arguments of `call`";
        let known = self.check_known_early(&call.receiver, "the graph that is called", help);
        self.errors.check(known);
        let argument = if call.args.len() == 1 {
            call.args[0].clone()
        } else {
            Expr::Tuple(syn::ExprTuple {
                attrs: Vec::new(),
                paren_token: call.paren_token,
                elems: call.args,
            })
        };
        Work::Call {
            graph: *call.receiver,
            argument: self.expression(argument),
        }
    }

    fn fan_out(&mut self, each: ExprForLoop) -> Work {
        let items = self.expression(*each.expr);
        let item = self.scope.source(bindings(&each.pat), SourceKind::Owned);
        self.scope.enter();
        self.scope.bind(&item);
        let body = self.body(each.body);
        self.scope.leave();
        Work::For {
            pattern: *each.pat,
            item,
            items,
            body,
        }
    }

    fn unrolled(&mut self, each: ExprForLoop) -> Work {
        let help = "remove `unroll`, so that the items are found while the graph runs";
        let known = self.check_known_early(&each.expr, "an unrolled `for`", help);
        self.errors.check(known);
        self.scope.enter();
        bindings(&each.pat)
            .iter()
            .for_each(|name| self.scope.set(name, Meaning::Unrolled));
        let body = self.body(each.body);
        self.scope.leave();
        Work::Unrolled {
            pattern: *each.pat,
            items: *each.expr,
            body,
        }
    }

    fn branch(&mut self, branch: ExprIf) -> If {
        if let Some(keyword) = let_in_condition(&branch.cond) {
            let help = "test with `matches!` or `is_some()`, or write `for value in option { … }` to run a body with what is inside";
            self.errors.add(
                keyword,
                "a condition cannot bind names for the nodes under it",
                help,
            );
        }
        let is_optional = lacks_else(&branch);
        let otherwise = branch.else_branch.map(|(keyword, otherwise)| Block {
            brace_token: token::Brace(keyword.span),
            stmts: match *otherwise {
                Expr::Block(otherwise) => otherwise.block.stmts,
                chained => vec![Stmt::Expr(chained, None)],
            },
        });
        If {
            condition: self.expression(*branch.cond),
            then: self.body(branch.then_branch),
            otherwise: otherwise.map(|block| self.body(block)),
            is_optional,
        }
    }
}
