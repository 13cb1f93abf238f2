// A canvas that zooms, pans and explains what is under the pointer.

const FONT = "11px system-ui, sans-serif";
const BOLD_FONT = "600 12px system-ui, sans-serif";
const ZOOM_STEP = 1.6;
const PAN_STEP = 80;
const CLICK_SLACK = 4;

const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Subclasses supply draw(), fit(), zoom(factor, x, y), pan(dx, dy), itemAt(x, y), describe(item).
class Surface {
  constructor(section) {
    this.canvas = section.querySelector("canvas");
    this.pen = this.canvas.getContext("2d");
    this.status = section.querySelector("output");
    this.details = section.querySelector(".details");
    this.tooltip = document.getElementById("tooltip");
    this.selected = null;
    this.colours = new Map();
    this.measure();
    this.listenToPointer();
    this.listenToButtonsAndKeys(section);
    new ResizeObserver(() => {
      this.measure();
      this.redraw();
    }).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.colours.clear();
      this.redraw();
    });
  }

  measure() {
    this.width = this.canvas.clientWidth;
    this.height = this.canvas.clientHeight;
  }

  colour(name) {
    if (!this.colours.has(name)) {
      this.colours.set(name, getComputedStyle(this.canvas).getPropertyValue(`--${name}`));
    }
    return this.colours.get(name);
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      // Setting the size also clears the canvas and resets the pen.
      this.canvas.width = this.width * devicePixelRatio;
      this.canvas.height = this.height * devicePixelRatio;
      this.pen.scale(devicePixelRatio, devicePixelRatio);
      this.pen.textBaseline = "middle";
      this.pen.font = FONT;
      this.draw();
    });
  }

  select(item) {
    this.selected = item;
    this.details.textContent = item ? this.describe(item) : "";
    this.redraw();
  }

  box(colour, x, y, width, height, opacity = 1) {
    this.pen.globalAlpha = opacity;
    this.pen.fillStyle = this.colour(colour);
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }

  // Cut to fit. A text of which too little would be left is not written.
  write(colour, text, x, y, room) {
    if (room < 24) return;
    const width = this.pen.measureText(text).width;
    const kept = Math.floor((text.length * room) / width) - 2;
    if (width > room && kept < 5) return;
    this.pen.fillStyle = this.colour(colour);
    this.pen.fillText(width > room ? `${text.slice(0, kept)}…` : text, x, y, room);
  }

  listenToPointer() {
    const canvas = this.canvas;
    let drag = null;
    const turnWheel = (event) => {
      event.preventDefault();
      const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
      const [dx, dy] = [event.deltaX * pixels, event.deltaY * pixels];
      if (event.shiftKey) this.pan(0, -(dx + dy));
      else if (Math.abs(dx) > Math.abs(dy)) this.pan(-dx, 0);
      else this.zoom(ZOOM_STEP ** (-dy / 120), event.offsetX, event.offsetY);
      this.tooltip.hidden = true;
      this.redraw();
    };
    canvas.addEventListener("wheel", turnWheel, { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      drag = { x: event.clientX, y: event.clientY, distance: 0 };
      this.tooltip.hidden = true;
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!drag) return this.hover(event);
      const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
      drag = { x: event.clientX, y: event.clientY, distance: drag.distance + Math.hypot(dx, dy) };
      this.pan(dx, dy);
      this.redraw();
    });
    canvas.addEventListener("pointerup", (event) => {
      if (drag?.distance < CLICK_SLACK) this.select(this.itemAt(event.offsetX, event.offsetY));
    });
    canvas.addEventListener("lostpointercapture", () => (drag = null));
    canvas.addEventListener("pointerleave", () => (this.tooltip.hidden = true));
  }

  hover({ offsetX, offsetY, clientX, clientY }) {
    const item = this.itemAt(offsetX, offsetY);
    const tooltip = this.tooltip;
    tooltip.hidden = !item;
    if (!item) return;
    tooltip.textContent = this.describe(item);
    // It opens towards the middle of the window, where there is room.
    const [isLeft, isAbove] = [clientX < innerWidth / 2, clientY < innerHeight / 2];
    Object.assign(tooltip.style, {
      left: isLeft ? `${clientX + 14}px` : "",
      right: isLeft ? "" : `${innerWidth - clientX + 14}px`,
      top: isAbove ? `${clientY + 14}px` : "",
      bottom: isAbove ? "" : `${innerHeight - clientY + 14}px`,
    });
  }

  listenToButtonsAndKeys(section) {
    const zoomBy = (factor) => () => this.zoom(factor, this.width / 2, this.height / 2);
    const actions = { in: zoomBy(ZOOM_STEP), out: zoomBy(1 / ZOOM_STEP), fit: () => this.fit() };
    const keys = {
      "+": actions.in,
      "=": actions.in,
      "-": actions.out,
      0: actions.fit,
      ArrowLeft: () => this.pan(PAN_STEP, 0),
      ArrowRight: () => this.pan(-PAN_STEP, 0),
      ArrowUp: () => this.pan(0, PAN_STEP),
      ArrowDown: () => this.pan(0, -PAN_STEP),
      Escape: () => this.select(null),
    };
    for (const button of section.querySelectorAll("[data-action]")) {
      button.addEventListener("click", () => {
        actions[button.dataset.action]();
        this.redraw();
      });
    }
    section.addEventListener("keydown", (event) => {
      const isForOthers = event.ctrlKey || event.metaKey || event.target.matches("input, select");
      if (isForOthers || !keys[event.key]) return;
      event.preventDefault();
      keys[event.key]();
      this.redraw();
    });
  }
}
