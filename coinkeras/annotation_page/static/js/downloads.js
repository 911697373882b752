// The download menu. A file is fetched first, so that a failure shows as a message.

import { sendRequest, showError } from "./api.js";
import { createElement, getElement } from "./dom.js";
import { isTracking, state, update, watchAll } from "./state.js";

const URL_LIFETIME_MS = 60_000;

export function initializeDownloads() {
  getElement("download-overlay").hidden = !state.video.has_overlay;
  for (const button of getElement("downloads").children) {
    button.onclick = () => downloadFile(button.dataset.url).catch(showError);
  }
  watchAll(() => {
    getElement("download-button").disabled = !state.status.has_results || isTracking() || state.downloadName !== null;
  });
}

async function downloadFile(url) {
  const download = url.split("/").at(-1);
  getElement("downloads").hidePopover();
  update({ downloadName: download });
  try {
    const href = URL.createObjectURL(await (await sendRequest(url)).blob());
    createElement("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), URL_LIFETIME_MS);
  } finally {
    update({ downloadName: null });
  }
}
