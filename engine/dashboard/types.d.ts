// The JSON that the engine's `server/` module sends. The field names must match the server's.

/** A record's values, by field name. */
export type RecordFields = Record<string, unknown>;

/** How far the crawl has got with a URL. */
export type PageState = "unvisited" | "queued" | "fetched" | "redirected" | "failed" | "unchecked" | "disallowed";

/** The job, and the run that is shown. */
export interface RunState {
  name: string;
  run: number;
  runs: number[];
  latest_run: number;
  state: "running" | "stopped" | "finished";
  health: "ok" | "warning" | "failing";
  problems: { cause: string; message: string }[];
  /** When the crawl came to have this health. */
  health_since: string | null;
  /** The run that the problems were found in, which is an earlier one until the shown run has ended. */
  health_run: number | null;
  is_paused: boolean;
  /** Whether the server belongs to a job that can be controlled. */
  has_controls: boolean;
  is_stopping: boolean;
  /** Whether the engine is about to end. */
  is_closing: boolean;
  /** Whether this client may send commands, which usually needs the access token. */
  may_command: boolean;
}

/** What each view is given. */
export interface ViewProperties {
  /** The view's part of the URL. */
  parameters: URLSearchParams;
  state: RunState;
  canCommand: boolean;
  /** Whether the engine has stopped answering. */
  isGone: boolean;
}

/** One page of a list. */
export interface Paged<Row> {
  rows: Row[];
  /** How many rows come before this page. */
  offset: number;
  total: number;
}

/** A run's totals, and its mean and 95th percentile response times in milliseconds. */
export interface Counts {
  fetched: number;
  failed: number;
  queued: number;
  records: number;
  mean: number | null;
  p95: number | null;
}

/** The counts at one moment of a run. */
export interface TimelineStep extends Counts {
  /** The time since the run started. */
  ms: number;
}

/** How often something happened, with the first case as an example. */
export interface Occurrences {
  count: number;
  example: string;
}

/** The counts for one host. */
export interface Host {
  host: string;
  fetched: number;
  failed: number;
  /** The host's current state, if it is being crawled. A null rate is unlimited. */
  live: { rate: number | null; queued: number; in_flight: number; waiting: string } | null;
}

/** Everything that the Overview view shows. */
export interface Overview extends Counts {
  reused: number;
  is_running: boolean;
  is_paused: boolean;
  /** For how long no page has finished, in a run that is crawling. */
  idle_seconds: number;
  failures: Record<string, Occurrences>;
  steps: TimelineStep[];
  hosts: Host[];
  host_count: number;
  workers: { name: string; state: string; hosts: number; fetched: number; failed: number; records: number }[];
}

/** One row of the Log view. */
export interface LogEntry {
  /** Its place in the log. */
  id: string;
  kind: string;
  time: string;
  url: string | null;
  status: number | null;
  ms: number | null;
  bytes: number | null;
  text: string | null;
}

/** The link graph, or the part of it that has changed. */
export interface GraphResponse {
  /** A cursor. The browser sends it back to receive only what has changed since this response. */
  mark: string;
  nodes: [
    id: number,
    url: string,
    parent: number | null,
    depth: number | null,
    state: PageState,
    weight: number,
    failedCount?: number,
  ][];
  links: [from: number, to: number][];
  /** Whether the response adds to the previous one, and does not replace it. */
  is_update?: boolean;
  /** Whether the graph is collapsed, so that each node stands for a group of pages. */
  is_folded?: boolean;
  notice?: string;
}

/** The pages that link to a page, or that it links to. `nodes` may list fewer than `count`. */
export interface Neighbours {
  count: number;
  nodes: { url: string; state: PageState }[];
}

/** The details of one page. */
export interface Page {
  url: string;
  state: PageState;
  depth: number | null;
  /** Whether the run has kept any links. */
  has_links: boolean;
  found_on: string | null;
  redirects_to: string | null;
  redirects_in: Neighbours;
  in: Neighbours;
  out: Neighbours;
  title?: string | null;
  records?: RecordFields[];
  record_count?: number;
  source?: string;
  is_html?: boolean;
  /** The result of fetching the page, if it has been requested. */
  entry?: {
    final_url: string;
    status: number | null;
    content_type: string | null;
    bytes: number;
    elapsed_ms: number;
    attempts: number;
    fetched_at: string;
    detail: string | null;
  };
}

/** Identifies a record by one of its versions. */
export interface RecordReference {
  kind: string;
  key: string;
  url: string;
  digest: string;
}

/** A record as one run extracted it. */
export interface RecordVersion {
  run: number;
  record: RecordFields;
}

/** One record across runs, the oldest first. */
export interface History {
  site: string;
  has_shared_key: boolean;
  versions: RecordVersion[];
}

/** One page of the records of one kind. */
export interface Records extends Paged<{ id: string; reference: RecordReference; record: RecordFields }> {
  kinds: Record<string, number>;
  kind: string;
  fields: [name: string, fillRate: number][];
  /** What is wrong with the conditions. */
  problem?: string;
}

/** A record that differs from that of an earlier run. */
export interface Change {
  change: string;
  site: string;
  label: string;
  summary: string;
  reference: RecordReference;
}

/** The differences between a run's records and those of an earlier run. */
export interface Changes extends Paged<Change> {
  /** Whether the run has been analysed, which happens when it ends. */
  is_reviewed?: boolean;
  /** The run that this one was compared with. */
  baseline?: number | null;
  /** Whether there are any, whatever the search. */
  has_changes?: boolean;
  /** How many match the search, in each group. */
  counts: Record<string, number | undefined>;
  notes: string[];
}

/** What a selector or a script has found in the playground. */
export interface Trial {
  groups: { kind: string | null; rows: RecordFields[]; total: number; may_have_more?: boolean }[];
  notes: string[];
  error?: string | null;
}

/** One version of a plugin. */
export interface PluginVersion {
  hash: string;
  pages: number;
  is_in_use: boolean;
  is_rolled_back: boolean;
}

/** A message from a plugin or about it. */
export interface PluginLogLine {
  time: string;
  level: string;
  message: string;
}

/** A plugin's statistics, its log and the log of its swaps. */
export interface Plugin {
  name: string;
  label: string;
  pages: number;
  micros: number;
  failures: Occurrences;
  /** The failures of new versions on pages that the version before then read. `failures` leaves them out. */
  covered_failures: number;
  versions: PluginVersion[];
  log: PluginLogLine[];
  swaps: PluginLogLine[];
}

/** One row of the table of crawls. */
export interface CrawlSummary extends Pick<RunState, "name" | "health" | "problems" | "health_since"> {
  run: number | null;
  state: RunState["state"] | "new";
  fetched: number;
  started_at: string | null;
  finished_at: string | null;
  config: string;
  schedule: string | null;
  next_run_at: string | null;
  recent_runs: { run: number; records: number; health: RunState["health"] }[];
}

/** What the picker has open, and what it may do. */
export interface PickerState {
  url: string | null;
  file_name: string | null;
  has_rows: boolean;
  can_open: boolean;
  can_save: boolean;
}

/** One way to read an element that has been clicked. */
export interface Offer {
  kind: string;
  text: string;
}

/** A value that the user has named. */
export interface Given {
  field: string;
  text: string;
  /** The position of its page among those of the lesson. */
  page: number;
  /** The number of the element that was clicked, or null if the value was typed. */
  element: number | null;
}

/** A config that has been learnt, and what it reads. */
export interface Lesson {
  config: string;
  pages: { url: string; count: number; records: RecordFields[] }[];
  doubts: { field: string; reason: string; page: number | null }[];
  /** Where the config has been saved, if it has been. */
  message: string | null;
}

/** The response of each route under `/api/`. */
export interface Responses {
  crawls: CrawlSummary[];
  [startRun: `crawls/${string}/runs`]: { run: number | null };
  state: RunState;
  overview: Overview;
  log: { entries: LogEntry[]; offset: number; total: number; newer: string | null };
  links: Paged<{ url: string; state: PageState; links: number; fault: string | null }> & { has_links: boolean };
  graph: GraphResponse;
  page: Page;
  records: Records;
  changes: Changes;
  history: History;
  plugins: { plugins: Plugin[]; pages: string[] };
  try: Trial;
  "picker/state": PickerState;
  "picker/open": PickerState;
  "picker/offers": { offers: Offer[] };
  "picker/learn": Lesson;
  "picker/save": Lesson;
  pause: { message: string };
  resume: { message: string };
  stop: { message: string };
  rate: { message: string };
  crawl: { message: string };
}
