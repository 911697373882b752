// Converts clicks and drags on the frame to prompts.

import { getElement } from "./dom.js";
import { addPoint, setBox, setCorners } from "./prompts.js";
import { isFrameShown, isTracking, state, update } from "./state.js";
import { convertToFrame, panView } from "./viewport.js";

const MIN_DRAG_DISTANCE = 6; // In viewer pixels. A shorter drag is a click.
const [MIDDLE_BUTTON, RIGHT_BUTTON] = [1, 2];
let gesture; // The first and the latest event of the pressed pointer.

export function initializePointer() {
  const viewer = getElement("viewer");
  viewer.addEventListener("contextmenu", (event) => event.preventDefault());
  viewer.addEventListener("pointerdown", (event) => {
    viewer.setPointerCapture(event.pointerId);
    const isPan = event.shiftKey || event.button === MIDDLE_BUTTON;
    gesture = { first: event, latest: event, isPan };
    if (!isPan) update({ isPlaying: false, frameIndex: state.isPlaying ? state.shownFrame.index : state.frameIndex });
  });
  viewer.addEventListener("pointermove", continueGesture);
  viewer.addEventListener("pointerup", finishGesture);
  viewer.addEventListener("pointercancel", cancelGesture);
}

export function cancelGesture() {
  gesture = undefined;
  update({ draftBox: null, draftCorners: [] });
}

function continueGesture(event) {
  if (!gesture) return;
  const { first, latest, isPan } = gesture;
  gesture.latest = event;
  if (isPan) return panView(event.clientX - latest.clientX, event.clientY - latest.clientY);
  const distance = Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY);
  if (state.tool === "corners" || first.button !== 0 || isTracking()) return;
  update({ draftBox: distance < MIN_DRAG_DISTANCE ? null : computeBox(first, event) });
}

function finishGesture(event) {
  if (!gesture) return;
  const { first, isPan } = gesture;
  const box = state.draftBox;
  gesture = undefined;
  update({ draftBox: null });
  if (isPan || !isFrameShown()) return;
  if (isTracking()) return update({ error: "Tracking is in progress. Stop it to edit the prompts." });
  if (box) return setBox(box);
  const [x, y] = convertToFrame(event);
  const isExclusion = first.button === RIGHT_BUTTON || first.altKey || first.ctrlKey;
  if (state.tool === "corners" && !isExclusion) return addCorner([x, y].map((value) => Number(value.toFixed(1))));
  if (x >= 0 && y >= 0 && x < state.video.width && y < state.video.height) {
    addPoint([Math.floor(x), Math.floor(y)], state.tool === "include" && !isExclusion);
  }
}

function addCorner(corner) {
  const corners = [...state.draftCorners, corner];
  if (corners.length < 4) return update({ draftCorners: corners });
  update({ draftCorners: [], tool: "include" });
  setCorners(corners);
}

/** Return the (x, y, width, height) between two events, clipped to the frame. */
function computeBox(...events) {
  const points = events.map(convertToFrame);
  const [[left, right], [top, bottom]] = [state.video.width, state.video.height].map((size, axis) =>
    points.map((point) => Math.max(0, Math.min(Math.round(point[axis]), size))).sort((a, b) => a - b),
  );
  return [left, top, right - left, bottom - top];
}
