//! Keeps other sites, and other users of the machine, out.

use std::{io, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};

use crate::Digest;

/// The secret in the viewer's address.
///
/// The page sends it as a header. A cookie would also go to every other port of this machine.
#[derive(Clone)]
pub(super) struct Token(Arc<str>);

impl Token {
    pub fn new() -> io::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(io::Error::other)?;
        Ok(Self(hex::encode(bytes).into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub(super) async fn authorize(
    State(token): State<Token>,
    request: Request,
    next: Next,
) -> Response {
    let header = request.headers().get(header::AUTHORIZATION);
    let given = header.and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    // Digests are compared, so that the time it takes says nothing about the token.
    if given.map(Digest::of) == Some(Digest::of(token.as_str())) {
        return next.run(request).await;
    }
    let advice = "Open the whole address that `agentflow ui` printed. It changes with each start.";
    (StatusCode::UNAUTHORIZED, advice).into_response()
}

const POLICY: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

/// Answers only the page's own origin, and tells the browser to trust nothing else.
pub(super) async fn confine(request: Request, next: Next) -> Response {
    let mut response = if is_own_origin(request.headers()) {
        next.run(request).await
    } else {
        let advice = "The viewer answers only its own page, at 127.0.0.1 or localhost.";
        (StatusCode::FORBIDDEN, advice).into_response()
    };
    for (name, value) in POLICY {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A site can point its own name at 127.0.0.1, but its requests then carry that name as their
/// `Host`. Any port passes, since a tunnel may change it.
fn is_own_origin(headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST);
    let Some(host) = host.and_then(|host| Authority::try_from(host.as_bytes()).ok()) else {
        return false;
    };
    let origin = headers.get(header::ORIGIN);
    matches!(host.host(), "127.0.0.1" | "localhost" | "[::1]")
        && origin.is_none_or(|origin| *origin == format!("http://{host}"))
}
