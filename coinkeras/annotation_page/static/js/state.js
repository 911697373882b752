// The page's state. Modules change it with `update`, and react to it with `watch`.

export const state = {
  video: null, // The response of /api/video.
  status: null, // The latest response of /api/status.
  tracks: [], // The response of /api/tracks.
  objects: [], // Each is {name, prompts}, with edits that are not saved yet.
  revision: null, // Of the saved prompts.
  pendingSaveCount: 0,
  history: { undo: [], redo: [] },
  selectedIndex: 0,
  frameIndex: 0, // The requested frame.
  shownFrame: null, // {index, time, results, isPreview}. A preview is the preceding keyframe.
  promptMasks: null, // {index, revision, masks}.
  tool: "include", // Or "exclude" or "corners".
  chosenSide: null, // {name, index, side}: the user's choice for a prompt that does not exist yet.
  draftBox: null,
  draftCorners: [],
  view: { scale: 1, x: 0, y: 0 }, // Maps frame pixels to viewer pixels.
  showsMasks: true,
  isPlaying: false,
  isScrubbing: false,
  isFollowingJob: false,
  isConnected: true,
  downloadName: null,
  error: null,
};

const watchers = [];
let isScheduled = false;

/** Assign `changes` to the state. The watchers run once, after the current task. */
export function update(changes) {
  Object.assign(state, changes);
  if (isScheduled) return;
  isScheduled = true;
  queueMicrotask(() => {
    isScheduled = false;
    for (const runWatcher of watchers) runWatcher();
  });
}

/** Call `callback` now, and whenever an item of the array that `select` returns has changed. */
export function watch(select, callback) {
  let previousValues;
  const runWatcher = () => {
    const values = select();
    if (previousValues && values.every((value, index) => value === previousValues[index])) return;
    previousValues = values;
    callback();
  };
  watchers.push(runWatcher);
  runWatcher();
}

/** Call `callback` now, and after every update. */
export function watchAll(callback) {
  watchers.push(callback);
  callback();
}

export const getSelectedObject = () => state.objects[state.selectedIndex];
export const isTracking = () => state.status.job.is_running;
export const isFrameShown = () => state.shownFrame?.index === state.frameIndex;
export const findByName = (items, name) => items?.find((item) => item.name === name);
