// The partitioned graph: one of the cluster's graphs at a time, which can be searched.

const READABLE_SCALE = 0.75;
const LEAST_SCALE_WITH_TEXT = 0.4;
const GRAPH_MARGIN = 12;
const EDGE_BUDGET = 1500;

function graphTitle({ parts, nodes }) {
  const tasks = parts.length > 1 ? counted(parts.length, "task") : parts[0].task;
  const last = nodes.findLast(([, name, , transfer]) => !transfer && !name.startsWith("_"));
  return `${counted(nodes.length, "node")} on ${tasks}${last ? `: ${last[1]}` : ""}`;
}

class GraphView extends Surface {
  constructor(section, graphs) {
    super(section);
    const choice = section.querySelector("select");
    const search = section.querySelector("input");
    for (const graph of graphs) choice.add(new Option(graphTitle(graph)));
    choice.addEventListener("change", () => this.open(graphs[choice.selectedIndex]));
    search.addEventListener("input", () => this.find(search.value, null));
    search.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.find(search.value, this.selected);
    });
    this.open(graphs[0]);
  }

  open(graph) {
    this.graph = layOut(graph);
    const crossing = this.graph.edges.filter(([source, target]) => source.part !== target.part);
    const omitted = graph.parts.reduce((sum, part) => sum + part.omitted, 0);
    this.status.value = `${counted(crossing.length, "edge")} between tasks`;
    if (omitted) this.status.value += `; ${counted(omitted, "more node")} not kept`;
    this.showFromTop(clamp((this.width - 2 * GRAPH_MARGIN) / this.graph.width, 0.55, 1));
    this.select(null);
  }

  // Go to the first match after a node, wrapping round.
  find(text, after) {
    const { nodes, columns } = this.graph;
    const start = nodes.indexOf(after) + 1;
    const matches = ({ part, name, op }) =>
      `${columns[part].task} ${name} ${op}`.toLowerCase().includes(text.toLowerCase());
    const node = text ? (nodes.slice(start).find(matches) ?? nodes.find(matches)) : null;
    this.select(node);
    if (node) this.centreOn(node);
    else if (text) this.details.textContent = "No node matches.";
  }

  centreOn(node) {
    this.scale = Math.max(this.scale, READABLE_SCALE);
    this.left = this.width / 2 - (node.x + NODE.width / 2) * this.scale;
    this.top = this.height / 2 - (node.y + NODE.height / 2) * this.scale;
  }

  get fittingScale() {
    const { width, height } = this.graph;
    return Math.min((this.width - 2 * GRAPH_MARGIN) / width, this.height / height, 1);
  }

  showFromTop(scale) {
    const left = Math.max((this.width - this.graph.width * scale) / 2, GRAPH_MARGIN);
    Object.assign(this, { scale, top: 0, left });
  }

  fit() {
    this.showFromTop(this.fittingScale);
  }

  zoom(factor, x, y) {
    const scale = clamp(this.scale * factor, this.fittingScale / 2, 3);
    this.left = x - ((x - this.left) * scale) / this.scale;
    this.top = y - ((y - this.top) * scale) / this.scale;
    this.scale = scale;
  }

  pan(dx, dy) {
    this.left += dx;
    this.top += dy;
  }

  // Whether the box around two nodes is partly on the canvas.
  isInView(a, b = a) {
    const overlaps = (one, other, size, offset, room) =>
      (Math.max(one, other) + size) * this.scale + offset >= 0 &&
      Math.min(one, other) * this.scale + offset <= room;
    return (
      overlaps(a.x, b.x, NODE.width, this.left, this.width) &&
      overlaps(a.y, b.y, NODE.height, this.top, this.height)
    );
  }

  draw() {
    const { pen, graph, scale } = this;
    for (const { x, width } of graph.columns) {
      this.box("page", this.left + x * scale, 0, width * scale, this.height);
    }
    pen.save();
    pen.translate(this.left, this.top);
    pen.scale(scale, scale);
    const edges = graph.edges.filter(([source, target]) => this.isInView(source, target));
    this.drawEdges(edges.filter(([a, b]) => a.part === b.part), "other", 1);
    this.drawEdges(edges.filter(([a, b]) => a.part !== b.part), "fault", 1.5);
    this.drawEdges(edges.filter((ends) => ends.includes(this.selected)), "step", 3);
    for (const node of graph.nodes) if (this.isInView(node)) this.drawNode(node);
    pen.restore();
    pen.font = BOLD_FONT;
    for (const { task, size, omitted, x, width } of graph.columns) {
      const [left, right] = [Math.max(this.left + x * scale, 0), this.left + (x + width) * scale];
      if (right < 0 || left > this.width) continue;
      const count = (omitted ? `${size} of ` : "") + counted(size + omitted, "node");
      this.box("line", left, 0, right - left, 24);
      const heading = right - left > 150 ? `${task}, ${count}` : task;
      this.write("text", heading, left + 4, 13, right - left - 4);
    }
  }

  // Where edges are too many to tell apart, an even sample of them looks the same.
  drawEdges(edges, colour, thickness) {
    const { pen } = this;
    pen.strokeStyle = this.colour(colour);
    pen.lineWidth = thickness;
    for (let index = 0; index < edges.length; index += Math.ceil(edges.length / EDGE_BUDGET)) {
      const [source, target] = edges[index];
      const [x0, y0] = [source.x + NODE.width / 2, source.y + NODE.height];
      const [x1, y1] = [target.x + NODE.width / 2, target.y];
      const bend = Math.max((y1 - y0) / 2, 14);
      pen.beginPath();
      pen.moveTo(x0, y0);
      pen.bezierCurveTo(x0, y0 + bend, x1, y1 - bend, x1, y1);
      pen.stroke();
    }
  }

  drawNode(node) {
    const { x, y } = node;
    const isRemote = /^(to|from) /.test(node.transfer);
    const colour = isRemote ? "fault" : node.transfer ? "tensor" : "call";
    if (node === this.selected) this.box("text", x - 3, y - 3, NODE.width + 6, NODE.height + 6);
    this.box(colour, x, y, NODE.width, NODE.height);
    if (this.scale < LEAST_SCALE_WITH_TEXT) return;
    const ink = node.transfer ? "on-colour" : "text";
    const first = isRemote ? node.op : node.transfer || node.op;
    const second = isRemote ? node.transfer : node.name;
    this.pen.font = BOLD_FONT;
    this.write(ink, first, x + 5, y + 9, NODE.width - 10);
    this.pen.font = FONT;
    this.write(ink, second, x + 5, y + 22, NODE.width - 10);
  }

  itemAt(canvasX, canvasY) {
    const [x, y] = [(canvasX - this.left) / this.scale, (canvasY - this.top) / this.scale];
    const within = (value, start, size) => value >= start && value <= start + size;
    return this.graph.nodes.find(
      (node) => within(x, node.x, NODE.width) && within(y, node.y, NODE.height),
    );
  }

  describe(node) {
    const taskOf = ({ part }) => this.graph.columns[part].task;
    const nameOf = (other) => other.name + (other.part === node.part ? "" : ` on ${taskOf(other)}`);
    const list = (title, others) => others.length && `${title}: ${others.map(nameOf).join(", ")}`;
    return [
      node.name,
      `${node.op} on ${taskOf(node)}${node.transfer && `, ${node.transfer}`}`,
      list("inputs", node.inputs),
      list("used by", node.outputs),
    ].filter(Boolean).join("\n");
  }
}
