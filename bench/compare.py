"""Runs each workload beside its peer, in turns, and prints the medians and their ratio."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from page import seconds_to_draw

REPO = Path(__file__).resolve().parent.parent
RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", REPO / "target")) / "release"
IMAGE = "agentflow-busybox"


@dataclass
class Sample:
    seconds: float
    peak_mib: float
    printed: str


# Takes a new, empty directory.
Side = Callable[[Path], Sample]


def measure(*command: object, cwd: Path | None = None) -> Sample:
    began = time.perf_counter()
    child = subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE, cwd=cwd)
    assert child.stdout
    printed = child.stdout.read().decode()
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"this failed: {command}")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Sample(time.perf_counter() - began, usage.ru_maxrss * bytes_per_unit / 2**20, printed)


def self_timed(*command: object) -> Sample:
    sample = measure(*command)
    return Sample(float(sample.printed), sample.peak_mib, "")


def ours(*workload: object) -> Side:
    return lambda scratch: self_timed(RELEASE / "workload", scratch / "store", *workload)


def langgraph(shape: str, nodes: int) -> Side:
    peer = REPO / "bench/langgraph_peer.py"
    return lambda scratch: self_timed(sys.executable, peer, shape, nodes, scratch / "db")


def shell(script: str) -> Side:
    return lambda scratch: measure("bash", "-ec", script, cwd=scratch)


def medians(*sides: Side, rounds: int) -> list[Sample]:
    """The sides take turns, so that a change in the machine's load falls on all alike."""
    samples: list[list[Sample]] = [[] for _ in sides]
    # Nothing is deleted until the end, since a file system is slower after many deletions.
    with tempfile.TemporaryDirectory() as parent:
        for _ in range(rounds):
            for side, taken in zip(sides, samples, strict=True):
                os.sync()
                taken.append(side(Path(tempfile.mkdtemp(dir=parent))))
    return [
        Sample(statistics.median(s.seconds for s in taken), max(s.peak_mib for s in taken), "")
        for taken in samples
    ]


def report(name: str, ours: str, peer: str = "", ratio: str = "", target: str = "") -> None:
    print(f"| {name} | {ours} | {peer} | {ratio} | {target} |", flush=True)


def verdict(target: str, is_met: bool) -> str:
    return f"{target}: {'met' if is_met else 'MISSED'}"


def per_node(sample: Sample, nodes: int) -> str:
    return f"{float(f'{sample.seconds / nodes * 1000:.3g}'):g} ms a node"


def faster(name: str, nodes: int, side: Side, peer: Side, times: float, rounds: int = 5) -> None:
    mine, theirs = medians(side, peer, rounds=rounds)
    ratio = theirs.seconds / mine.seconds
    target = verdict(f"{times}x", ratio >= times)
    report(name, per_node(mine, nodes), per_node(theirs, nodes), f"{ratio:.1f}x faster", target)


def scheduling() -> None:
    for name, workload, shape in [
        ("chain, builder", "chain", "chain"),
        ("chain, `loop` in `graph!`", "loop", "chain"),
        ("fan-out, builder", "fan-out-builder", "fan-out"),
        ("fan-out, `graph!`", "fan-out", "fan-out"),
    ]:
        faster(f"1,000 tasks, {name}", 1000, ours(workload, 1000), langgraph(shape, 1000), 10)


def scale() -> None:
    faster(
        "10,000 tasks, fan-out",
        10_000,
        ours("fan-out", 10_000),
        langgraph("fan-out", 10_000),
        10,
        1,
    )
    for shape in ("fan-out", "chain"):
        for nodes in (10_000, 100_000):
            large, small = medians(ours(shape, nodes), ours(shape, 1000), rounds=3)
            ratio = (large.seconds / nodes) / (small.seconds / 1000)
            limits = verdict("1.5x, 200 MiB", ratio <= 1.5 and large.peak_mib < 200)
            report(
                f"{nodes:,} tasks, {shape}, beside 1,000",
                f"{per_node(large, nodes)}, {large.peak_mib:.0f} MiB",
                per_node(small, 1000),
                f"{ratio:.2f}x the cost",
                limits if shape == "fan-out" else "",
            )


def local() -> None:
    loop = shell("for ((n = 0; n < 1000; n++)); do sh -c true; done")
    mine, theirs = medians(ours("local-chain", 1000), loop, rounds=5)
    ratio = mine.seconds / theirs.seconds
    times = per_node(mine, 1000), per_node(theirs, 1000)
    report("1,000 local commands", *times, f"{ratio:.2f}x the time", verdict("1.5x", ratio <= 1.5))


def docker() -> None:
    loop = shell(f"for n in $(seq 20); do docker run --rm {IMAGE} true; done")
    faster("20 containers, chain", 20, ours("docker-chain", 20), loop, 3, 9)
    pool = shell(f"seq 128 | xargs -P8 -I_ docker run --rm {IMAGE} true")
    faster("128 containers, 8 at a time", 128, ours("docker-fan-out", 128), pool, 2, 3)


def write_events(path: Path, size: int) -> None:
    """Codex's events for tool calls that print this project's source, and messages between."""
    lines = [line for f in sorted(REPO.glob("agentflow/src/**/*.rs")) for line in f.open()]
    rng = random.Random(1)

    def text(most: int) -> str:
        start = rng.randrange(len(lines))
        return "".join(lines[start : start + rng.randint(1, most)])

    with path.open("w") as file:
        while file.tell() < size:
            call = {"id": f"item_{file.tell()}", "type": "command_execution", "command": text(2)}
            result = {"aggregated_output": text(200), "exit_code": 0, "status": "completed"}
            for kind, item in [
                ("item.started", call | {"aggregated_output": "", "status": "in_progress"}),
                ("item.completed", call | result),
                ("item.completed", {"id": "message", "type": "agent_message", "text": text(8)}),
            ]:
                print(json.dumps({"type": kind, "item": item}, separators=(",", ":")), file=file)


def events() -> None:
    end = [
        {"type": "item.completed", "item": {"id": "last", "type": "agent_message", "text": "done"}},
        {"type": "turn.completed", "usage": {"input_tokens": 1, "output_tokens": 1}},
    ]
    script = "for n in $(seq 16); do cat /events; done"
    script += "".join(f"; echo '{json.dumps(event)}'" for event in end)
    with tempfile.TemporaryDirectory() as directory:
        file, script_file = Path(directory, "events"), Path(directory, "script")
        write_events(file, 2**30 // 16)
        script_file.write_text(script)
        run = f"docker run --rm --log-driver none -v {file}:/events:ro {IMAGE}"
        pipe = shell(f'{run} sh -c "$(cat {script_file})" >out')
        mine, theirs = medians(ours("events", file, script), pipe, rounds=5)
    ratio = mine.seconds / theirs.seconds
    report(
        "1 GiB of agent events",
        f"{mine.seconds:.2f} s, {mine.peak_mib:.0f} MiB",
        f"{theirs.seconds:.2f} s",
        f"{ratio:.2f}x the time",
        verdict("1.5x, 64 MiB", ratio <= 1.5 and mine.peak_mib < 64),
    )


def workspace() -> None:
    rng, change = random.Random(2), "echo change >> d0/f0"
    with tempfile.TemporaryDirectory() as source:
        for number in range(20_000):
            file = Path(source, f"d{number // 100}", f"f{number % 100}")
            file.parent.mkdir(exist_ok=True)
            file.write_text(rng.randbytes(rng.randint(100, 4000)).hex())
        copies = f"from={source}; for n in $(seq 10); do cp -a $from $n; from=$n; (cd $n; {change}); done"
        faster(
            "20,000 files, 10 nodes", 10, ours("workspace", source, 10, change), shell(copies), 2, 3
        )


def compiling() -> None:
    with tempfile.TemporaryDirectory() as directory:
        crate = Path(directory, "large")
        measure(REPO / "scripts/generate-large-graph", crate)
        os.environ["CARGO_TARGET_DIR"] = str(crate / "target")
        cold = measure("cargo", "build", "--quiet", cwd=crate)
        measure("cargo", "check", "--quiet", cwd=crate)

        def edit(scratch: Path) -> Sample:
            measure(REPO / "scripts/generate-large-graph", crate, scratch.name)
            return measure("cargo", "check", "--quiet", cwd=crate)

        [check] = medians(edit, rounds=5)
        del os.environ["CARGO_TARGET_DIR"]
    target = verdict("2 s", check.seconds < 2)
    report("`cargo check`, 50 actors and 200 nodes", f"{check.seconds:.2f} s", target=target)
    report("A cold `cargo build` of that crate", f"{cold.seconds:.0f} s")


def waiting() -> None:
    with tempfile.TemporaryDirectory() as directory:
        large, many = Path(directory, "large"), Path(directory, "many")
        ours("fan-out", 100_000)(large)
        ours("runs", 1000)(many)
        command = RELEASE / "agentflow"
        sides: dict[str, Side] = {
            "Continuing a finished run of 100,000 nodes": lambda _: ours("fan-out", 100_000)(large),
            "`agentflow show` on that run": lambda _: measure(
                command, "show", "fan-out", "--store", large / "store"
            ),
            "`Store::runs` on 1,000 runs": lambda _: ours("list")(many),
            "`agentflow runs` on 1,000 runs": lambda _: measure(
                command, "runs", "--store", many / "store"
            ),
        }
        for name, sample in zip(sides, medians(*sides.values(), rounds=3), strict=True):
            report(name, f"{sample.seconds * 1000:.0f} ms, {sample.peak_mib:.0f} MiB")


def interfaces() -> None:
    def front(nodes: int) -> Side:
        return shell(f"{RELEASE}/workload store front {nodes} >/dev/null 2>progress")

    def page(nodes: int) -> Side:
        def side(scratch: Path) -> Sample:
            ours("fan-out", nodes)(scratch)
            return Sample(seconds_to_draw(RELEASE / "agentflow", scratch / "store"), 0, "")

        return side

    for nodes in (1000, 100_000):
        run, drawn = medians(front(nodes), page(nodes), rounds=3)
        report(f"{nodes:,} tasks through `cli::run`, progress to a file", per_node(run, nodes))
        report(f"The viewer draws a fan-out of {nodes:,}", f"{drawn.seconds * 1000:.0f} ms")


def agents() -> None:
    with tempfile.TemporaryDirectory() as store:
        for line in measure(RELEASE / "workload", store, "agents").printed.splitlines():
            backend, total, overhead = line.split()
            report(f"One turn of {backend}", f"{total} ms, of which {overhead} ms around the agent")


def main() -> None:
    suites = [scheduling, scale, local, docker, events, workspace, compiling]
    suites += [waiting, interfaces, agents]
    names = [suite.__name__ for suite in suites]
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"no workload is named {', '.join(unknown)}; choose from {', '.join(names)}")
    report("Workload", "agentflow", "Peer", "Ratio", "Target")
    report(*["---"] * 5)
    for suite in suites:
        if suite.__name__ in (sys.argv[1:] or names):
            suite()


if __name__ == "__main__":
    main()
