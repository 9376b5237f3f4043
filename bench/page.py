"""Times the run viewer in headless Chromium."""

import json
import os
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Resolves to the milliseconds from navigation until the frame that shows a fan-out's tiles.
DRAWN = """
const done = arguments[0];
const look = () => document.querySelector(".tile")
  ? requestAnimationFrame(() => done(performance.now()))
  : requestAnimationFrame(look);
look();
"""


@contextmanager
def serving(*command: str | Path, announcement: str) -> Iterator[str]:
    """Runs a server, and yields what follows `announcement` in its output."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            line = next(line for line in map(bytes.decode, server.stdout) if announcement in line)
            yield line.partition(announcement)[2].strip(".\n")
        finally:
            server.terminate()


def call(url: str, body: object = None, method: str = "POST") -> Any:
    request = urllib.request.Request(url, json.dumps(body).encode(), method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return json.load(reply)["value"]


def seconds_to_draw(agentflow: Path, store: Path) -> float:
    """Opens the store's latest run in a browser that has just started."""
    flags = ["--headless", "--disable-gpu", "--no-proxy-server", "--disable-background-networking"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    capabilities = {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}
    with (
        serving(agentflow, "ui", "--store", store, announcement="http://") as page,
        serving("chromedriver", "--port=0", announcement="successfully on port ") as port,
    ):
        sessions = f"http://127.0.0.1:{port}/session"
        session = f"{sessions}/{call(sessions, {'capabilities': capabilities})['sessionId']}"
        try:
            call(f"{session}/url", {"url": f"http://{page}"})
            return float(call(f"{session}/execute/async", {"script": DRAWN, "args": []})) / 1000
        finally:
            call(session, {}, "DELETE")
