// Reads the store through the viewer's API, and keeps what was read fresh.

import { Component } from "./vendor/preact.js";

/** Moves the token out of the address, so that a copied link or a screenshot does not hold it. */
export function takeToken() {
  const token = location.hash.match(/^#token=(\w+)/)?.[1];
  if (token) {
    localStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname);
  }
}

/** A 64-bit integer would be rounded as a number, so it keeps its digits. */
function exactly(_key, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded && context?.source ? JSON.rawJSON(context.source) : value;
}

export async function get(path, query = {}, reviver = exactly) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, {
    headers: { authorization: `Bearer ${localStorage.getItem("token")}` },
  }).catch(() => {
    throw new Error("The viewer is not answering. Is `agentflow ui` still running?");
  });
  const text = await response.text();
  if (!response.ok) throw Object.assign(new Error(text), { status: response.status });
  return JSON.parse(text, reviver);
}

/**
 * Renders `view(value, error)` for what `load(previous)` yields. It loads again when `version`
 * changes, and every `every` milliseconds if that is set. Give it a new key to start afresh.
 */
export class Loaded extends Component {
  #turn = 0;
  #timer;

  componentDidMount() {
    this.#load();
  }

  componentDidUpdate(before) {
    if (before.version !== this.props.version || before.every !== this.props.every) this.#load();
  }

  componentWillUnmount() {
    this.#abandon();
  }

  #abandon() {
    clearTimeout(this.#timer);
    return ++this.#turn;
  }

  async #load() {
    const turn = this.#abandon();
    const next = await this.props.load(this.state.value).then(
      (value) => ({ value, error: null }),
      (error) => ({ error }),
    );
    if (turn !== this.#turn) return;
    this.setState(next);
    const { every } = this.props;
    const poll = () => (document.hidden ? wait() : this.#load());
    const wait = () => (this.#timer = setTimeout(poll, every));
    if (every) wait();
  }

  render({ view }, { value, error }) {
    return view(value, error);
  }
}

export const isActive = (state) => state === "running" || state === "queued";

/** A group of nodes shows the first of these states that any of them is in. */
export const STATES = [
  "running",
  "queued",
  "failed",
  "interrupted",
  "cancelled",
  "skipped",
  "succeeded",
];

/** Brings a run up to date, fetching only the nodes that changed. */
export async function loadRun(run, previous) {
  const { record, revision, nodes } = await get(
    "progress",
    { run, since: previous?.revision ?? 0 },
    null,
  );
  // Nodes can drop out of a run when it starts again or ends.
  const epoch = `${record.started_ms} ${record.status}`;
  if (previous && previous.epoch !== epoch) return loadRun(run);
  if (previous && nodes.length === 0) {
    return isActive(record.status) ? { ...previous, record } : previous;
  }
  const outline = previous?.outline ?? (await get("outline", { run }));
  const cards = new Map(previous?.cards);
  for (const card of nodes) cards.set(card.id, card);
  return { record, revision, epoch, outline, cards, groups: groupStates(cards) };
}

/** The state of every item, round and branch, by the id that its nodes' ids start with. */
function groupStates(cards) {
  const groups = new Map();
  for (const { id, state } of cards.values()) {
    for (let end = id.length; end > 0; end = id.lastIndexOf("/", end - 1)) {
      const prefix = id.slice(0, end);
      const known = groups.get(prefix);
      if (!known || STATES.indexOf(state) < STATES.indexOf(known)) groups.set(prefix, state);
    }
  }
  return groups;
}

export const isWithin = (id, outer) => id === outer || id?.startsWith(`${outer}/`);

/** The id that a node of the outline has in the item, round or branch with this id. */
export const idOf = (node, instance) => [instance, node.name].filter(Boolean).join("/");

/** The ids of the nodes that the node with this id waits for. */
export function upstream(id, nodes, instance = "", scope = new Map()) {
  for (const node of nodes) scope.set(node.id, idOf(node, instance));
  const node = nodes.find((node) => isWithin(id, scope.get(node.id)));
  if (!node) return [];
  const own = scope.get(node.id);
  if (own === id) return node.needs.map((need) => scope.get(need));
  if (node.kind === "graph") return upstream(id, node.bodies[0], own, scope);
  const [key] = id.slice(own.length + 1).split("/");
  const body = node.bodies[node.kind === "unrolled" ? key : Number(key === "else")];
  return upstream(id, body ?? [], `${own}/${key}`, scope);
}

/** The run, node and tab that the address names. */
export function route() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function link(place) {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
}
