// Zoom and pan: the mapping between frame pixels and viewer pixels.

import { getElement, setText } from "./dom.js";
import { state, update, watch } from "./state.js";

const MAX_SCALE = 32;
const viewer = getElement("viewer");

export const convertToViewer = ([x, y]) => [x * state.view.scale + state.view.x, y * state.view.scale + state.view.y];

/** Return the position of a pointer event in frame pixels. */
export function convertToFrame(event) {
  const { left, top } = viewer.getBoundingClientRect();
  const { scale, x, y } = state.view;
  return [(event.clientX - left - x) / scale, (event.clientY - top - y) / scale];
}

/** Multiply the scale by `factor`, around a frame pixel; by default the one at the viewer's center. */
export function zoomView(factor, center = undefined) {
  const { scale, x, y } = state.view;
  center ??= [(viewer.clientWidth / 2 - x) / scale, (viewer.clientHeight / 2 - y) / scale];
  const newScale = Math.max(computeFitScale(), Math.min(scale * factor, MAX_SCALE));
  setView(newScale, x + center[0] * (scale - newScale), y + center[1] * (scale - newScale));
}

export const panView = (dx, dy) => setView(state.view.scale, state.view.x + dx, state.view.y + dy);
export const resetZoom = () => zoomView(0);

export function initializeViewport() {
  let fitScale = state.view.scale;
  new ResizeObserver(() => {
    zoomView(state.view.scale === fitScale ? 0 : 1);
    fitScale = computeFitScale();
  }).observe(viewer);
  viewer.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomView(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), convertToFrame(event)); // Ctrl is a pinch.
  });
  watch(() => [state.view], () => {
    const { scale, x, y } = state.view;
    const transform = `translate(${x}px, ${y}px) scale(${scale})`;
    getElement("frame").style.transform = getElement("masks").style.transform = transform;
    getElement("frame").style.imageRendering = scale > 4 ? "pixelated" : "auto";
    setText("zoom-level", `${Math.round(100 * scale)}%`);
  });
}

function computeFitScale() {
  return Math.min(viewer.clientWidth / state.video.width, viewer.clientHeight / state.video.height);
}

function setView(scale, x, y) {
  // A frame that is smaller than the viewer is centered, and a larger one covers it.
  const clampOffset = (offset, margin) => (margin > 0 ? margin / 2 : Math.max(margin, Math.min(offset, 0)));
  x = clampOffset(x, viewer.clientWidth - scale * state.video.width);
  y = clampOffset(y, viewer.clientHeight - scale * state.video.height);
  update({ view: { scale, x, y } });
}
