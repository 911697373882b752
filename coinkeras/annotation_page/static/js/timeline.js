// The timeline: a ruler, and for each object its side, confidence, flips and prompts.

import { applyObjectColor, createElement, getElement } from "./dom.js";
import { seekFrame } from "./frames.js";
import { findByName, state, update, watch } from "./state.js";

const [RULER_HEIGHT, ROW_HEIGHT, BAR_HEIGHT] = [22, 32, 26];
const MIN_TICK_DISTANCE = 64;
const scrubber = getElement("scrubber");
const context = getElement("tracks").getContext("2d");

const getColor = (name) => getComputedStyle(scrubber).getPropertyValue(`--${name}`);
const convertToX = (index) => (index / state.video.frame_count) * scrubber.clientWidth;

export function initializeTimeline() {
  const seekToPointer = (event) => {
    const { left, width } = scrubber.getBoundingClientRect();
    seekFrame(Math.floor(((event.clientX - left) / width) * state.video.frame_count));
  };
  scrubber.onpointerdown = (event) => {
    scrubber.setPointerCapture(event.pointerId);
    update({ isScrubbing: true });
    seekToPointer(event);
  };
  scrubber.onpointermove = (event) => state.isScrubbing && seekToPointer(event);
  scrubber.onlostpointercapture = () => update({ isScrubbing: false });
  scrubber.ariaValueMax = state.video.frame_count - 1;
  new ResizeObserver(drawTimeline).observe(scrubber);
  watch(() => [state.objects, state.tracks, state.status.is_outdated], drawTimeline);
  watch(() => [state.frameIndex], () => {
    getElement("playhead").style.left = `${(100 * (state.frameIndex + 0.5)) / state.video.frame_count}%`;
    scrubber.ariaValueNow = state.frameIndex;
  });
}

function drawTimeline() {
  const names = state.objects.map(({ name }, index) => applyObjectColor(createElement("div", {}, name), index));
  getElement("track-names").replaceChildren(...names);
  // Space for two rows is reserved, so that the frame does not move when the first objects are added.
  const height = RULER_HEIGHT + ROW_HEIGHT * Math.max(2, state.objects.length);
  context.canvas.style.height = `${height}px`;
  context.canvas.width = scrubber.clientWidth * devicePixelRatio;
  context.canvas.height = height * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  drawRuler();
  context.translate(0, RULER_HEIGHT + (ROW_HEIGHT - BAR_HEIGHT) / 2);
  for (const object of state.objects.length ? state.objects : [{ prompts: [] }]) {
    context.fillStyle = getColor("background");
    fillFrames(state.video.start, state.video.end, BAR_HEIGHT);
    drawTrack(findByName(state.tracks, object.name)?.bins ?? []);
    object.prompts.filter((prompt) => prompt.frame !== undefined).forEach(drawPrompt);
    context.translate(0, ROW_HEIGHT);
  }
}

function drawRuler() {
  const minStep = Math.max(1, MIN_TICK_DISTANCE / convertToX(1));
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((value) => value >= minStep);
  context.fillStyle = getColor("muted");
  context.font = "11px system-ui, sans-serif";
  for (let index = 0; index < state.video.frame_count; index += step) {
    const x = Math.round(convertToX(index + 0.5));
    context.fillRect(x, RULER_HEIGHT - 12, 1, 10);
    context.fillText(index, x + 4, RULER_HEIGHT - 4);
  }
}

function drawTrack(bins) {
  const colors = { obverse: getColor("obverse"), reverse: getColor("reverse") };
  const opacity = state.status.is_outdated ? 0.5 : 1;
  for (const { start, end, side, confidence } of bins.filter((bin) => bin.side)) {
    context.fillStyle = colors[side];
    context.globalAlpha = 0.25 * opacity;
    fillFrames(start, end, BAR_HEIGHT);
    context.globalAlpha = opacity;
    fillFrames(start, end, confidence * BAR_HEIGHT);
  }
  context.fillStyle = getColor("text");
  for (const { flip_index: index } of bins.filter((bin) => bin.flip_index !== null)) {
    context.fillRect(Math.round(convertToX(index)) - 1, -2, 2, BAR_HEIGHT + 4);
  }
  context.globalAlpha = 1;
}

/** Draw a diamond, which is hollow for a prompt of absence. */
function drawPrompt({ frame, absent }) {
  const diamond = new Path2D(`M${convertToX(frame + 0.5)} ${BAR_HEIGHT / 2 - 6}l6 6l-6 6l-6 -6Z`);
  context.fillStyle = getColor(absent ? "background" : "text");
  context.strokeStyle = getColor(absent ? "text" : "background");
  context.fill(diamond);
  context.stroke(diamond);
}

function fillFrames(start, end, height) {
  const [left, right] = [start, end].map((index) => Math.round(convertToX(index)));
  context.fillRect(left, BAR_HEIGHT - height, Math.max(1, right - left), height);
}
