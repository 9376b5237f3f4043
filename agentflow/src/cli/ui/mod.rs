//! The run viewer: a page, and the read-only API that it polls.

mod api;
mod guard;
mod outline;

use std::{io, net::Ipv4Addr};

use axum::{Router, http::header::CONTENT_TYPE, middleware, routing::get};
use tokio::net::TcpListener;

use self::guard::Token;
use crate::store::Store;

/// Serves a store's runs to a browser on this machine. It is what `agentflow ui` runs.
///
/// ```no_run
/// use agentflow::{cli::Viewer, store::Store};
///
/// # #[tokio::main] async fn main() -> Result<(), agentflow::BoxError> {
/// let viewer = Viewer::bind(Store::open(".agentflow")?, 0).await?;
/// println!("{}", viewer.url());
/// viewer.serve().await?;
/// # Ok(()) }
/// ```
pub struct Viewer {
    listener: TcpListener,
    router: Router,
    url: String,
}

impl Viewer {
    /// Listens on `port` of 127.0.0.1, or on a free port if it is 0.
    pub async fn bind(store: Store, port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let token = Token::new()?;
        // A fragment is sent to no server, and so reaches no log or `Referer`.
        let url = format!(
            "http://{}/#token={}",
            listener.local_addr()?,
            token.as_str()
        );
        let api = api::routes(store).layer(middleware::from_fn_with_state(token, guard::authorize));
        let router = page()
            .nest("/api", api)
            .layer(middleware::from_fn(guard::confine));
        Ok(Self {
            listener,
            router,
            url,
        })
    }

    /// The address to open. It holds a token, with which anyone on this machine can read the store.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Answers requests until the future is dropped.
    pub async fn serve(self) -> io::Result<()> {
        axum::serve(self.listener, self.router).await
    }
}

/// The page's own files, which hold nothing of any run.
fn page() -> Router {
    macro_rules! files {
        ($($media_type:literal: $($name:literal),+;)+) => {
            [$($((concat!("/", $name), $media_type, include_str!(concat!("page/", $name)))),+),+]
        };
    }
    let files = files! {
        "text/html; charset=utf-8": "index.html";
        "text/css; charset=utf-8": "base.css", "graph.css", "inspector.css";
        "image/svg+xml": "icon.svg";
        "text/javascript; charset=utf-8": "app.js", "data.js", "graph.js", "inspector.js",
            "layout.js", "panels.js", "parts.js", "vendor/dagre.esm.js", "vendor/preact.js";
        "text/plain; charset=utf-8": "vendor/dagre.esm.js.LEGAL.txt", "vendor/preact.LICENSE.txt";
    };
    files
        .into_iter()
        .fold(Router::new(), |router, (path, media_type, text)| {
            let file = get(async move || ([(CONTENT_TYPE, media_type)], text));
            router.route(path.trim_end_matches("index.html"), file)
        })
}
