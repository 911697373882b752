// Requests to the server. A failure throws an `Error` whose message is meant for the user.

import { update } from "./state.js";

export class ConnectionError extends Error {}

export async function sendRequest(url, method = "GET", body = undefined) {
  const options = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  let response;
  try {
    response = await fetch(url, { method, ...options });
  } catch (cause) {
    throw new ConnectionError("The server does not respond. Is coinkeras annotate still running?", { cause });
  }
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export async function fetchJson(url, method, body) {
  return (await sendRequest(url, method, body)).json();
}

export function showError(error) {
  update({ error: error.message });
}

/** Wrap an async function so that its calls never overlap. Calls during a run cause one more run. */
export function coalesceCalls(task) {
  let isRunning = false;
  let isRequested = false;
  return async () => {
    isRequested = true;
    if (isRunning) return;
    isRunning = true;
    while (isRequested) {
      isRequested = false;
      await task().catch(showError);
    }
    isRunning = false;
  };
}

export const sleep = (delayMs) => new Promise((resolve) => setTimeout(resolve, delayMs));
