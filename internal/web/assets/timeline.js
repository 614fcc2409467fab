// A line for each device, and under it a canvas with a row for each phase. Times are in microseconds.

const PHASES = ["read", "upload", "kernel", "download", "write"];
const GUTTER = 68, AXIS = 18, GAP = 3; // pixels
const NO_TIMELINE = { tasks: 0, kept: 0, stretches: [] };

const panels = new Map(); // by device id
let timeline = NO_TIMELINE; // the latest. What is shown holds still while the reader looks closely
let stretches = []; // those to choose from
let stretch, whole; // the tasks that are shown, and their start and end
let zoomed = null; // the part in view, unless that is the whole

function showDevices(devices) {
  for (const [id, panel] of panels) {
    if (devices.some((d) => d.id === id)) continue;
    panel.heading.parentNode.remove();
    panels.delete(id);
  }
  for (const d of devices) {
    if (!panels.has(d.id)) panels.set(d.id, addPanel(d.id));
    const states = { up: d.in_hand ? `${count(d.in_hand, "task")} in hand` : "idle", down: "restarting", aside: `set aside: ${d.problem}`,
      avoided: `avoided: it ${d.others}` };
    show(panels.get(d.id).heading, el("b", d.name), el("span.soft", d.id !== d.name && d.id),
      el("span.soft", `${number(d.done)} done`, d.state && ` · ${states[d.state] ?? d.state}`));
  }
}

function addPanel(id) {
  const panel = { heading: el("div"), canvas: el("canvas"), bars: [], rows: [] };
  Object.assign(panel.canvas, { hidden: true, tabIndex: 0, role: "application", ariaLabel: `Timeline of ${id}. The arrow keys name its bars.` });
  listen(panel);
  $("devices").append(el("div.device", panel.heading, panel.canvas));
  return panel;
}

// forgetTimeline is for a new run, in which the old zoom means nothing.
function forgetTimeline() {
  timeline = NO_TIMELINE;
  showWhole();
}

function showTimeline(latest) {
  timeline = latest;
  if (!zoomed && !pointed) renew();
}

function showWhole() {
  zoomed = null;
  point(null);
  renew();
}

// renew shows the latest timeline. A live page stays with the last stretch, unless another was chosen.
function renew() {
  const { tasks, kept } = timeline, list = $("stretch");
  const followsEnd = data.live && list.selectedIndex === stretches.length - 1;
  const chosen = stretches[list.selectedIndex]?.first;
  ({ stretches } = timeline);
  patchChildren(list, stretches.map((s) => new Option(`Tasks ${number(s.first + 1)} to ${number(s.first + s.tasks.length)}`)));
  list.selectedIndex = followsEnd ? stretches.length - 1 : Math.max(stretches.findIndex((s) => s.first === chosen), 0);
  list.hidden = stretches.length < 2;
  $("controls").hidden = !tasks;
  const sample = kept < tasks && `A sample: ${number(kept)} of ${number(tasks)} tasks, in ${stretches.length} unbroken stretches. Choose one above. `;
  show($("coverage"), sample, tasks
    ? "Point at a bar, tap it or use the arrow keys to name it. Double-click or Ctrl+scroll to zoom, and drag to move."
    : timeline !== NO_TIMELINE && "No task has been done on a device.");
  stretch = stretches[list.selectedIndex];
  whole = [Infinity, 0];
  for (const [id, panel] of panels) layOut(panel, stretch?.bars[id] ?? []);
  paintAll();
}

function layOut(panel, bars) {
  panel.bars = bars.map(([phase, lane, start, length, busy, task, shared]) => ({ phase, lane, start, length, busy, task, shared }));
  const lanes = PHASES.map(() => 1);
  for (const bar of panel.bars) {
    lanes[bar.phase] = Math.max(lanes[bar.phase], bar.lane + 1);
    whole = [Math.min(whole[0], bar.start), Math.max(whole[1], bar.start + bar.length)];
  }
  let top = 0;
  panel.rows = lanes.map((n) => {
    const row = { top, lanes: n, height: clamp(8 * n, 20, 48) };
    top += row.height + GAP;
    return row;
  });
  panel.height = top + AXIS;
  panel.canvas.hidden = !panel.bars.length;
}

// zoom scales the view about a point and shifts it. Both are fractions of its width.
function zoom(factor, about = 0.5, shift = 0) {
  const [from, to] = zoomed ?? whole, width = Math.max((to - from) * factor, 20);
  const start = Math.min(Math.max(from + (to - from) * (about + shift) - width * about, whole[0]), whole[1] - width);
  zoomed = width < whole[1] - whole[0] - 1 ? [start, start + width] : null;
  paintAll();
  catchUpTimeline();
}

function catchUpTimeline() {
  if (stretches !== timeline.stretches) showTimeline(timeline);
}

$("stretch").onchange = showWhole;
$("zoom-in").onclick = () => zoom(1 / 3);
$("zoom-out").onclick = () => zoom(3);
$("zoom-fit").onclick = showWhole;
