// Saves each edit of the objects to the server, in order, and keeps the undo history.

import { fetchJson, showError } from "./api.js";
import { state, update } from "./state.js";

const MAX_HISTORY_LENGTH = 200;
let saveQueue = Promise.resolve();
let savedSnapshot;
let failureCount = 0;

/** Read the saved prompts, which another tab or an editor may have changed. */
export async function loadDocument() {
  const previousRevision = state.revision;
  const { objects, revision } = await fetchJson("/api/prompts");
  if (state.pendingSaveCount || state.revision !== previousRevision) return;
  savedSnapshot = { objects, history: { undo: [], redo: [] } };
  update({ ...savedSnapshot, revision, selectedIndex: clampSelection(objects) });
}

/** Replace the objects, as one step of the history. */
export function editObjects(objects, selectedIndex = state.selectedIndex) {
  const undo = [...state.history.undo, createHistoryEntry()].slice(-MAX_HISTORY_LENGTH);
  saveObjects({ objects, selectedIndex, history: { undo, redo: [] } });
}

/** Undo or redo one step, on the frame where it was made. `from` and `to` name the two stacks. */
export function restoreHistoryEntry(from, to) {
  const entry = state.history[from].at(-1);
  const inverse = { ...createHistoryEntry(), frameIndex: entry.frameIndex };
  const history = { [from]: state.history[from].slice(0, -1), [to]: [...state.history[to], inverse] };
  saveObjects({ ...entry, history });
}

export const waitForSaves = () => saveQueue;

function createHistoryEntry() {
  const { objects, selectedIndex, frameIndex } = state;
  return { objects, selectedIndex, frameIndex };
}

function clampSelection(objects, index = state.selectedIndex) {
  return Math.max(0, Math.min(index, objects.length - 1));
}

function saveObjects(changes) {
  const { objects, history } = changes;
  const initialFailureCount = failureCount;
  update({
    ...changes,
    selectedIndex: clampSelection(objects, changes.selectedIndex),
    pendingSaveCount: state.pendingSaveCount + 1,
    error: null,
  });
  saveQueue = saveQueue.then(async () => {
    try {
      if (failureCount > initialFailureCount) return; // This edit builds on a refused one.
      const { revision } = await fetchJson("/api/prompts", "PUT", { objects, revision: state.revision });
      savedSnapshot = { objects, history };
      update({ revision, status: { ...state.status, is_outdated: state.status.has_results } });
    } catch (error) {
      failureCount += 1;
      update({ ...savedSnapshot, selectedIndex: clampSelection(savedSnapshot.objects) });
      showError(error);
    } finally {
      update({ pendingSaveCount: state.pendingSaveCount - 1 });
    }
  });
}
