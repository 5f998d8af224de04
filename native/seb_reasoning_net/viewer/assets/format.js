// Numbers, times and ids as people read them.

const numbers = new Intl.NumberFormat("en");
const times = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const number = (value) => numbers.format(value);

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function time(timestamp) {
  const date = new Date(timestamp);
  return Number.isNaN(date.getTime()) ? timestamp : times.format(date);
}

export const elapsed = (from, to) => Date.parse(to) - Date.parse(from);

export function duration(ms) {
  if (ms < 1) return "<1 ms";
  if (ms < 1000) return `${ms} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** The first `length` UTF-16 units, without half a character at the end. */
export const head = (text, length) => text.slice(0, length).replace(/[\ud800-\udbff]$/, "");

export const clip = (text, length) => (text.length > length ? `${head(text, length - 1)}…` : text);

export const shortId = (id) => (/^[0-9a-f]{64}$/.test(id) ? id.slice(0, 8) : id);

const GENERATED_RUN_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** The run id if someone chose it, since that says more than a hash. */
export const label = (trace) =>
  GENERATED_RUN_ID.test(trace.run_id) ? shortId(trace.trace_id) : trace.run_id;
