// Draws the masks, their labels and the selected object's prompt on the frame.

import { applyObjectColor, createShape, getElement } from "./dom.js";
import { getPrompt } from "./prompts.js";
import { findByName, isFrameShown, state, watch } from "./state.js";
import { convertToViewer } from "./viewport.js";

const LABEL_HEIGHT = 22;

export function initializeOverlay() {
  const selectMasks = () => [
    ...[state.objects, state.frameIndex, state.shownFrame, state.promptMasks],
    ...[state.showsMasks, state.status.is_outdated],
  ];
  watch(selectMasks, drawMasks);
  watch(() => [...selectMasks(), state.view, state.selectedIndex, state.draftBox, state.draftCorners], drawMarkers);
}

/** Return the masks of the shown frame. A prompt's mask replaces the tracked one. */
function listMasks() {
  if (!state.showsMasks) return [];
  return state.objects.flatMap((object, objectIndex) => {
    // While the next frame loads, the results stay on the frame that is still shown.
    const prompt = isFrameShown() ? getPrompt(object) : undefined;
    const result = findByName(state.shownFrame?.results, object.name);
    const hasPromptMask = prompt && state.promptMasks?.index === state.frameIndex;
    const promptMask = hasPromptMask && findByName(state.promptMasks.masks, object.name);
    if (prompt?.absent) return [];
    if (promptMask) return { ...promptMask, objectIndex, source: "prompt", caption: prompt.side ?? "obverse" };
    if (!result?.side) return [];
    const source = state.status.is_outdated ? "tracked outdated" : "tracked";
    return { ...result, objectIndex, source, caption: `${result.side} · ${Math.round(100 * result.confidence)}%` };
  });
}

function drawMasks() {
  const paths = listMasks().map(({ path, source, name, objectIndex }) =>
    applyObjectColor(createShape("path", { d: path, class: source, "data-name": name }), objectIndex),
  );
  getElement("masks").replaceChildren(...paths);
}

function drawMarkers() {
  const labels = listMasks().map(({ name, caption, box: [left, top, width, height], objectIndex }) => {
    const [x, topY] = convertToViewer([left + width / 2, top]);
    const y = topY > LABEL_HEIGHT ? topY - 8 : convertToViewer([left, top + height])[1] + LABEL_HEIGHT - 4;
    return applyObjectColor(createShape("text", { x, y, "text-anchor": "middle" }, `${name} · ${caption}`), objectIndex);
  });
  const prompt = (isFrameShown() && getPrompt()) || {};
  const box = state.draftBox ?? prompt.box;
  const corners = state.draftCorners.length ? state.draftCorners : (prompt.corners ?? []);
  const getPixelCenter = ([x, y]) => [x + 0.5, y + 0.5];
  const markers = [
    createBoundary(box ? listBoxCorners(box) : []),
    createBoundary(corners),
    ...corners.map((corner, index) => createPoint(corner, String(index + 1), "corner")),
    ...(prompt.points ?? []).map((point) => createPoint(getPixelCenter(point), "+", "positive")),
    ...(prompt.negative_points ?? []).map((point) => createPoint(getPixelCenter(point), "−", "negative")),
  ];
  const group = applyObjectColor(createShape("g", {}, ...markers), state.selectedIndex);
  getElement("markers").replaceChildren(group, ...labels);
}

const listBoxCorners = ([x, y, w, h]) => [[x, y], [x + w, y], [x + w, y + h], [x, y + h]];

function createBoundary(points) {
  const tag = points.length === 4 ? "polygon" : "polyline";
  return createShape(tag, { class: "boundary", points: points.map(convertToViewer).join(" ") });
}

function createPoint(point, text, kind) {
  const attributes = { class: `point ${kind}`, transform: `translate(${convertToViewer(point)})` };
  return createShape("g", attributes, createShape("circle", { r: 7 }), createShape("text", {}, text));
}
