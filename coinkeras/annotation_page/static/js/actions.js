// Every command of the page. A button names one in data-action, and `key` is its shortcut.

import { restoreHistoryEntry } from "./document.js";
import { getElement } from "./dom.js";
import { seekFrame, togglePlayback } from "./frames.js";
import { toggleTracking } from "./job.js";
import { showAdjacentMarker, showUncertainFrame } from "./navigation.js";
import { cancelGesture } from "./pointer.js";
import { addObject, clearPrompt, getPrompt, getSide, setSide, toggleAbsent } from "./prompts.js";
import { isTracking, state, update } from "./state.js";
import { resetZoom, zoomView } from "./viewport.js";

const ZOOM_FACTOR = 1.5;
const canEdit = () => !isTracking();

const createStepAction = (key, title, offset) => ({ key, title, run: () => seekFrame(state.frameIndex + offset) });

const createToolAction = (key, title, tool) => ({
  key,
  title,
  run: () => update({ tool, draftCorners: [] }),
  isPressed: () => state.tool === tool,
});

const createSideAction = (key, side) => ({
  key,
  title: `The ${side} shows on this frame`,
  run: () => setSide(side),
  isEnabled: canEdit,
  isPressed: () => getSide() === side,
});

function undoEdit() {
  if (state.draftCorners.length) update({ draftCorners: state.draftCorners.slice(0, -1) });
  else restoreHistoryEntry("undo", "redo");
}

export const actions = {
  selectIncludeTool: createToolAction("B", "Click the object, or drag a box", "include"),
  selectExcludeTool: createToolAction("E", "Click what is not the object", "exclude"),
  selectCornersTool: createToolAction("C", "Place the four corners", "corners"),
  selectObverse: createSideAction("O", "obverse"),
  selectReverse: createSideAction("R", "reverse"),
  toggleAbsent: {
    key: "A",
    title: "The object is not in this frame",
    run: toggleAbsent,
    isEnabled: () => canEdit() && state.objects.length > 0,
    isPressed: () => getPrompt()?.absent === true,
  },
  clearPrompt: {
    key: "Del",
    title: "Remove the prompt on this frame",
    run: clearPrompt,
    isEnabled: () => canEdit() && getPrompt() !== undefined,
  },
  cancelGesture: { key: "Esc", title: "Discard an unfinished box or corners", run: cancelGesture },
  addObject: { key: "N", title: "Add an object", run: addObject, isEnabled: canEdit },
  undo: {
    key: "Ctrl+Z",
    title: "Undo",
    run: undoEdit,
    isEnabled: () => canEdit() && state.history.undo.length + state.draftCorners.length > 0,
  },
  redo: {
    key: "Ctrl+Y",
    title: "Redo",
    run: () => restoreHistoryEntry("redo", "undo"),
    isEnabled: () => canEdit() && state.history.redo.length > 0,
  },
  toggleTracking: {
    key: "T",
    title: "Track, or stop tracking",
    run: toggleTracking,
    isEnabled: () => state.objects.length > 0,
  },
  togglePlayback: { key: "Space", title: "Play or pause", run: togglePlayback },
  stepBackward: createStepAction("←", "Previous frame", -1),
  stepForward: createStepAction("→", "Next frame", 1),
  jumpBackward: createStepAction("Shift+←", "Ten frames backward", -10),
  jumpForward: createStepAction("Shift+→", "Ten frames forward", 10),
  showFirstFrame: createStepAction("Home", "First frame", -Infinity),
  showLastFrame: createStepAction("End", "Last frame", Infinity),
  showPreviousMarker: { key: "[", title: "Previous prompt or flip", run: () => showAdjacentMarker(-1) },
  showNextMarker: { key: "]", title: "Next prompt or flip", run: () => showAdjacentMarker(1) },
  showUncertainFrame: {
    key: "U",
    title: "Least certain frame, then the next",
    run: showUncertainFrame,
    isEnabled: () => state.tracks.length > 0,
  },
  toggleMasks: {
    key: "M",
    title: "Show or hide the masks",
    run: () => update({ showsMasks: !state.showsMasks }),
    isPressed: () => state.showsMasks,
  },
  zoomIn: { key: "+", title: "Zoom in", run: () => zoomView(ZOOM_FACTOR) },
  zoomOut: { key: "-", title: "Zoom out", run: () => zoomView(1 / ZOOM_FACTOR) },
  resetZoom: { key: "0", title: "Fit the frame", run: resetZoom },
  showHelp: { key: "?", title: "This list", run: () => getElement("help").showModal() },
};
