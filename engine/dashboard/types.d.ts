// What the engine's `ui/` module answers.

export type Row = Record<string, unknown>;
export type State = "unvisited" | "queued" | "fetched" | "redirected" | "failed";

export interface RunState {
  name: string;
  run: number;
  runs: number[];
  state: "running" | "stopped" | "finished";
  is_paused: boolean;
  has_helm: boolean;
  has_token: boolean;
}

export interface Counts {
  fetched: number;
  failed: number;
  queued: number;
  records: number;
  mean: number | null;
  p95: number | null;
}

export interface Occurrences {
  count: number;
  example: string;
}

export interface Host {
  host: string;
  fetched: number;
  failed: number;
  live: { rate: number | null; queued: number; in_flight: number; waiting: string } | null;
}

export interface Overview extends Counts {
  failures: Record<string, Occurrences>;
  steps: (Counts & { ms: number })[];
  hosts: Host[];
  host_count: number;
  workers: { name: string; state: string; hosts: number; fetched: number; failed: number; records: number }[];
}

export interface LogEntry {
  kind: string;
  time: string;
  url: string | null;
  status: number | null;
  ms: number | null;
  bytes: number | null;
  text: string | null;
}

export interface Picture {
  mark: string;
  nodes: [id: number, url: string, parent: number | null, depth: number, state: State, weight: number][];
  links: [from: number, to: number][];
  is_update?: boolean;
  is_folded?: boolean;
  notice?: string;
}

export interface Neighbours {
  count: number;
  nodes: { url: string; state: State }[];
}

export interface Page {
  url: string;
  state: State;
  depth: number;
  in: Neighbours;
  out: Neighbours;
  title?: string | null;
  records?: Row[];
  source?: string;
  is_html?: boolean;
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

export interface RecordKey {
  site: string;
  kind: string;
  key: string;
}

export interface Records {
  kinds: Record<string, number>;
  kind: string;
  fields: [name: string, fill: number][];
  rows: (RecordKey & { record: Row })[];
  total: number;
}

export interface Changes {
  is_reviewed?: boolean;
  baseline?: number | null;
  rows: (RecordKey & { change: string; label: string; summary: string })[];
  total: number;
  notes: string[];
}

export interface Line {
  time: string;
  level: string;
  message: string;
}

export interface Plugin {
  name: string;
  tally: { pages: number; micros: number; failures: Occurrences; versions: [hash: string, pages: number][] };
  log: Line[];
  swaps: Line[];
}

export interface Answers {
  state: RunState;
  overview: Overview;
  log: { entries: LogEntry[] };
  graph: Picture;
  page: Page;
  records: Records;
  changes: Changes;
  history: { sightings: { run: number; record: Row }[] };
  plugins: { plugins: Plugin[]; pages: string[] };
  try: { rows: Row[]; notes: string[] };
  pause: { message: string };
  resume: { message: string };
  stop: { message: string };
  rate: { message: string };
  crawl: { message: string };
}
