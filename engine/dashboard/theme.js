// The light and dark themes. The user's choice is saved, and until there is one the system's applies.

import { h } from "./dom.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** Notifies the graph that the colours have changed, since a canvas does not follow the style sheet. */
function notifyThemeChange() {
  dispatchEvent(new Event("themechange"));
}

function toggleTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches;
  const theme = isDark ? "light" : "dark";
  root.dataset.theme = theme;
  localStorage.theme = theme;
  notifyThemeChange();
}

/** Describes the button that switches between the themes. */
export function themeButton() {
  const label = "Switch between light and dark";
  return h("button", { "aria-label": label, title: "Light or dark", onClick: toggleTheme }, "◐");
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
prefersDark.onchange = notifyThemeChange;
