// How each kind of row is drawn on a Timeline.

const HATCH_SPACING = 9;
const ARROW_SPACING = 14;
const ARROW_BUDGET = 4000;

function paintFaultShade(view, row) {
  const lane = view.lanes.find((lane) => lane.name === row.lane);
  view.visit(row, row.all, 1, (index) => {
    const [left, width] = view.extent(row, index);
    view.box("fault", left, lane.top, width, lane.bottom - lane.top, 0.12);
  });
}

function paintDown(view, row) {
  const { pen } = view;
  const height = row.bottom - row.top;
  view.visit(row, row.all, 1, (index) => {
    const [left, width] = view.extent(row, index);
    view.box("down", left, row.top, width, height, 0.14);
    pen.save();
    pen.beginPath();
    pen.rect(left, row.top, width, height);
    pen.clip();
    pen.beginPath();
    for (let x = left - height; x < left + width; x += HATCH_SPACING) {
      pen.moveTo(x, row.bottom);
      pen.lineTo(x + height, row.top);
    }
    pen.globalAlpha = 0.3;
    pen.strokeStyle = view.colour("down");
    pen.stroke();
    pen.restore();
    view.write("text", row.label(index).name, left + 9, row.bottom - 13, width - 14);
  });
}

function paintSpans(view, row) {
  const height = row.bottom - row.top;
  const paint = (leastWidth) => (index) => {
    const { name, state } = row.label(index);
    const [left, width] = view.extent(row, index);
    const colour = state || row.kind;
    view.box(colour, left, row.top, Math.max(width > 3 ? width - 1 : width, leastWidth), height);
    const ink = colour === "call" ? "text" : "on-colour";
    view.write(ink, name, left + 4, row.top + height / 2 + 0.5, width - 8);
  };
  view.visit(row, row.all, 1, paint(row.kind === "fault" ? 3 : 1.5));
  view.visit(row, row.troubled, 1, paint(3));
}

function paintTensors(view, row) {
  const { pen } = view;
  const arrows = row.countBetween(view.from, view.to);
  // Arrows fade as they crowd, or they would paint over the calls.
  pen.globalAlpha = clamp(view.plotWidth / ARROW_SPACING / view.arrowsInView, 0.1, 0.9);
  pen.fillStyle = view.colour("tensor");
  const share = (ARROW_BUDGET * arrows) / view.arrowsInView;
  const spacing = view.arrowsInView > ARROW_BUDGET ? Math.max(view.plotWidth / share, 4) : 1;
  const back = row.bottom > row.top ? -6 : 6;
  view.visit(row, row.all, spacing, (index) => {
    const x = view.xOf(row.starts[index]);
    pen.fillRect(x - 0.5, row.top, 1, row.bottom - row.top + back);
    fillPolygon(pen, x, row.bottom, [[0, 0], [-3, back], [3, back]]);
  });
  pen.globalAlpha = 1;
}

function paintHits(view, row) {
  const { pen } = view;
  pen.strokeStyle = view.colour("hit");
  view.visit(row, row.all, 4, (index) => {
    const [x, y] = [view.xOf(row.starts[index]), row.bottom];
    view.box("hit", x - 0.5, row.top, 1, y - row.top, 0.55);
    pen.beginPath();
    for (const slope of [-4, 4]) {
      pen.moveTo(x - 4, y - slope);
      pen.lineTo(x + 4, y + slope);
    }
    pen.lineWidth = 2;
    pen.stroke();
    pen.lineWidth = 1;
  });
}

function paintInstants(view, row) {
  const { pen } = view;
  const y = (row.top + row.bottom) / 2;
  const shape = ["update", "checkpoint"].includes(row.kind) ? row.kind : "other";
  pen.fillStyle = view.colour(shape);
  view.visit(row, row.all, 3, (index) => {
    const x = view.xOf(row.starts[index]);
    if (shape === "checkpoint") return fillPolygon(pen, x, y, [[0, -6], [6, 0], [0, 6], [-6, 0]]);
    if (shape === "other") return fillPolygon(pen, x, y, [[0, -4], [4, 4], [-4, 4]]);
    pen.beginPath();
    pen.arc(x, y, 3, 0, 2 * Math.PI);
    pen.fill();
  });
}

function fillPolygon(pen, x, y, corners) {
  pen.beginPath();
  for (const [dx, dy] of corners) pen.lineTo(x + dx, y + dy);
  pen.fill();
}

// From back to front: which rows each layer takes, and how it paints them.
const LAYERS = [
  [(row) => row.kind === "fault", paintFaultShade],
  [(row) => row.kind === "down", paintDown],
  [(row) => row.kind === "tensor", paintTensors],
  [(row) => row.isStacked, paintSpans],
  [(row) => row.isInstant && row.kind !== "checkpoint", paintInstants],
  [(row) => row.kind === "checkpoint", paintInstants],
  [(row) => row.kind === "hit", paintHits],
];
