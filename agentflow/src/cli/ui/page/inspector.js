// The pane beside the graph: the selected node, or else the run as a whole.

import { Loaded, get, isActive, link, upstream } from "./data.js";
import { Changes, Logs, Transcript } from "./panels.js";
import {
  badge,
  dollars,
  dotted,
  el,
  elapsed,
  facts,
  failureBox,
  icon,
  note,
  plural,
  section,
  spending,
  tokens,
  typed,
  verbatim,
  whenLoaded,
} from "./parts.js";
import { h } from "./vendor/preact.js";

export function Inspector({ run, place }) {
  return el("aside.inspector", null, place.node ? nodePane(run, place) : runPane(run, place));
}

/** `panels` maps each tab's title to a function that draws it. */
function tabbed(place, panels) {
  const titles = Object.keys(panels).filter((title) => panels[title]);
  const current = titles.find((title) => title.toLowerCase() === place.tab) ?? titles[0];
  const tab = (title) => {
    const href = link({ ...place, tab: title.toLowerCase() });
    return el("a", { href, "aria-current": title === current ? "page" : undefined }, title);
  };
  return [
    el("nav.tabs", null, titles.map(tab)),
    el(".panel", { key: `${current} ${place.attempt}` }, panels[current]()),
  ];
}

function runPane({ record, epoch }, place) {
  const query = { run: place.run };
  const { failure, status, workspace } = record;
  const culprit = failure?.node;
  const output = whenLoaded((value) => section("Output", typed(value)));
  const overview = () => [
    failure &&
      failureBox(
        failure.failure,
        culprit && el("a", { href: link({ ...query, node: culprit }) }, `Go to ${culprit} →`),
      ),
    status === "interrupted" && note("Its process died. Run it under the same name to continue."),
    status === "succeeded" &&
      h(Loaded, { version: epoch, load: () => get("output", query), view: output }),
    section(
      "Details",
      facts("rows", {
        Graph: record.graph,
        Started: new Date(record.created_ms).toLocaleString(),
        Continued: record.starts > 1 && plural(record.starts - 1, "time"),
        Workspace: workspace.directory ?? "empty",
        Process: status === "running" && record.pid,
      }),
    ),
    note("Select a node to see its input, prompt, transcript, output and diff."),
  ];
  const diff = () => h(Changes, { path: "diff", query, version: epoch });
  return [
    el("header", null, el("h2", null, "Run")),
    tabbed(place, { Overview: overview, Diff: status === "succeeded" && diff }),
  ];
}

function nodePane(run, place) {
  const card = run.cards.get(place.node);
  const query = { run: place.run, node: place.node };
  const close = { href: link({ run: place.run }), title: "Back to the run" };
  const live = { version: `${run.epoch} ${JSON.stringify({ ...card, items: null })}` };
  const view = whenLoaded((node) => nodeTabs(node, run, place, live));
  return [
    el(
      "header",
      null,
      el("h2", { title: place.node }, place.node),
      badge(card?.state ?? "waiting"),
      el("a.close", close, "×"),
    ),
    card
      ? h(Loaded, { ...live, key: place.node, load: () => get("node", query), view })
      : el(".panel", null, note("The run has not reached this node.")),
  ];
}

function nodeTabs({ record, attempt: decisive }, run, place, { version }) {
  const attempts = record.attempts ?? [];
  const attempt = attempts.find(({ number }) => number === Number(place.attempt ?? decisive));
  const query = { run: place.run, node: record.id, attempt: attempt?.number };
  const live = { version, every: isActive(record.state) ? 1000 : undefined };
  const hasProcess = attempt && record.kind !== "task";
  const ofAttempt = (panel, props) => () => [
    attempts.length > 1 && attemptPicker(record, attempt, place),
    h(panel, { key: attempt.number, query, ...props }),
  ];
  return tabbed(place, {
    Overview: () => nodeOverview(record, run, place),
    Prompt: record.binding && (() => prompt(record.binding.bundle)),
    Transcript: hasProcess && record.actor && ofAttempt(Transcript, { live }),
    Logs: hasProcess && ofAttempt(Logs, { live }),
    Diff: attempt?.workspace && ofAttempt(Changes, { path: "changes", version }),
  });
}

function attemptState(record, attempt) {
  if (attempt.failure) return attempt.failure.class === "cancelled" ? "cancelled" : "failed";
  if (attempt.finished_ms) return "succeeded";
  return attempt === record.attempts.at(-1) && isActive(record.state) ? "running" : "interrupted";
}

function attemptPicker(record, current, place) {
  const choice = (attempt) => {
    const href = link({ ...place, attempt: attempt.number });
    const props = { href, "aria-current": attempt === current ? "true" : undefined };
    return el("a", props, icon(attemptState(record, attempt)), `Attempt ${attempt.number}`);
  };
  return el("nav.picker", null, record.attempts.map(choice));
}

function nodeOverview(record, run, place) {
  const card = run.cards.get(record.id);
  const { actor, binding, command, failure, items, output, attempts = [] } = record;
  const isPartial = attempts.some((attempt) => attempt.usage_is_partial);
  const artifacts =
    record.state === "succeeded" && attempts.findLast((it) => it.artifacts)?.artifacts;
  const needs = upstream(record.id, run.outline);
  const need = (node) => [
    icon(run.cards.get(node)?.state),
    el("a", { href: link({ run: place.run, node }) }, node),
  ];
  return [
    failure && failureBox(failure),
    record.reason && note(record.reason),
    facts("stats", { Time: elapsed(card, card.state), ...spending(card.usage, isPartial) }),
    binding && section("Input", typed(binding.input)),
    command && section("Command", verbatim(commandLine(command))),
    command?.stdin && section("Standard input", verbatim(command.stdin)),
    items && section("Items", typed(items)),
    output !== undefined && (command ? commandOutput(output) : section("Output", typed(output))),
    artifacts && list("Artifacts", artifacts, artifact),
    list("Depends on", needs, need),
    list("Attempts", attempts, (attempt) => attemptRow(record, attempt, place)),
    section(
      "Details",
      facts("rows", {
        Kind: record.kind === "task" ? "async" : record.kind,
        Actor: actor && `${actor.spec.id}, version ${actor.spec.version}`,
        Agent: actor && dotted(actor.backend, actor.model),
        Profile: actor?.profile,
      }),
    ),
  ];
}

function list(title, items, row) {
  const rows = items.map((item) => el("li", null, row(item)));
  return rows.length > 0 && section(title, el("ul.list", null, rows));
}

function commandLine({ program, args, env }) {
  const quote = (word) =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  const variables = Object.entries(env).map(([name, value]) => `${name}=${quote(value)}`);
  return [...variables, ...[program, ...args].map(quote)].join(" ");
}

function commandOutput({ exit_code, stdout, stderr }) {
  return section(
    "Output",
    facts("rows", { "Exit code": exit_code }),
    stdout && verbatim(stdout),
    stderr && verbatim(stderr, "pre.block.stderr"),
  );
}

function artifact({ name, path, file }) {
  return [
    icon(file ? "succeeded" : "skipped"),
    el("span", null, name, " ", el("code", null, path)),
    el("small", { title: file?.digest }, file ? plural(file.size, "byte") : "missing"),
  ];
}

function attemptRow(record, attempt, place) {
  const { number, usage, failure } = attempt;
  const state = attemptState(record, attempt);
  const href = link({ ...place, tab: record.actor ? "transcript" : "logs", attempt: number });
  const spent = [usage && `${tokens(usage)} tokens`, dollars(usage?.cost_usd)];
  return [
    icon(state),
    record.kind === "task" ? `Attempt ${number}` : el("a", { href }, `Attempt ${number}`),
    el("small", null, dotted(elapsed(attempt, state), ...spent)),
    failure && record.attempts.length > 1 && verbatim(failure.message, "pre.why"),
  ];
}

function prompt({ text, resources }) {
  const resource = ([name, content]) => section(`Resource ${name}`, verbatim(content));
  return [section("Instructions", verbatim(text)), Object.entries(resources).map(resource)];
}
