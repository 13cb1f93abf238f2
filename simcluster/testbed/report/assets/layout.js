// Place a graph: a column for each task, and each node below the nodes that feed it.

const NODE = { width: 132, height: 30 };
const CELL = { width: 142, height: 46 };
const COLUMN_GAP = 28;
const HEADING_HEIGHT = 30;

function layOut(graph) {
  const nodes = graph.nodes.map(([part, name, op, transfer]) => {
    return { part, name, op, transfer, inputs: [], outputs: [], depth: 0 };
  });
  const edges = graph.edges.map(([source, target]) => [nodes[source], nodes[target]]);
  for (const [source, target] of edges) {
    source.outputs.push(target);
    target.inputs.push(source);
  }
  const layers = layersOf(nodes);
  // A broad layer wraps, which keeps a column of thousands of nodes from becoming a thin strip.
  const columns = graph.parts.map((part) => ({ ...part, size: 0, across: 1 }));
  for (const node of nodes) columns[node.part].size++;
  for (const [part, group] of layers.flatMap((layer) => [...layer])) {
    const most = Math.max(3, Math.ceil(Math.sqrt(columns[part].size) / 2));
    columns[part].across = clamp(group.length, columns[part].across, most);
  }
  let width = 0;
  for (const column of columns) {
    Object.assign(column, { x: width, width: column.across * CELL.width + 10 });
    width += column.width + COLUMN_GAP;
  }
  let height = HEADING_HEIGHT + 10;
  for (const layer of layers) {
    const lines = [...layer].map(([part, group]) => placeGroup(group, columns[part], height));
    height += Math.max(...lines) * CELL.height;
  }
  return { nodes, edges, columns, width: width - COLUMN_GAP, height };
}

// For each depth, the nodes of each part.
function layersOf(nodes) {
  const goesForward = (source) => !source.op.endsWith("NextIteration");
  const unmet = new Map(nodes.map((node) => [node, node.inputs.filter(goesForward).length]));
  const ready = nodes.filter((node) => !unmet.get(node));
  for (const node of ready) {
    for (const next of goesForward(node) ? node.outputs : []) {
      next.depth = Math.max(next.depth, node.depth + 1);
      unmet.set(next, unmet.get(next) - 1);
      if (!unmet.get(next)) ready.push(next);
    }
  }
  // Constants and feeds sink to just above their first use.
  for (const node of nodes.filter((node) => !node.inputs.length && node.outputs.length)) {
    node.depth = node.outputs.reduce((least, next) => Math.min(least, next.depth), Infinity) - 1;
  }
  const layers = [];
  for (const node of nodes) {
    const layer = (layers[Math.max(node.depth, 0)] ??= new Map());
    if (!layer.has(node.part)) layer.set(node.part, []);
    layer.get(node.part).push(node);
  }
  return layers.filter(Boolean);
}

// Nodes go under their inputs, so that fewer edges cross. Returns how many lines they take.
function placeGroup(group, column, top) {
  const pull = (node) => node.inputs.find((input) => "x" in input)?.x ?? Number.MAX_VALUE;
  group.sort((a, b) => pull(a) - pull(b));
  const indent = ((column.across - Math.min(group.length, column.across)) * CELL.width) / 2;
  group.forEach((node, index) => {
    node.x = column.x + 10 + indent + (index % column.across) * CELL.width;
    node.y = top + Math.floor(index / column.across) * CELL.height;
  });
  return Math.ceil(group.length / column.across);
}
