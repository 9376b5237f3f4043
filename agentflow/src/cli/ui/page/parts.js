// Small pieces that the whole page shares. Text only ever becomes a text node.

import { Component, h } from "./vendor/preact.js";

/** `el("a.card.wide", props, ...children)`. */
export function el(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props?.class].filter(Boolean).join(" ");
  return h(tag || "div", { ...props, class: names || undefined }, ...children);
}

const GLYPHS = {
  succeeded: "m4.9 8.3 2.1 2.1 4.1-4.6",
  failed: "m5.6 5.6 4.8 4.8m0-4.8-4.8 4.8",
  interrupted: "M8 4.6v4m0 2.7v.1",
  cancelled: "M6.3 5.5v5m3.4-5v5",
  skipped: "M5 8h6",
  running: "M8 1.8a6.2 6.2 0 0 1 6.2 6.2",
  queued: "M8 5v3.2l2 1.2",
};

export function icon(state = "waiting") {
  return el(
    "svg.icon",
    { viewBox: "0 0 16 16", "data-state": state, role: "img", "aria-label": state },
    h("circle", { cx: 8, cy: 8, r: 6.2 }),
    h("path", { d: GLYPHS[state] }),
  );
}

export const badge = (state) => el("span.badge", { "data-state": state }, state);
export const note = (text) => el("p.note", null, text);
export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

export function section(title, ...children) {
  return el("section", { "aria-label": title }, el("h3", null, title), ...children);
}

/** Pairs of a name and a value. Those with no value are left out. */
export function facts(className, pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value || value === 0);
  const fact = ([name, value]) => el("div", null, el("dt", null, name), el("dd", null, value));
  return el(`dl.${className}`, null, known.map(fact));
}

export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(Math.round(ms / 1000) / 60);
  if (minutes < 60) return `${minutes} min ${Math.round(ms / 1000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** How long something took or has taken. What a crash cut short has no known length. */
export function elapsed({ started_ms, finished_ms }, state) {
  const end = finished_ms ?? (state === "running" ? Date.now() : null);
  return started_ms && end ? duration(end - started_ms) : null;
}

export function ago(ms) {
  const minutes = Math.floor((Date.now() - ms) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(ms).toLocaleDateString(undefined, { dateStyle: "medium" });
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function tokens(usage) {
  return usage && compact.format(usage.input_tokens + usage.output_tokens);
}

export function dollars(usd) {
  return typeof usd === "number" ? `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}` : null;
}

/** Tokens and cost as facts. An unknown cost is never shown as zero. */
export function spending(usage, isPartial) {
  const bound = isPartial ? "≥ " : "";
  const cost = dollars(usage?.cost_usd);
  return usage ? { Tokens: bound + tokens(usage), Cost: cost ? bound + cost : "unknown" } : {};
}

/** Shows `step` of a long list's `total` parts at first, and more on request. */
export class Gradual extends Component {
  render({ total, step, noun, view }, { shown = step }) {
    const more = () => this.setState({ shown: shown * 4 });
    const label = `Show more (${plural(total - shown, noun)} left)`;
    return [view(shown), total > shown && el("button.more", { onClick: more }, label)];
  }
}

/** Text without a terminal's colour codes. */
export const colourless = (text) => text.replace(/\x1b\[[\d;]*m/g, "");

/** Text as it was written. */
export function verbatim(text, selector = "pre.block", decorate = (part) => part) {
  const plain = colourless(text);
  const view = (shown) => el(selector, null, decorate(plain.slice(0, shown)));
  return h(Gradual, { total: plain.length, step: 20_000, noun: "character", view });
}

const TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.e+-]*|true|false|null)/;

/** A typed value: a string as its text, anything else as JSON. */
export function typed(value) {
  if (typeof value === "string") return verbatim(value);
  const kind = (token) => (token.endsWith(":") ? "key" : token[0] === '"' ? "string" : "literal");
  const colour = (json) =>
    json
      .split(TOKEN)
      .map((part, index) => (index % 2 ? el(`span.${kind(part)}`, null, part) : part));
  return verbatim(JSON.stringify(value, null, 2), "pre.block", colour);
}

export function failureBox({ class: kind, message, exit_code, stage }, ...more) {
  const detail = dotted(exit_code != null && `exit code ${exit_code}`, stage && `in the ${stage}`);
  return el(
    ".failure",
    null,
    el("header", null, el("strong", null, kind.replaceAll("_", " ")), el("span", null, detail)),
    verbatim(message, "pre"),
    ...more,
  );
}

/** A `Loaded` view that waits quietly, and shows an error in place. */
export const whenLoaded = (view) => (value, error) =>
  error ? note(error.message) : value !== undefined && view(value);
