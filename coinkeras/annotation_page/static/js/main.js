// The entry point: loads the server's state, then starts each part of the page.

import { fetchJson, showError } from "./api.js";
import { initializeControls } from "./controls.js";
import { loadDocument } from "./document.js";
import { initializeDownloads } from "./downloads.js";
import { initializeFrames, seekFrame } from "./frames.js";
import { initializeJob } from "./job.js";
import { initializeObjectList } from "./object-list.js";
import { initializeOverlay } from "./overlay.js";
import { initializePointer } from "./pointer.js";
import { initializePromptMasks } from "./prompt-masks.js";
import { state, update } from "./state.js";
import { initializeStatus, renderError } from "./status.js";
import { initializeTimeline } from "./timeline.js";
import { initializeViewport } from "./viewport.js";

try {
  const [video, status] = await Promise.all([fetchJson("/api/video"), fetchJson("/api/status"), loadDocument()]);
  update({ video, status });
  seekFrame(Number.parseInt(location.hash.slice(1) || video.start) || 0);
  initializeControls();
  initializeStatus();
  initializeObjectList();
  initializeTimeline();
  initializeViewport();
  initializeOverlay();
  initializePointer();
  initializeFrames();
  initializePromptMasks();
  initializeDownloads();
  initializeJob();
  addEventListener("beforeunload", (event) => state.pendingSaveCount && event.preventDefault());
} catch (error) {
  showError(error);
  renderError();
}
