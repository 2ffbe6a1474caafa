// The module that `engine plugin build` compiles. In a plugin's folder it is in sdk/, and plugin.js is one level up.

import host from "scrape:plugin/host@1.1.0";
import { exportsOf } from "./calls.js";
// @ts-ignore: this is the author's file, which exists only in a plugin's folder.
import * as plugin from "../plugin.js";

/** Matches the files of a stack trace that are not the author's: those in sdk/, and QuickJS's `<...>` names. */
const INTERNAL_FILE = /^\/?sdk\/|^</;

/** Returns the plugin's functions and its config. */
function load() {
  return { plugin, config: JSON.parse(host.config()) };
}

/**
 * Returns the path of one of the author's files inside the plugin's folder, or undefined for any other file.
 * @param {string} file
 */
function nameOf(file) {
  if (INTERNAL_FILE.test(file)) return undefined;
  return file.replace(/^\//, "");
}

const interfaces = exportsOf({ load, nameOf });
export const { manifest, configCheck, extractor } = interfaces;
export const { startHook, prepareHook, judgeHook, linkHook, transformHook, failureHook } = interfaces;
