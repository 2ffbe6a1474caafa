// Sends commands to the engine, and shows each result for a few seconds at the bottom of the page.

/** @import { Query } from "./api.js" */
import { errorMessage, request } from "./api.js";
import { refreshAll } from "./poll.js";

const TOAST_DURATION_MS = 6000;
/** The same command is not sent again this soon after its answer, since that is most likely a double click. */
const DOUBLE_CLICK_MS = 500;

const toastElement = Object.assign(document.createElement("p"), { id: "toast", role: "status" });
document.body.append(toastElement);
let toastTimer = 0;

/** The commands that are on their way, or that have only just been answered. @type {Map<string, Promise<string>>} */
const recentCommands = new Map();

/** @param {string} text */
export function toast(text) {
  toastElement.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toastElement.replaceChildren(), TOAST_DURATION_MS);
}

/**
 * Sends a command. Returns why it has failed, or an empty string if it has worked.
 * @param {"pause" | "resume" | "stop" | "rate" | "crawl"} name
 * @param {Query} [query]
 * @param {object} [body]
 */
export function sendCommand(name, query = {}, body = {}) {
  const key = JSON.stringify([name, query, body]);

  async function send() {
    try {
      toast((await request(name, query, body)).message);
      return "";
    } catch (error) {
      toast(errorMessage(error));
      return errorMessage(error);
    } finally {
      setTimeout(() => recentCommands.delete(key), DOUBLE_CLICK_MS);
      refreshAll();
    }
  }

  const result = recentCommands.get(key) ?? send();
  // After another command, such as a resume after a pause, the first one means something again.
  recentCommands.clear();
  recentCommands.set(key, result);
  return result;
}
