// Numbers and values as people read them.

/** @param {number} number */
export const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 2 });

/** @param {number} number */
export const brief = (number) => number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/** Rounded down, so that 100% means all. @param {number} share */
export const percent = (share) => (Number.isNaN(share) ? "–" : `${Math.floor(share * 1000 + 1e-6) / 10}%`);

/** @param {number | null} ms */
export function duration(ms) {
  if (ms === null) return "–";
  if (ms < 1000) return `${+ms.toFixed(ms < 10 ? 1 : 0)} ms`;
  if (ms < 120_000) return `${+(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${+(ms / 3_600_000).toFixed(1)} h`;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1 << 20 ? `${(bytes / 1024).toFixed(1)} KB` : `${(bytes / (1 << 20)).toFixed(1)} MB`;
}

/** @param {string} time */
export const clock = (time) => new Date(time).toLocaleTimeString("en", { hourCycle: "h23" });

/** @param {unknown} value */
export const shown = (value) => (typeof value === "string" ? value : value == null ? "" : JSON.stringify(value));
