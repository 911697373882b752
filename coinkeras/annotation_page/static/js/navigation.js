// Jumps to the frames that deserve review.

import { seekFrame } from "./frames.js";
import { findByName, getSelectedObject, state, update } from "./state.js";

const MIN_FRAME_DISTANCE = 6; // Neighboring frames are uncertain for the same reason.
let visitedFrames = [];
let visitedTracks;

/** Show the least certain unprompted frame of any object. Each further call shows the next one. */
export function showUncertainFrame() {
  if (visitedTracks !== state.tracks) [visitedFrames, visitedTracks] = [[], state.tracks];
  const candidates = state.objects
    .flatMap(({ name, prompts }, objectIndex) =>
      (findByName(state.tracks, name)?.bins ?? [])
        .map((bin) => ({ objectIndex, index: bin.uncertain_index, certainty: bin.certainty }))
        .filter(({ index }) => index !== null && !prompts.some((prompt) => prompt.frame === index)),
    )
    .sort((a, b) => a.certainty - b.certainty);
  const isNear = (a, b) => a.objectIndex === b.objectIndex && Math.abs(a.index - b.index) < MIN_FRAME_DISTANCE;
  const unvisited = candidates.find((candidate) => !visitedFrames.some((x) => isNear(x, candidate)));
  const target = unvisited ?? candidates[0];
  if (!target) return;
  visitedFrames = unvisited ? [...visitedFrames, target] : [target];
  update({ selectedIndex: target.objectIndex });
  seekFrame(target.index);
}

/** Show the selected object's nearest prompt or flip, in the direction -1 or 1. */
export function showAdjacentMarker(direction) {
  const { name, prompts = [] } = getSelectedObject() ?? {};
  const flipIndices = (findByName(state.tracks, name)?.bins ?? []).map((bin) => bin.flip_index);
  const distances = [...prompts.map((prompt) => prompt.frame), ...flipIndices]
    .filter(Number.isInteger)
    .map((index) => (index - state.frameIndex) * direction)
    .filter((distance) => distance > 0);
  if (distances.length) seekFrame(state.frameIndex + direction * Math.min(...distances));
}
