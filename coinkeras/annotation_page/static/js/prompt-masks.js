// Requests the masks of the saved prompts on the current frame, and prepares the model for a click.

import { coalesceCalls, fetchJson } from "./api.js";
import { getPrompt } from "./prompts.js";
import { isFrameShown, isTracking, state, update, watch } from "./state.js";

const IDLE_DELAY_MS = 400;

const isFrameIdle = () => isFrameShown() && !state.isPlaying && !state.isScrubbing && !isTracking();
const hasRegion = (object) => getPrompt(object) !== undefined && !getPrompt(object).absent;

/** Return whether the current frame has a prompt whose mask has not arrived. */
export function isSegmenting() {
  const { index, revision } = state.promptMasks ?? {};
  const isCurrent = index === state.frameIndex && revision === state.revision && !state.pendingSaveCount;
  return isFrameIdle() && !isCurrent && state.objects.some(hasRegion);
}

export function initializePromptMasks() {
  const select = () => [state.frameIndex, state.revision, state.pendingSaveCount, isFrameIdle()];
  watch(select, coalesceCalls(loadPromptMasks));
  let timer;
  watch(
    () => [state.frameIndex, isFrameIdle(), state.status.model.is_loading],
    () => {
      clearTimeout(timer);
      if (isFrameIdle() && !state.status.model.is_loading) timer = setTimeout(precomputeFeatures, IDLE_DELAY_MS);
    },
  );
}

async function loadPromptMasks() {
  if (state.pendingSaveCount) return;
  if (!state.objects.some(hasRegion)) return update({ promptMasks: null });
  if (!isSegmenting()) return;
  const promptMasks = { index: state.frameIndex, revision: state.revision, masks: [] };
  try {
    promptMasks.masks = await fetchJson(`/api/frames/${promptMasks.index}/prompt-masks`);
  } finally {
    update({ promptMasks });
  }
}

function precomputeFeatures() {
  // This is only an optimization. The click itself reports any error.
  fetchJson(`/api/frames/${state.frameIndex}/features`, "POST").catch(() => {});
}
