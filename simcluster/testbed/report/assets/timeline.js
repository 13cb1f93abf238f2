// The timeline: which period is in view, its axis and lanes, and what lies under the pointer.

const GUTTER = 104;
const AXIS_HEIGHT = 24;
const SHORTEST_PERIOD = 20;
const TICK_SPACING = 90;
const REACH = 4;

function formatLength(microseconds) {
  if (microseconds < 1e3) return `${Math.round(microseconds)} µs`;
  const [unit, size] = microseconds < 1e6 ? ["ms", 1e3] : ["s", 1e6];
  return `${(microseconds / size).toFixed(2)} ${unit}`;
}

const formatTime = (microseconds, digits = 6) => `${(microseconds / 1e6).toFixed(digits)} s`;

class Timeline extends Surface {
  constructor(section, data) {
    super(section);
    this.rows = data.rows.map((columns) => new Row(columns, data));
    this.lanes = arrangeLanes(data.lanes, this.rows);
    this.fullHeight = this.lanes.at(-1).bottom;
    this.limits = [-0.01 * data.end, 1.01 * data.end];
    this.scroll = 0;
    this.canvas.style.height = `min(${AXIS_HEIGHT + this.fullHeight}px, 80vh)`;
    // Open on the calls and faults, without the idle time before and after them.
    const calls = this.rows.filter((row) => row.kind === "call" || row.kind === "fault");
    if (!calls.length) this.fit();
    else {
      const first = calls.reduce((time, row) => Math.min(time, row.starts[0]), Infinity);
      const last = calls.reduce((time, row) => Math.max(time, row.ends.at(-1)), 0);
      this.showAround(first, last, 0.02 * (last - first));
    }
  }

  get plotWidth() {
    return Math.max(this.width - GUTTER, 1);
  }

  get timePerPixel() {
    return (this.to - this.from) / this.plotWidth;
  }

  get visibleHeight() {
    return this.height - AXIS_HEIGHT;
  }

  xOf(time) {
    return GUTTER + (time - this.from) / this.timePerPixel;
  }

  timeAt(x) {
    return this.from + (x - GUTTER) * this.timePerPixel;
  }

  // The left edge and the width of the part of a mark that is in view.
  extent(row, index) {
    const left = Math.max(this.xOf(row.starts[index]), GUTTER);
    return [left, Math.max(Math.min(this.xOf(row.ends[index]), this.width) - left, 1)];
  }

  visit(row, indices, pixels, visitor) {
    row.visit(indices, this.from, this.to, pixels * this.timePerPixel, visitor);
  }

  show(from, period) {
    const [first, last] = this.limits;
    period = clamp(period, SHORTEST_PERIOD, last - first);
    this.from = clamp(from, first, last - period);
    this.to = this.from + period;
    this.status.value = `${formatTime(Math.max(this.from, 0))} to ${formatTime(this.to)}`;
  }

  showAround(start, end, margin) {
    this.show(start - margin, end - start + 2 * margin);
  }

  // Bring a fault into view, with what led to it and what followed.
  jumpTo(start, end) {
    this.showAround(start, end, Math.max(0.6 * (end - start), 2000));
    const row = this.rows.find((row) => row.kind === "fault" && row.starts.includes(start));
    this.pan(0, this.scroll - (row.top - this.visibleHeight / 2));
    this.redraw();
  }

  fit() {
    this.show(-Infinity, Infinity);
  }

  zoom(factor, x) {
    const anchor = this.timeAt(Math.max(x, GUTTER));
    const period = Math.max((this.to - this.from) / factor, SHORTEST_PERIOD);
    this.show(anchor - ((anchor - this.from) * period) / (this.to - this.from), period);
  }

  pan(dx, dy) {
    this.show(this.from - dx * this.timePerPixel, this.to - this.from);
    this.scroll = clamp(this.scroll - dy, 0, this.fullHeight - this.visibleHeight);
  }

  isInView({ top, bottom }) {
    const [upper, lower] = [Math.min(top, bottom), Math.max(top, bottom)];
    return lower >= this.scroll && upper <= this.scroll + this.visibleHeight;
  }

  draw() {
    const { pen } = this;
    const lanes = this.lanes.filter((lane) => this.isInView(lane));
    const rows = this.rows.filter((row) => this.isInView(row));
    const ticks = this.ticks();
    this.arrowsInView = rows
      .filter((row) => row.kind === "tensor")
      .reduce((sum, row) => sum + row.countBetween(this.from, this.to), 0);
    pen.save();
    pen.translate(0, AXIS_HEIGHT - this.scroll);
    for (const { x } of ticks) this.box("line", x, this.scroll, 1, this.height, 0.5);
    for (const [takes, paint] of LAYERS) rows.filter(takes).forEach((row) => paint(this, row));
    this.outlineSelection();
    pen.font = BOLD_FONT;
    for (const { name, top, bottom } of lanes) {
      this.box("stripe", 0, top, GUTTER, bottom - top);
      this.box("line", 0, bottom - 1, this.width, 1);
      this.write("text", name, 10, Math.min(Math.max(top, this.scroll) + 14, bottom), GUTTER - 14);
    }
    pen.restore();
    this.drawAxis(ticks);
    this.drawScrollMark();
  }

  ticks() {
    const rough = TICK_SPACING * this.timePerPixel;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = [1, 2, 5, 10].find((multiple) => multiple * power >= rough) * power;
    const digits = clamp(6 - Math.floor(Math.log10(step)), 0, 6);
    const ticks = [];
    for (let time = Math.ceil(Math.max(this.from, 0) / step) * step; time < this.to; time += step) {
      ticks.push({ x: Math.round(this.xOf(time)), text: formatTime(time, digits) });
    }
    return ticks;
  }

  drawAxis(ticks) {
    this.box("stripe", 0, 0, this.width, AXIS_HEIGHT);
    this.box("line", 0, AXIS_HEIGHT - 1, this.width, 1);
    this.box("line", GUTTER - 1, 0, 1, this.height);
    for (const { x, text } of ticks) {
      this.box("line", x, 6, 1, AXIS_HEIGHT - 6);
      this.write("muted", text, x + 5, AXIS_HEIGHT / 2, TICK_SPACING);
    }
  }

  drawScrollMark() {
    const share = this.visibleHeight / this.fullHeight;
    if (share >= 1) return;
    this.box("muted", 0, AXIS_HEIGHT + this.scroll * share, 4, this.visibleHeight * share, 0.6);
  }

  outlineSelection() {
    if (!this.selected) return;
    const { row, index } = this.selected;
    const margin = row.isArrow || row.isInstant ? 5 : 0;
    const [left, right] = [this.xOf(row.starts[index]), this.xOf(row.ends[index])];
    this.pen.strokeStyle = this.colour("text");
    this.pen.strokeRect(left - margin, row.top, right - left + 2 * margin, row.bottom - row.top);
  }

  // The front layer wins, and within it the nearest mark. Arrows win over a shaded background.
  itemAt(x, canvasY) {
    if (x < GUTTER || canvasY < AXIS_HEIGHT) return null;
    const [y, time] = [canvasY - AXIS_HEIGHT + this.scroll, this.timeAt(x)];
    const reach = REACH * this.timePerPixel;
    const under = this.rows.filter((row) => (y - row.top) * (y - row.bottom) <= 0);
    for (const [takes] of LAYERS.toReversed()) {
      let best = null;
      for (const row of under.filter(takes)) {
        row.visit(row.all, time - reach, time + reach, 0, (index) => {
          const gap = Math.max(row.starts[index] - time, time - row.ends[index], 0);
          // A troubled mark is drawn wider than it is, and over its neighbours.
          const distance = row.label(index).state ? gap - reach / 2 : gap;
          if (!best || distance < best.distance) best = { row, index, distance };
        });
      }
      if (best) return best;
    }
    return null;
  }

  describe({ row, index }) {
    const { name, state, details, stepId } = row.label(index);
    const length = row.lengths[index];
    const where = row.isArrow ? `${row.lane} → ${row.receiver}` : row.lane;
    return [
      name.startsWith(row.kind) ? name : `${row.kind} ${name}`,
      { failed: "FAILED", unanswered: "NEVER ANSWERED" }[state],
      `${where} at ${formatTime(row.starts[index])}${length ? ` for ${formatLength(length)}` : ""}`,
      details,
      stepId && `step_id: ${stepId}`,
    ].filter(Boolean).join("\n");
  }
}
