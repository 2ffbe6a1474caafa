// The JSON that the engine's `server/` module sends. The field names must match the server's.

/** A record's values, by field name. */
export type RecordFields = Record<string, unknown>;

/** How far the crawl has got with a URL. */
export type PageState = "unvisited" | "queued" | "fetched" | "redirected" | "failed";

/** The job, and the run that is shown. */
export interface RunState {
  name: string;
  run: number;
  runs: number[];
  state: "running" | "stopped" | "finished";
  health: "ok" | "warning" | "failing";
  problems: { cause: string; message: string }[];
  /** When the crawl came to have this health. */
  health_since: string | null;
  /** The run that the problems were found in, which is an earlier one until the shown run has ended. */
  health_run: number | null;
  is_paused: boolean;
  /** Whether the server belongs to a job that can be controlled. */
  has_helm: boolean;
  /** Whether this client may send commands, which usually needs the access token. */
  may_command: boolean;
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
  failures: Record<string, Occurrences>;
  steps: TimelineStep[];
  hosts: Host[];
  host_count: number;
  workers: { name: string; state: string; hosts: number; fetched: number; failed: number; records: number }[];
}

/** One row of the Log view. */
export interface LogEntry {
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
  nodes: [id: number, url: string, parent: number | null, depth: number, state: PageState, weight: number][];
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
  depth: number;
  in: Neighbours;
  out: Neighbours;
  title?: string | null;
  records?: RecordFields[];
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

/** The values that identify a record across runs. */
export interface RecordKey {
  site: string;
  kind: string;
  key: string;
}

/** A record as one run extracted it. */
export interface RecordVersion {
  run: number;
  record: RecordFields;
}

/** One page of the records of one kind. */
export interface Records {
  kinds: Record<string, number>;
  kind: string;
  fields: [name: string, fillRate: number][];
  rows: (RecordKey & { record: RecordFields })[];
  total: number;
}

/** The differences between a run's records and those of an earlier run. */
export interface Changes {
  /** Whether the run has been analysed, which happens when it ends. */
  is_reviewed?: boolean;
  /** The run that this one was compared with. */
  baseline?: number | null;
  rows: (RecordKey & { change: string; label: string; summary: string })[];
  total: number;
  notes: string[];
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
  tally: { pages: number; micros: number; failures: Occurrences; versions: [hash: string, pages: number][] };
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
  log: { entries: LogEntry[] };
  graph: GraphResponse;
  page: Page;
  records: Records;
  changes: Changes;
  history: { sightings: RecordVersion[] };
  plugins: { plugins: Plugin[]; pages: string[] };
  try: { rows: RecordFields[]; notes: string[] };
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
