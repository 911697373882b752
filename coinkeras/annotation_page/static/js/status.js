// The page's status texts: the next step, the progress, the position and the error.

import { getElement, setText } from "./dom.js";
import { seekFrame } from "./frames.js";
import { isSegmenting } from "./prompt-masks.js";
import { getPrompt, getSide } from "./prompts.js";
import { getSelectedObject, isFrameShown, isTracking, state, update, watch, watchAll } from "./state.js";

const CORNER_NAMES = ["top left", "top right", "bottom right", "bottom left"];

export function initializeStatus() {
  const { name, width, height, fps, frame_count: frameCount } = state.video;
  document.title = `${name} · coinkeras`;
  setText("video-name", name);
  setText("video-details", `${width}×${height} · ${Number(fps.toFixed(2))} fps · ${frameCount} frames`);
  getElement("save-status").title = state.video.output;
  getElement("dismiss-error").onclick = () => update({ error: null });
  const input = Object.assign(getElement("frame-index"), { max: frameCount - 1 });
  input.onchange = () => {
    seekFrame(Number(input.value));
    input.value = state.frameIndex;
  };
  input.onkeydown = ({ key }) => key === "Enter" && input.blur();
  watch(() => [state.frameIndex], () => (input.value = state.frameIndex));
  watchAll(renderStatus);
}

export function renderError() {
  getElement("error").hidden = !state.error;
  setText("error-text", state.error ?? "");
}

function renderStatus() {
  const { job, has_results: hasResults } = state.status;
  const isBusy = isSegmenting() || !isFrameShown();
  renderError();
  setText("hint", formatHint());
  setText("save-status", state.pendingSaveCount ? "Saving…" : state.objects.length ? "Saved to prompts.json" : "");
  setText("track-label", isTracking() ? "Stop" : hasResults ? "Track again" : "Track");
  setText("play-label", state.isPlaying ? "Pause" : "Play");
  setText("frame-time", `of ${state.video.frame_count - 1} · ${formatTime(state.shownFrame?.time ?? 0)}`);
  getElement("viewer").ariaBusy = isBusy;
  getElement("viewer").classList.toggle("preview", isPreviewShown());
  const progress = getElement("progress");
  progress.hidden = !state.isConnected || !(isTracking() || isSegmenting() || state.downloadName);
  if (isTracking() && job.total) progress.value = job.count / job.total;
  else progress.removeAttribute("value");
}

const isPreviewShown = () => state.shownFrame?.isPreview === true && !isFrameShown();

function formatHint() {
  const { job, model, has_results: hasResults, is_outdated: isOutdated } = state.status;
  const object = getSelectedObject();
  const prompt = getPrompt();
  const name = object ? `“${object.name}”` : "the object";
  if (!state.isConnected) return "Disconnected. Everything that was saved is in prompts.json.";
  if (isTracking()) {
    const count = job.total ? `: ${job.count} of ${job.total}` : "…";
    return job.stage[0].toUpperCase() + job.stage.slice(1) + count;
  }
  if (state.downloadName) return `Preparing ${state.downloadName}…`;
  if (isPreviewShown()) return `Seeking to frame ${state.frameIndex}… This is frame ${state.shownFrame.index}.`;
  if (isSegmenting()) return model.is_loading ? "The prompt is saved. Loading the segmentation model…" : "Segmenting…";
  if (state.tool === "corners") {
    return `Click the ${CORNER_NAMES[state.draftCorners.length]} corner of the ${getSide()} of ${name}.`;
  }
  if (state.tool === "exclude") return `Click a part of the mask that is not ${name}.`;
  if (!object?.prompts.length) return `Click ${name}, or drag a box around it. Scroll to zoom.`;
  if (prompt?.absent) return `${name} is marked absent on this frame.`;
  if (hasResults && !isOutdated) return `Review the track. To correct a frame, choose the side and click ${name}.`;
  if (prompt) return `Click to add to the mask, and right-click to exclude. Then press T to track${hasResults ? " again" : ""}.`;
  if (isOutdated) return "The prompts have changed since these results. Press T to track again.";
  return `Press T to track. If this frame shows the reverse, you can press R and click ${name} first.`;
}

function formatTime(timeS) {
  const centiseconds = Math.round(100 * timeS);
  return `${Math.floor(centiseconds / 6000)}:${((centiseconds % 6000) / 100).toFixed(2).padStart(5, "0")}`;
}
