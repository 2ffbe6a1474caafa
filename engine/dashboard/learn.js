// The entry point of `engine learn`, which shows the picker with no crawl around it.

import { byId, h } from "./dom.js";
import { pickerView } from "./picker/view.js";
import { themeButton } from "./theme.js";

document.title = "Learn · engine";
byId("top").append(h("div", "bar", h("h1", "", "Learn a config")), h("div", ""), h("div", "bar", themeButton()));
byId("view").replaceChildren(pickerView(new URLSearchParams()));
