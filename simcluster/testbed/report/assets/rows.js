// The timeline's data: rows of marks, and where each row lies in its lane. Times are microseconds.

const TRACK_HEIGHT = 17;
const LANE_PADDING = 5;
const STACKED_KINDS = ["fault", "step", "call"];
const ARROW_KINDS = ["tensor", "hit"];

// Marks in order, none overlapping another, so that both starts and ends can be bisected.
class Row {
  constructor(columns, tables) {
    Object.assign(this, columns, { tables });
    let time = 0;
    this.starts = Float64Array.from(columns.gaps, (gap) => (time += gap));
    this.ends = this.starts.map((start, index) => start + columns.lengths[index]);
    this.isStacked = STACKED_KINDS.includes(this.kind);
    this.isArrow = ARROW_KINDS.includes(this.kind);
    this.isInstant = !this.isStacked && !this.isArrow && this.kind !== "down";
    // Troubled marks are also listed apart, so that no crowd of sound ones can hide them.
    this.all = [...this.starts.keys()];
    this.troubled = this.all.filter((index) => this.label(index).state);
  }

  label(index) {
    const [name, state, details] = this.tables.labels[this.labels[index]];
    return { name, state, details, stepId: this.tables.stepIds[this.stepIds[index]] };
  }

  // Visit the marks among `indices` that touch a period, but only one in each `grain` of time.
  // That bounds the cost of drawing by the canvas's width, however long the history is.
  visit(indices, from, to, grain, visitor) {
    let position = this.firstReaching(indices, from, 0);
    while (position < indices.length && this.starts[indices[position]] <= to) {
      const index = indices[position];
      visitor(index);
      position = this.firstReaching(indices, this.ends[index] + grain, position + 1);
    }
  }

  firstReaching(indices, time, low) {
    let high = indices.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.ends[indices[middle]] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  countBetween(from, to) {
    return this.firstReaching(this.all, to, 0) - this.firstReaching(this.all, from, 0);
  }
}

// Each lane stacks its spans, then has one line for instants, where arrows also start and end.
// Every row gets a `top` and a `bottom`; an arrow goes from the first to the second.
function arrangeLanes(names, rows) {
  const lanes = new Map(names.map((name) => [name, { name, rows: [] }]));
  for (const row of rows) lanes.get(row.lane).rows.push(row);
  let y = 0;
  for (const lane of lanes.values()) {
    lane.top = y;
    y += LANE_PADDING;
    for (const kind of STACKED_KINDS) {
      for (const row of lane.rows.filter((row) => row.kind === kind)) {
        Object.assign(row, { top: y, bottom: y + TRACK_HEIGHT - 2 });
        y += TRACK_HEIGHT;
      }
    }
    lane.line = y + TRACK_HEIGHT / 2;
    lane.bottom = y += TRACK_HEIGHT + LANE_PADDING;
  }
  for (const row of rows.filter((row) => !row.isStacked)) {
    const { top, line, bottom } = lanes.get(row.lane);
    if (row.isArrow) Object.assign(row, { top: line, bottom: lanes.get(row.receiver).line });
    else if (row.isInstant) Object.assign(row, { top: line - 6, bottom: line + 6 });
    else Object.assign(row, { top, bottom });
  }
  return [...lanes.values()];
}
