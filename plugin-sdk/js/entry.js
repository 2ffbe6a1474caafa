// Where `engine plugin build` starts. In a plugin's folder this file is in sdk/, beside plugin.js.

import host from "scrape:plugin/host@1.0.0";
import { exportsOf } from "./calls.js";
// @ts-ignore: it is the plugin's own file.
import * as plugin from "../plugin.js";

export const { extractor, configCheck } = exportsOf({
  load: () => ({ plugin, config: JSON.parse(host.config()) }),
  nameOf: (file) => (/^\/?sdk\/|^</.test(file) ? undefined : file.replace(/^\//, "")),
});
