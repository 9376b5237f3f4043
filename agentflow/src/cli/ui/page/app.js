// The page: the store's runs, and the run that the address names.

import { Loaded, STATES, get, link, loadRun, route, takeToken } from "./data.js";
import { GraphView } from "./graph.js";
import { Inspector } from "./inspector.js";
import { Gradual, ago, badge, count, dotted, el, elapsed, facts, icon, spending } from "./parts.js";
import { Component, h, render } from "./vendor/preact.js";

function App({ place }) {
  const view = (listing, error) => {
    if (!listing || error?.status === 401) return error && message("No access", error.message);
    const run = place.run ?? listing.runs[0]?.name;
    return [
      h(Sidebar, { ...listing, current: run }),
      run
        ? h(Run, { key: run, place: { ...place, run } })
        : message("No runs yet", `Runs appear here as soon as they start in ${listing.store}`),
    ];
  };
  return h(Loaded, { load: () => get("runs"), every: 2000, view });
}

function message(title, text) {
  return el("main.message", null, el("h1", null, title), el("p", null, text));
}

class Sidebar extends Component {
  render({ store, runs, current }, { filter = "" }) {
    const found = runs.filter(({ name, graph, status }) =>
      `${name} ${graph} ${status}`.toLowerCase().includes(filter.toLowerCase()),
    );
    const row = ({ name, graph, status, started_ms }) =>
      el(
        "a.run",
        {
          key: name,
          href: link({ run: name }),
          "aria-current": name === current ? "page" : undefined,
        },
        icon(status),
        el("strong", { title: name }, name),
        el("small", null, dotted(graph, ago(started_ms))),
      );
    const view = (shown) => found.slice(0, shown).map(row);
    return el(
      "nav.sidebar",
      { "aria-label": "Runs" },
      el("header", { title: store }, el("img", { src: "icon.svg", alt: "" }), "agentflow"),
      el("input", {
        type: "search",
        placeholder: "Filter runs",
        "aria-label": "Filter runs",
        onInput: (event) => this.setState({ filter: event.target.value }),
      }),
      el(".runs", null, h(Gradual, { total: found.length, step: 100, noun: "run", view })),
    );
  }
}

function Run({ place }) {
  const view = (run, error) => {
    if (!run || error?.status === 404)
      return error && message("Can't show this run", error.message);
    document.title = `${place.run} · ${run.record.status} · agentflow`;
    return [
      el(
        "main",
        null,
        heading(run.record),
        error && el("p.banner", { role: "alert" }, error.message),
        h(GraphView, { run, place }),
      ),
      h(Inspector, { run, place }),
    ];
  };
  return h(Loaded, { load: (previous) => loadRun(place.run, previous), every: 700, view });
}

function heading(record) {
  const { nodes, usage, usage_is_partial } = record.tally;
  const states = STATES.filter((state) => nodes[state]).reverse();
  const total = states.reduce((sum, state) => sum + nodes[state], 0);
  const share = (state) =>
    el("span", {
      "data-state": state,
      title: `${count(nodes[state])} ${state}`,
      style: { flexGrow: String(nodes[state]) },
    });
  return el(
    "header",
    null,
    el("h1", null, el("a", { href: link({ run: record.name }) }, record.name)),
    badge(record.status),
    facts("stats", {
      Nodes: `${count(nodes.succeeded ?? 0)} / ${count(total)}`,
      Time: elapsed(record, record.status),
      ...spending(usage, usage_is_partial),
    }),
    el(".bar", null, states.map(share)),
  );
}

function show() {
  takeToken();
  render(h(App, { key: localStorage.getItem("token"), place: route() }), document.body);
}

addEventListener("hashchange", show);
show();
