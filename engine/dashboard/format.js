// Formats numbers and values for display. The locale is always English, like the rest of the dashboard's text.

const MS_PER_SECOND = 1000;
const MS_PER_MINUTE = 60 * MS_PER_SECOND;
const MS_PER_HOUR = 60 * MS_PER_MINUTE;
const MS_PER_DAY = 24 * MS_PER_HOUR;
const BYTES_PER_KB = 1024;
const BYTES_PER_MB = 1024 * BYTES_PER_KB;

/**
 * Formats a number in full, such as "12,345".
 * @param {number} number
 */
export function formatCount(number) {
  return number.toLocaleString("en", { maximumFractionDigits: 2 });
}

/**
 * Formats a count with a noun that agrees with it, such as "1 node" or "2,000 nodes".
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Formats a number of any size with at most this many significant digits, such as "0.002" or "1,250,000.5".
 * @param {number} number
 */
export function formatNumber(number, digits = 12) {
  return number.toLocaleString("en", { maximumSignificantDigits: digits });
}

/**
 * Formats a number in short form, such as "12.3K".
 * @param {number} number
 */
export function formatCompact(number) {
  return number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

/**
 * Formats a fraction as a percentage. It rounds down, so that 100% means all.
 * @param {number} fraction
 */
export function formatPercent(fraction) {
  if (Number.isNaN(fraction)) return "–";
  // The small addend keeps a floating-point error from rounding an exact value down.
  const tenths = Math.floor(fraction * 1000 + 1e-6);
  return `${tenths / 10}%`;
}

/**
 * Rounds a number, so that it prints with no trailing zeros.
 * @param {number} number
 * @param {number} decimals
 */
function round(number, decimals) {
  return Number(number.toFixed(decimals));
}

/**
 * Formats a duration in the unit that suits its length.
 * @param {number | null} ms
 */
export function formatDuration(ms) {
  if (ms === null) return "–";
  if (ms < 10) return `${round(ms, 1)} ms`;
  if (ms < MS_PER_SECOND) return `${round(ms, 0)} ms`;
  if (ms < 2 * MS_PER_MINUTE) return `${round(ms / MS_PER_SECOND, 1)} s`;
  if (ms < 2 * MS_PER_HOUR) return `${Math.round(ms / MS_PER_MINUTE)} min`;
  return `${round(ms / MS_PER_HOUR, 1)} h`;
}

/**
 * Formats a size in B, KB or MB.
 * @param {number} bytes
 */
export function formatSize(bytes) {
  if (bytes < BYTES_PER_KB) return `${bytes} B`;
  if (bytes < BYTES_PER_MB) return `${(bytes / BYTES_PER_KB).toFixed(1)} KB`;
  return `${(bytes / BYTES_PER_MB).toFixed(1)} MB`;
}

/**
 * Formats a timestamp as the local time of day, on a 24-hour clock.
 * @param {string} timestamp
 */
export function formatTime(timestamp) {
  return new Date(timestamp).toLocaleTimeString("en", { hourCycle: "h23" });
}

/**
 * Formats a timestamp as the local date and time, such as "2026-03-01 14:05".
 * @param {string} timestamp
 */
export function formatDate(timestamp) {
  // The Swedish locale writes dates as ISO 8601 does.
  return new Date(timestamp).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" });
}

/**
 * Formats a timestamp as its distance from now, such as "5 minutes ago" or "in 3 days".
 * @param {string} timestamp
 */
export function formatRelativeTime(timestamp) {
  const ms = Date.parse(timestamp) - Date.now();
  const format = new Intl.RelativeTimeFormat("en");
  if (Math.abs(ms) >= 2 * MS_PER_DAY) return format.format(Math.round(ms / MS_PER_DAY), "day");
  if (Math.abs(ms) >= 2 * MS_PER_HOUR) return format.format(Math.round(ms / MS_PER_HOUR), "hour");
  if (Math.abs(ms) >= MS_PER_MINUTE) return format.format(Math.round(ms / MS_PER_MINUTE), "minute");
  return ms > 0 ? "in under a minute" : "under a minute ago";
}

/**
 * Formats a field of a record. A string is unchanged, a missing value is empty, and anything else becomes JSON.
 * @param {unknown} value
 */
export function formatValue(value) {
  if (typeof value === "string") return value;
  if (value === null || value === undefined) return "";
  return JSON.stringify(value);
}

/**
 * Removes "http://" or "https://" from the start of a URL.
 * @param {string} url
 */
export function withoutScheme(url) {
  return url.replace(/^https?:\/\//, "");
}
