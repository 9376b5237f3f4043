// Draws a run's graph.

import { STATES, idOf, isWithin, link } from "./data.js";
import { PAGE, layOut } from "./layout.js";
import { count, dollars, dotted, el, elapsed, icon, plural, tokens } from "./parts.js";
import { Component, createRef, h } from "./vendor/preact.js";

const MARGIN = 24;

export class GraphView extends Component {
  #viewport = createRef();
  #resizes = new ResizeObserver(([{ contentRect }]) => this.setState({ room: contentRect }));
  /** The instance that the user last looked at in each box. */
  #chosen = new Map();

  componentDidMount() {
    this.#resizes.observe(this.#viewport.current);
  }

  componentDidUpdate(before, { room, zoom }) {
    const isRescaled = !room || zoom !== this.state.zoom;
    if (!isRescaled && before.place.node === this.props.place.node) return;
    const find = (selector) => this.#viewport.current.querySelector(selector);
    // The corner of a large graph may be empty, so the view goes to a node.
    const focus = find(".card[aria-current]") ?? (isRescaled ? find(".card") : null);
    const position = isRescaled ? "center" : "nearest";
    focus?.scrollIntoView({ block: position, inline: position });
  }

  componentWillUnmount() {
    this.#resizes.disconnect();
  }

  /** Until the user picks one, a loop shows its last round, and others what needs attention. */
  #choose = (id, instances) => {
    const { node } = this.props.place;
    const selected = isWithin(node, id) && instances.find((it) => isWithin(node, it.id));
    if (selected) this.#chosen.set(id, selected.id);
    const inState = (state) => instances.find((it) => it.state === state);
    const chosen = this.#chosen.get(id);
    return (
      instances.find((it) => it.id === chosen) ??
      (instances[0].key === "1" ? instances.at(-1) : undefined) ??
      inState("failed") ??
      inState("running") ??
      instances.find((it) => it.state) ??
      instances[0]
    );
  };

  #drag = (event) => {
    if (event.buttons === 1) event.currentTarget.scrollBy(-event.movementX, -event.movementY);
  };

  render({ run, place }, { room, zoom }) {
    const body = layOut(run, run.outline, "", this.#choose);
    const fit = (side) => (room ? (room[side] - 2 * MARGIN) / body[side] : 1);
    // A large graph scrolls rather than shrinking until it can't be read.
    const scale = zoom ?? Math.min(1.1, Math.max(0.7, Math.min(fit("width"), fit("height"))));
    const zoomTo = (label, text, next) => {
      const onClick = () => this.setState({ zoom: Math.min(2, Math.max(0.05, next)) });
      return el("button", { "aria-label": label, title: label, onClick }, text);
    };
    const size = { width: `${body.width * scale}px`, height: `${body.height * scale}px` };
    return el(
      ".graph",
      null,
      el(
        ".viewport",
        { ref: this.#viewport, onPointerMove: this.#drag },
        el(
          ".sheet",
          { style: size },
          el(".scaled", { style: { scale: String(scale) } }, drawBody({ run, place }, body)),
        ),
      ),
      el(
        ".zoom",
        null,
        zoomTo("Zoom out", "−", scale / 1.25),
        zoomTo("Fit the graph", "Fit", Math.min(1, fit("width"), fit("height"))),
        zoomTo("Zoom in", "+", scale * 1.25),
      ),
    );
  }
}

function frame({ x = 0, y = 0, width, height }) {
  return { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` };
}

function drawBody(view, body) {
  const edge = ({ points, from, to }) => {
    const isLit = isWithin(view.place.node, from) || isWithin(view.place.node, to);
    return h("path", { d: curve(points), class: isLit ? "lit" : undefined });
  };
  return el(
    ".body",
    { style: frame(body) },
    el("svg.edges", { "aria-hidden": true }, body.edges.map(edge)),
    body.boxes.map((box) => (box.body ? drawContainer(view, box) : drawCard(view, box))),
  );
}

/** Straight through each row, an S between rows, and an arrowhead. */
function curve(points) {
  const segments = points.map(([x, y], position) => {
    if (position === 0) return `M${x} ${y}`;
    if (position % 2) return `V${y}`;
    const [fromX, fromY] = points[position - 1];
    const middle = (fromY + y - 6) / 2;
    return `C${fromX} ${middle} ${x} ${middle} ${x} ${y - 6}`;
  });
  return `${segments.join("")}m-3.5 -5l3.5 4l3.5 -4`;
}

function nodeLink({ place }, id) {
  return {
    href: link({ run: place.run, node: id, tab: place.tab }),
    "aria-current": place.node === id ? "true" : undefined,
    "data-node": id,
    draggable: false,
  };
}

function drawCard(view, box) {
  const { node, id, card } = box;
  if (node.kind === "step") return el(".step", { key: node.id, style: frame(box) }, node.caption);
  const state = card?.state ?? "waiting";
  const spent = dollars(card?.usage?.cost_usd) ?? (card?.usage && `${tokens(card.usage)} tok`);
  const caption = card?.command ?? node.caption;
  return el(
    "a.card",
    { ...nodeLink(view, id), key: node.id, style: frame(box), "data-state": state, title: id },
    icon(state),
    el("strong", null, node.name ?? id.split("/").slice(-2).join("/")),
    el(
      "small",
      null,
      card && dotted(card.attempts > 1 && `×${card.attempts}`, elapsed(card, state)),
    ),
    el("span.caption", { class: card?.command && "code", title: caption }, caption),
    card?.exit_code ? el("small.exit", null, `exit ${card.exit_code}`) : el("small", null, spent),
  );
}

function drawContainer(view, box) {
  const { node, id, card, instances, shown } = box;
  const caption = card?.items ? `for, ${plural(instances.length, "item")}` : node.caption;
  return el(
    ".container",
    { key: node.id, style: frame(box), "data-state": card?.state ?? "waiting" },
    el(
      "a.heading",
      nodeLink(view, id),
      icon(card?.state),
      el("strong", null, node.name ?? id),
      el("span.caption", null, caption),
    ),
    shown && drawTiles(view, box),
    shown?.item !== undefined && el(".item", { title: shown.item }, shown.item),
    drawBody(view, box.body),
  );
}

/** A link to the node of an instance that the user most likely wants. */
function instanceLink({ run, place }, box, instance) {
  const nodes = box.node.bodies[instance.body].filter(({ kind }) => kind !== "step");
  const ids = nodes.map((node) => idOf(node, instance.id));
  const same = isWithin(place.node, box.shown.id) && place.node.replace(box.shown.id, instance.id);
  const node =
    ids.find((id) => run.groups.get(id) === "failed") ??
    (run.cards.has(same) ? same : (ids[0] ?? instance.id));
  return link({ run: place.run, node, tab: place.tab });
}

function drawTiles(view, box) {
  const { instances, shown, tiles } = box;
  const first = Math.floor(instances.indexOf(shown) / PAGE) * PAGE;
  const tile = (instance) => {
    const state = instance.state ?? "waiting";
    const props = {
      href: instanceLink(view, box, instance),
      title: dotted(instance.id, state, instance.item),
      "data-state": state,
      "aria-current": instance === shown ? "true" : undefined,
      tabIndex: tiles.isDense && instance !== shown ? -1 : undefined,
      draggable: false,
    };
    return el("a.tile", props, !tiles.isDense && instance.key);
  };
  const style = {
    gridTemplateColumns: `repeat(${tiles.columns}, ${tiles.across}px)`,
    gridAutoRows: `${tiles.down}px`,
  };
  return [
    tiles.isDense && drawSummary(view, box, first),
    el(
      ".tiles",
      { style, class: tiles.isDense && "dense" },
      instances.slice(first, first + PAGE).map(tile),
    ),
  ];
}

/** How many instances are in each state. Each count leads to the next such instance. */
function drawSummary(view, box, first) {
  const { instances, shown } = box;
  const byState = Map.groupBy(instances, ({ state }) => state);
  const chip = (state) => {
    const members = byState.get(state);
    const next = members.find(({ key }) => Number(key) > Number(shown.key)) ?? members[0];
    const props = {
      href: instanceLink(view, box, next),
      "data-state": state,
      title: "Show the next",
    };
    return el("a.badge", props, `${count(members.length)} ${state}`);
  };
  const turn = (label, text, to) =>
    instances[to] && el("a", { href: instanceLink(view, box, instances[to]), title: label }, text);
  const last = Math.min(first + PAGE, instances.length) - 1;
  return el(
    ".summary",
    null,
    STATES.filter((state) => byState.has(state)).map(chip),
    instances.length > PAGE &&
      el(
        "span.pager",
        null,
        turn("Earlier items", "‹", first - PAGE),
        `${count(first)}–${count(last)}`,
        turn("Later items", "›", first + PAGE),
      ),
  );
}
