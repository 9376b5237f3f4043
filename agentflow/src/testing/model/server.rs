//! The HTTP side of the scripted model.

use std::{
    io,
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, Method, StatusCode, Uri, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    ModelRequest, Script, agent,
    script::{Fault, Served},
    terminus,
    wire::{self, Reply},
};
use crate::target::docker::Engine;

pub(super) struct Server {
    pub(super) requests: watch::Sender<Vec<ModelRequest>>,
    script: Script,
    served: Served,
    stopped: CancellationToken,
}

/// Serves until the guard is dropped.
pub(super) fn spawn(listener: TcpListener, script: Script) -> (Arc<Server>, DropGuard) {
    let stopped = CancellationToken::new();
    let server = Arc::new(Server::new(script, stopped.clone()));
    let routes = Router::new()
        .fallback(serve)
        .layer(DefaultBodyLimit::max(256 << 20))
        .with_state(server.clone());
    let serving =
        axum::serve(listener, routes).with_graceful_shutdown(stopped.clone().cancelled_owned());
    tokio::spawn(serving.into_future());
    (server, stopped.drop_guard())
}

/// The address of this host that the engine's containers reach, and their name for it if that is
/// not the address itself.
pub(super) async fn docker_host() -> io::Result<(IpAddr, Option<&'static str>)> {
    let Engine { client, info, .. } = Engine::connect().await.map_err(io::Error::other)?;
    if info.operating_system.as_deref() == Some("Docker Desktop") {
        return Ok((Ipv4Addr::LOCALHOST.into(), Some("host.docker.internal")));
    }
    let bridge = client
        .inspect_network("bridge", None)
        .await
        .map_err(io::Error::other)?;
    let subnets = bridge.ipam.and_then(|ipam| ipam.config).unwrap_or_default();
    let gateway = subnets.into_iter().find_map(|subnet| match subnet.gateway {
        Some(gateway) => gateway.parse::<Ipv4Addr>().ok(),
        // An engine that has just made its bridge names no gateway, and uses the first address.
        None => {
            let network: Ipv4Addr = subnet.subnet?.split_once('/')?.0.parse().ok()?;
            Some(Ipv4Addr::from_bits(network.to_bits() | 1))
        }
    });
    let reason = "the engine's default bridge has no IPv4 gateway; use `ScriptedModel::start_on`";
    Ok((
        gateway.ok_or_else(|| io::Error::other(reason))?.into(),
        None,
    ))
}

impl Server {
    pub(super) fn new(script: Script, stopped: CancellationToken) -> Self {
        Self {
            requests: watch::Sender::default(),
            script,
            served: Served::default(),
            stopped,
        }
    }

    /// How long to wait, and what to answer then.
    pub(super) fn decide(&self, request: &ModelRequest) -> (Duration, Result<Reply, Fault>) {
        let is_terminus = terminus::is_caller(request);
        let (follow_up, place) = if is_terminus {
            (terminus::follow_up(request), terminus::place(request))
        } else {
            (agent::follow_up(request), agent::place(request))
        };
        if let Some(reply) = follow_up {
            return (Duration::ZERO, Ok(reply));
        }
        let (delay, say) = self
            .script
            .step(request, place, &self.served)
            .resolve(request);
        let reply = say.map(|say| {
            if is_terminus {
                terminus::reply(place, say)
            } else {
                agent::reply(request, place, say)
            }
        });
        (delay, reply)
    }

    async fn answer(&self, request: &ModelRequest) -> Response {
        let Some(wire_api) = request.wire_api() else {
            return refuse(404, "the scripted model doesn't serve this path");
        };
        let (delay, outcome) = self.decide(request);
        tokio::time::sleep(delay).await;
        let (reply, is_cut) = match outcome {
            Ok(reply) => (reply, false),
            Err(Fault::Cut) => (Reply::Text(agent::CUT_SHORT.into()), true),
            Err(Fault::Stall) => return std::future::pending().await,
            Err(Fault::Status(status, message)) => return refuse(status, &message),
        };
        let encoded = wire::encode(
            wire_api,
            &reply,
            &request.body()["model"],
            self.script.usage,
        );
        let (content_type, body) =
            if request.body()["stream"] == true || request.path().ends_with("alt=sse") {
                let kept = if is_cut { 2 } else { encoded.events.len() };
                ("text/event-stream", encoded.events[..kept].concat())
            } else if is_cut {
                ("application/json", "{".into())
            } else {
                ("application/json", encoded.whole.to_string())
            };
        let body = if is_cut { cut_after(body) } else { body.into() };
        ([(CONTENT_TYPE, content_type)], body).into_response()
    }
}

async fn serve(
    State(server): State<Arc<Server>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if method != Method::POST {
        return refuse(404, "the scripted model serves only POST");
    }
    let Ok(body) = serde_json::from_slice(&body) else {
        return refuse(400, "the body is not JSON");
    };
    let headers = headers.iter().map(|(name, value)| {
        (
            name.to_string(),
            String::from_utf8_lossy(value.as_bytes()).into_owned(),
        )
    });
    let request = ModelRequest::new(uri.to_string(), headers.collect(), body);
    server.requests.send_modify(|all| all.push(request.clone()));
    let answer = server
        .stopped
        .run_until_cancelled(server.answer(&request))
        .await;
    answer.unwrap_or_else(|| refuse(503, "the scripted model has stopped"))
}

fn refuse(status: u16, message: &str) -> Response {
    let code = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (code, Json(wire::error(status, message))).into_response()
}

fn cut_after(start: String) -> Body {
    let cut = stream::once(async {
        // Lets the start be flushed before the error closes the connection.
        tokio::task::yield_now().await;
        Err(io::Error::from(io::ErrorKind::ConnectionAborted))
    });
    Body::from_stream(stream::iter([Ok(start)]).chain(cut))
}
