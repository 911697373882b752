// Starts and stops the track job, and polls the server's status.

import { ConnectionError, coalesceCalls, fetchJson } from "./api.js";
import { loadDocument, waitForSaves } from "./document.js";
import { isTracking, state, update, watch } from "./state.js";

const BUSY_INTERVAL_MS = 250;
const IDLE_INTERVAL_MS = 2000;
let pollTimer;
let pollError;

export async function toggleTracking() {
  if (isTracking()) {
    await fetchJson("/api/job", "DELETE");
  } else {
    await waitForSaves();
    const index = state.objects.findIndex(({ prompts }) => !prompts.some((x) => !x.absent && x.side !== "reverse"));
    if (index >= 0) {
      update({ selectedIndex: index });
      throw new Error(`“${state.objects[index].name}” has no prompt of its obverse. Add one, or remove the object.`);
    }
    await fetchJson("/api/job", "POST");
    const status = { ...state.status, job: { is_running: true, stage: "starting" } };
    update({ status, isFollowingJob: true, isPlaying: false, tool: "include", draftCorners: [], error: null });
  }
  pollStatus();
}

export function initializeJob() {
  const loadTracks = coalesceCalls(async () => update({ tracks: await fetchJson("/api/tracks") }));
  watch(() => [state.status.results_revision], loadTracks);
  for (const part of ["model", "job"]) {
    watch(() => [state.status[part].error], () => update({ error: state.status[part].error ?? state.error }));
  }
  pollStatus();
}

const pollStatus = coalesceCalls(async () => {
  clearTimeout(pollTimer);
  try {
    await loadStatus();
    if (pollError && state.error === pollError) update({ error: null });
    pollError = undefined;
  } catch (error) {
    if (error.message !== pollError) update({ error: (pollError = error.message) });
    update({ isConnected: !(error instanceof ConnectionError) });
  }
  const isBusy = state.isConnected && (isTracking() || state.status.model.is_loading);
  pollTimer = setTimeout(pollStatus, isBusy ? BUSY_INTERVAL_MS : IDLE_INTERVAL_MS);
});

async function loadStatus() {
  const previousStatus = state.status;
  const status = await fetchJson("/api/status");
  if (state.status !== previousStatus) return; // An edit or a start is newer than this response.
  if (status.server_id !== previousStatus.server_id) return location.reload();
  update({ status, isConnected: true });
  if (state.isFollowingJob) {
    update({ frameIndex: status.job.last_index ?? state.frameIndex, isFollowingJob: isTracking() });
  }
  if (status.prompts_revision !== state.revision && !state.pendingSaveCount) await loadDocument();
}
