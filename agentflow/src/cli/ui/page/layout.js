// Places a run's nodes. A `for`, `loop` or `if` is a box that shows one of its instances at a time,
// so the drawing is as large as the graph's source, however many nodes the run has.

import { idOf } from "./data.js";
import { Graph, layout } from "./vendor/dagre.esm.js";

const CARD = { width: 216, height: 56 };
const STEP = { width: 84, height: 26 };
const PADDING = 14;
const HEADER = 40;
const CAPTION = 26;
/** The most tiles that one box draws at once. */
export const PAGE = 1000;

const linked = new WeakMap();

/**
 * Lays out the nodes of one body. `choose(id, instances)` picks the instance that a box shows.
 * Boxes and edges are placed relative to the body.
 */
export function layOut(run, nodes, prefix, choose) {
  const boxes = nodes.map((node) => {
    const id = idOf(node, prefix);
    const size = node.kind === "step" ? STEP : CARD;
    const box = { node, id, card: run.cards.get(id) };
    return { ...box, ...(node.bodies.length ? container(run, box, choose) : size) };
  });
  if (!linked.has(nodes)) linked.set(nodes, linksOf(nodes));
  const links = linked.get(nodes);
  const { places, paths, width, height } = place(
    boxes.map(({ width, height }) => ({ width, height })),
    links,
  );
  return {
    width,
    height,
    boxes: boxes.map((box, position) => ({ ...box, ...places[position] })),
    edges: links.map(([from, to], position) => ({
      points: paths[position],
      from: boxes[from].id,
      to: boxes[to].id,
    })),
  };
}

/** An edge into a box's inner node is drawn to the box. */
const needs = (node) => [...node.needs, ...node.bodies.flat().flatMap(needs)];

/** Pairs of positions. An edge that a longer path implies is left out, as it would only clutter. */
function linksOf(nodes) {
  const index = new Map(nodes.map((node, position) => [node.id, position]));
  const ancestors = [];
  return nodes.flatMap((node, to) => {
    const parents = [...new Set(needs(node))].flatMap((id) => index.get(id) ?? []);
    const implied = new Set(parents.flatMap((from) => ancestors[from]));
    ancestors[to] = [...new Set([...implied, ...parents])];
    return parents.filter((from) => !implied.has(from)).map((from) => [from, to]);
  });
}

function container(run, { node, id, card }, choose) {
  const instances = instancesOf(run, node, id, card);
  const shown = instances.length ? choose(id, instances) : undefined;
  const prefix = shown?.id ?? (node.kind === "graph" ? id : `${id}/…`);
  const body = layOut(run, node.bodies[shown?.body ?? 0], prefix, choose);
  const tiles = tileGrid(instances, body.width);
  const top = HEADER + tiles.height + (shown?.item === undefined ? 0 : CAPTION);
  const width = Math.max(body.width, tiles.width, CARD.width) + 2 * PADDING;
  return {
    instances,
    shown,
    tiles,
    body: { ...body, x: (width - body.width) / 2, y: top },
    width,
    height: top + body.height + PADDING,
  };
}

function instancesOf(run, node, id, card) {
  const instance = (key, body = 0, item) => {
    const own = `${id}/${key}`;
    return { key: String(key), id: own, body, item, state: run.groups.get(own) };
  };
  switch (node.kind) {
    case "for":
      return (card?.items ?? []).map((item, position) => instance(position, 0, item));
    case "unrolled":
      return node.bodies.map((_, body) => instance(body, body));
    case "if":
      return node.bodies.map((_, body) => instance(["then", "else"][body], body));
    case "loop": {
      const rounds = [];
      while (run.groups.has(`${id}/${rounds.length + 1}`)) rounds.push(instance(rounds.length + 1));
      return rounds;
    }
    default:
      return [];
  }
}

/** A few instances get tiles with labels. Many get small squares. */
function tileGrid(instances, bodyWidth) {
  const total = Math.min(instances.length, PAGE);
  if (total === 0) return { width: 0, height: 0 };
  const isDense = total > 40;
  const [across, down] = isDense ? [11, 11] : [instances[0].key === "then" ? 50 : 30, 26];
  const fitting = Math.floor(bodyWidth / across);
  const columns = isDense ? (total > 300 ? 50 : 25) : Math.max(fitting, total > 14 ? 10 : 0);
  return {
    isDense,
    columns,
    across,
    down,
    width: Math.max(Math.min(columns, total) * across, isDense ? 340 : 0),
    height: Math.ceil(total / columns) * down + 8 + (isDense ? 28 : 0),
  };
}

const placed = new Map();

/** Runs dagre, once for each distinct set of sizes and links. */
function place(sizes, links) {
  const key = JSON.stringify([sizes, links]);
  if (!placed.has(key)) placed.set(key, runDagre(sizes, links));
  return placed.get(key);
}

function runDagre(sizes, links) {
  if (sizes.length === 0) return { places: [], paths: [], width: CARD.width, height: 0 };
  const graph = new Graph().setGraph({ ranksep: 38, nodesep: 22, edgesep: 14 });
  sizes.forEach((size, position) => graph.setNode(`n${position}`, { ...size }));
  for (const [from, to] of links) graph.setEdge(`n${from}`, `n${to}`, {});
  layout(graph);

  const nodes = sizes.map((_, position) => graph.node(`n${position}`));
  const { width, height } = graph.graph();
  return {
    width,
    height,
    places: nodes.map(({ x, y, width, height }) => ({ x: x - width / 2, y: y - height / 2 })),
    paths: links.map(([from, to]) => {
      const between = graph.edge(`n${from}`, `n${to}`).points.slice(1, -1);
      return route(nodes, nodes[from], between, nodes[to]);
    }),
  };
}

/**
 * Dagre gives a point in each row that an edge crosses and in each gap between rows. The edge runs
 * straight through the rows, so that it bends only in the gaps and never cuts across a tall box.
 */
function route(nodes, from, between, to) {
  const reach = (y) => Math.max(0, ...nodes.filter((n) => n.y === y).map((n) => n.height / 2));
  const lanes = between.filter((_, position) => position % 2);
  const port = (node, { x }) => {
    const room = node.width / 2 - 28;
    return node.x + Math.max(-room, Math.min(room, x - node.x)) * (lanes.length ? 1 : 0.3);
  };
  const [start, end] = [port(from, lanes[0] ?? to), port(to, lanes.at(-1) ?? from)];
  return [
    [start, from.y + from.height / 2],
    [start, from.y + reach(from.y)],
    ...lanes.flatMap(({ x, y }) => [
      [x, y - reach(y)],
      [x, y + reach(y)],
    ]),
    [end, to.y - reach(to.y)],
    [end, to.y - to.height / 2],
  ];
}
