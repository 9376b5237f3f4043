// The panels that read an attempt's files: its transcript, its logs and its diff.

import { Loaded, get } from "./data.js";
import {
  Gradual,
  colourless,
  count,
  dollars,
  dotted,
  duration,
  el,
  note,
  plural,
  section,
  typed,
  verbatim,
  whenLoaded,
} from "./parts.js";
import { Component, h } from "./vendor/preact.js";

/** `live` is `{ version, every }`, which say when to read again. */
export class Transcript extends Component {
  render({ query, live }, { wanted = 1 }) {
    const load = async (previous) => {
      const known = previous?.entries ?? [];
      if (previous?.more && known.length >= wanted) return previous;
      const { entries, more } = await get("transcript", { ...query, since: known.length });
      return { entries: [...known, ...entries], more };
    };
    const view = whenLoaded(({ entries, more }) => {
      const onClick = () => this.setState({ wanted: entries.length + 1 });
      if (entries.length === 0) return note("The agent has said nothing in this attempt.");
      return [timeline(entries), more && el("button.more", { onClick }, "Show more events")];
    });
    return h(Loaded, { ...live, version: `${live.version} ${wanted}`, load, view });
  }
}

function timeline(entries) {
  // A result joins the latest call with its id, since a repair turn can use an id again.
  const [calls, rows] = [new Map(), []];
  for (const entry of entries) {
    const { type, id } = entry.event;
    const row = { ...entry };
    if (type === "tool_result" && calls.has(id)) calls.get(id).result = entry.event;
    else rows.push(row);
    if (type === "tool_call") calls.set(id, row);
  }
  const draw = ({ at_ms, event, result }) => {
    const [label, ...content] = describe(event, result);
    const time = el("time", null, `+${duration(at_ms - entries[0].at_ms)}`);
    return el(
      "li",
      { "data-type": event.role ?? event.type, class: (result ?? event).is_error && "error" },
      el("header", null, el("strong", null, label), time),
      ...content,
    );
  };
  return el("ol.timeline", null, rows.map(draw));
}

function describe(event, result) {
  switch (event.type) {
    case "started":
      return [dotted(`Started ${event.backend}`, event.requested_model)];
    case "message":
      return [event.role === "user" ? "Prompt" : "Agent", verbatim(event.text, "pre.prose")];
    case "reasoning":
      return ["Reasoning", verbatim(event.text, "pre.prose")];
    case "tool_call":
      return [event.name, el(".call", null, toolInput(event.arguments), toolOutput(result))];
    case "tool_result":
      return ["Tool result", el(".call", null, toolOutput(event))];
    case "usage": {
      const part = (number, what) => number > 0 && `${count(number)} ${what}`;
      const spent = dotted(
        part(event.input_tokens, "tokens in"),
        part(event.cached_input_tokens, "cached"),
        part(event.output_tokens, "tokens out"),
        dollars(event.cost_usd),
      );
      return [spent || "No tokens spent"];
    }
    case "cost":
      return [`The turn cost ${dollars(event.usd)}`];
    default:
      return ["Notice", verbatim(event.text ?? JSON.stringify(event), "pre.prose")];
  }
}

/** A shell command reads better without the JSON around it. */
function toolInput(input) {
  const { command, ...rest } = input ?? {};
  if (typeof command !== "string") return typed(input);
  const others = Object.entries(rest).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  return [verbatim(command), others.length > 0 && verbatim(others.join(", "), "pre.block.minor")];
}

const toolOutput = (result) => result?.output && verbatim(result.output, "pre.block.result");

export function Logs({ query, live }) {
  const log = (title, found) =>
    found?.text &&
    section(
      title,
      found.skipped > 0 && note(`The first ${plural(found.skipped, "byte")} are in ${found.path}`),
      el("pre.block", null, colourless(found.text)),
    );
  const view = whenLoaded(([stdout, stderr]) =>
    stdout?.text || stderr?.text
      ? [log("Standard error", stderr), log("Standard output", stdout)]
      : note("The process has printed nothing."),
  );
  return h(Loaded, { ...live, load: () => get("logs", query), view });
}

export function Changes({ path, query, version }) {
  const view = whenLoaded(({ files, truncated }) => {
    if (files.length === 0) return note("No file changed.");
    const some = (shown) => files.slice(0, shown).map(changedFile);
    return [
      truncated && note("The diff is long, so the lines of its last files are left out."),
      h(Gradual, { total: files.length, step: 30, noun: "file", view: some }),
    ];
  });
  return h(Loaded, { version, load: () => get(path, query), view });
}

const LINE_KINDS = { "+": "added", "-": "deleted", "@": "hunk" };

function changedFile({ path, kind, patch }) {
  // The heading already says what a patch's header does, unless there are no lines to show.
  const start = patch.indexOf("\n@@");
  const lines = patch.slice((start < 0 ? patch.indexOf("\n") : start) + 1, -1).split("\n");
  const mode = patch.match(/^new mode 100(\d+)$/m)?.[1];
  const marked = (mark) => lines.filter((line) => line[0] === mark).length;
  const line = (text) => el("span", { class: LINE_KINDS[text[0]] }, text);
  const view = (shown) => el("pre", null, lines.slice(0, shown).map(line));
  return el(
    "details.file",
    { open: true },
    el(
      "summary",
      null,
      el("code", null, path),
      kind !== "modified" && el("small", null, kind),
      mode && el("small", null, `mode ${mode}`),
      start >= 0 && el("span.added", null, `+${marked("+")}`),
      start >= 0 && el("span.deleted", null, `−${marked("-")}`),
    ),
    h(Gradual, { total: lines.length, step: 300, noun: "line", view }),
  );
}
