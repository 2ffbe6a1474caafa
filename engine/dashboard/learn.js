// The entry point of `engine learn`, which shows the picker with no crawl around it.

import { h, showPage } from "./dom.js";
import { PickerView } from "./picker/view.js";
import { themeButton } from "./theme.js";

document.title = "Learn · engine";
showPage(() => [
  h("header", "", h("div", "bar", h("h1", "", "Learn a config")), h("div", ""), h("div", "bar", themeButton())),
  h("main", { id: "view" }, h(PickerView, { parameters: new URLSearchParams() })),
]);
