// Pan and zoom by mouse, trackpad, touch and keyboard.

/** @typedef {{x: number, y: number, width: number, height: number}} Area */

export class Camera {
  /** @param {HTMLElement} canvas @param {() => void} moved Called at most once a frame. */
  constructor(canvas, moved) {
    this.canvas = canvas;
    this.moved = moved;
    /** A point p of the picture shows at p * scale + (x, y). */
    this.x = this.y = 0;
    this.scale = 1;
    this.waiting = false;
    /** Whether the last press became a drag, and so is no click. */
    this.dragged = false;
    this.listen();
  }

  changed() {
    if (this.waiting) return;
    this.waiting = true;
    requestAnimationFrame(() => {
      this.waiting = false;
      this.moved();
    });
  }

  /** @param {number} dx @param {number} dy */
  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.changed();
  }

  /** @param {number} factor Around a point of the canvas, by default its centre. */
  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const ratio = Math.max(1e-5, Math.min(8, this.scale * factor)) / this.scale;
    this.scale *= ratio;
    this.pan((x - this.x) * (1 - ratio), (y - this.y) * (1 - ratio));
  }

  /** @param {Area} area Fit it, or as much of its beginning as `least` allows. */
  show(area, least = 1e-5) {
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    this.scale = Math.max(
      least,
      Math.min(1.4, (width - 32) / area.width, (height - 64) / area.height),
    );
    this.x = Math.max(16, (width - area.width * this.scale) / 2) - area.x * this.scale;
    this.y = Math.max(16, (height - 32 - area.height * this.scale) / 2) - area.y * this.scale;
    this.changed();
  }

  /** @returns {Area} What shows, with `margin` screens around it. */
  area(margin = 0) {
    const [width, height] = [
      this.canvas.clientWidth / this.scale,
      this.canvas.clientHeight / this.scale,
    ];
    return {
      x: -this.x / this.scale - width * margin,
      y: -this.y / this.scale - height * margin,
      width: width * (1 + 2 * margin),
      height: height * (1 + 2 * margin),
    };
  }

  /** @param {MouseEvent} event Its place on the canvas. */
  pointer(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  listen() {
    /** @type {Map<number, number[]>} */
    const pressed = new Map();
    this.canvas.addEventListener("pointerdown", (event) => {
      if (event.button === 0) pressed.set(event.pointerId, this.pointer(event));
      this.dragged = false;
    });
    addEventListener("pointermove", (event) => {
      const [old, now] = [pressed.get(event.pointerId), this.pointer(event)];
      if (!old || (!this.dragged && Math.hypot(now[0] - old[0], now[1] - old[1]) < 4)) return;
      this.dragged = true;
      this.canvas.setPointerCapture(event.pointerId);
      pressed.set(event.pointerId, now);
      const other = [...pressed.values()].find((place) => place !== now);
      const distance = (/** @type {number[]} */ [x, y]) =>
        Math.hypot(x - (other?.[0] ?? 0), y - (other?.[1] ?? 0));
      if (other) this.zoom(distance(now) / (distance(old) || 1), other[0], other[1]);
      else this.pan(now[0] - old[0], now[1] - old[1]);
    });
    addEventListener("pointerup", (event) => pressed.delete(event.pointerId));
    addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
    this.canvas.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        const [dx, dy] = [event.deltaX, event.deltaY].map(
          (delta) => delta * (event.deltaMode ? 24 : 1),
        );
        const [x, y] = this.pointer(event);
        // A pinch on a trackpad arrives as a wheel with Ctrl, in much smaller steps than a mouse's.
        if (event.ctrlKey || event.metaKey)
          this.zoom(Math.exp(-Math.max(-25, Math.min(25, dy)) / 100), x, y);
        else if (event.shiftKey && !dx) this.pan(-dy, 0);
        else this.pan(-dx, -dy);
      },
      { passive: false },
    );
    new ResizeObserver(() => this.changed()).observe(this.canvas);
  }
}
