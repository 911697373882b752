// Loads the requested frame with its results, and plays the video.

import { coalesceCalls, fetchJson, sendRequest, sleep } from "./api.js";
import { getElement } from "./dom.js";
import { isFrameShown, state, update, watch } from "./state.js";

// A slow seek would block the previews, so it starts only after the pointer has stopped.
const SCRUB_DELAY_MS = 120;
let loadedRevision;
let loadStartMs = 0;
let playbackTimer;

/** Go to a frame at the user's request, which ends playback and stops following the job. */
export function seekFrame(index) {
  const frameIndex = Math.max(0, Math.min(Math.round(index), state.video.frame_count - 1));
  update({ frameIndex, isPlaying: false, isFollowingJob: false });
}

export function togglePlayback() {
  const isAtEnd = state.frameIndex === state.video.frame_count - 1;
  update({ isPlaying: !state.isPlaying, isFollowingJob: false, frameIndex: isAtEnd ? 0 : state.frameIndex });
}

export function initializeFrames() {
  const select = () => [state.frameIndex, state.status.results_revision, state.isConnected];
  watch(select, coalesceCalls(loadRequestedFrame));
  watch(() => [state.isPlaying, state.shownFrame], scheduleNextFrame);
  watch(() => [state.frameIndex], () => update({ draftBox: null, draftCorners: [] }));
  // A reload returns to the frame. Browsers limit how often the URL may change.
  setInterval(() => {
    if (location.hash !== `#${state.frameIndex}`) history.replaceState(null, "", `#${state.frameIndex}`);
  }, 400);
}

async function loadRequestedFrame() {
  const index = state.frameIndex;
  const revision = state.status.results_revision;
  if (!state.isConnected || (isFrameShown() && loadedRevision === revision)) return;
  loadStartMs = performance.now();
  const [results, image] = await Promise.all([
    fetchJson(`/api/frames/${index}/results`),
    isFrameShown() ? null : fetchImage(index, !state.isPlaying && !state.isFollowingJob),
  ]);
  loadedRevision = revision;
  if (!image) return update({ shownFrame: { ...state.shownFrame, results } });
  if (image.index === index) return showImage(image, results);
  showImage(image, [], true);
  loadedRevision = undefined;
  if (state.isScrubbing) await sleep(SCRUB_DELAY_MS);
  if (state.frameIndex !== index) return;
  showImage(await fetchImage(index, false), results);
  loadedRevision = revision;
}

async function fetchImage(index, allowsPreview) {
  const response = await sendRequest(`/api/frames/${index}/image${allowsPreview ? "?preview" : ""}`);
  return {
    index: Number(response.headers.get("Frame-Index")),
    time: Number(response.headers.get("Frame-Time")),
    bitmap: await createImageBitmap(await response.blob()),
  };
}

function showImage({ index, time, bitmap }, results, isPreview = false) {
  const canvas = Object.assign(getElement("frame"), { width: bitmap.width, height: bitmap.height });
  canvas.getContext("bitmaprenderer").transferFromImageBitmap(bitmap);
  update({ shownFrame: { index, time, results, isPreview } });
}

/** Playback slows down if frames load slowly, so that no frame escapes review. */
function scheduleNextFrame() {
  clearTimeout(playbackTimer);
  if (!state.isPlaying || !isFrameShown()) return;
  if (state.frameIndex === state.video.frame_count - 1) return update({ isPlaying: false });
  const delayMs = loadStartMs + 1000 / state.video.fps - performance.now();
  playbackTimer = setTimeout(() => update({ frameIndex: state.frameIndex + 1 }), delayMs);
}
