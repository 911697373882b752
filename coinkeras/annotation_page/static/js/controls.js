// Connects the buttons, the keyboard and the list of shortcuts to the actions.

import { actions } from "./actions.js";
import { showError } from "./api.js";
import { createElement, getElement } from "./dom.js";
import { state, update, watchAll } from "./state.js";

const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", " ": "Space", Delete: "Del", Backspace: "Del", Escape: "Esc", "=": "+" };
const KEY_ALIASES = { "Ctrl+Shift+Z": "Ctrl+Y" };

const isEnabled = (action) => action.isEnabled?.() ?? true;
const createKey = ({ key }) => createElement("kbd", { ariaHidden: true }, key);

export function initializeControls() {
  for (const button of document.querySelectorAll("[data-action]")) {
    const action = actions[button.dataset.action];
    if (!("hideKey" in button.dataset)) button.append(createKey(action));
    button.title ||= `${action.title} (${action.key})`;
    button.onclick = () => runAction(action);
    watchAll(() => {
      button.disabled = !isEnabled(action);
      button.ariaPressed = action.isPressed?.() ?? null;
    });
  }
  const rows = Object.values(actions).map(({ key, title }) =>
    createElement("div", {}, createElement("dt", {}, createElement("kbd", {}, key)), createElement("dd", {}, title)),
  );
  getElement("shortcuts").append(...rows);
  document.addEventListener("keydown", handleKey);
  // After a mouse click, Space should play the video instead of pressing the button again.
  document.addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
}

function runAction(action) {
  if (isEnabled(action)) action.run()?.catch(showError);
}

function handleKey(event) {
  const isButtonPress = event.key === " " && event.target.matches("button");
  if (isButtonPress || event.target.matches("input") || document.querySelector("dialog[open], :popover-open")) return;
  const key = formatKey(event);
  const action = Object.values(actions).find((x) => x.key === (KEY_ALIASES[key] ?? key));
  if (action) {
    event.preventDefault();
    runAction(action);
  } else if (/^[1-9]$/.test(key) && key <= state.objects.length) {
    update({ selectedIndex: key - 1, draftCorners: [] });
  }
}

function formatKey(event) {
  const name = KEY_NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  if ("[]".includes(name) && !event.metaKey) return name; // Some layouts type these with AltGr or Option.
  const hasControl = event.ctrlKey || event.metaKey;
  const hasShift = event.shiftKey && (hasControl || event.key.length > 1); // A character includes its Shift.
  return [hasControl && "Ctrl", event.altKey && "Alt", hasShift && "Shift", name].filter(Boolean).join("+");
}
