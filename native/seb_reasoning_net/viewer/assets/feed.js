// The log's events over a WebSocket that comes back by itself, and misses nothing when it does.

import { address, api } from "./api.js";
import { token } from "./token.js";

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;

function bearerProtocol() {
  const base64 = btoa(String.fromCharCode(...new TextEncoder().encode(token())));
  return `bearer.${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

/**
 * Follows the events that match `filter`, from where `session` saw the log end, until `signal` aborts.
 * `onState` hears "live", "reconnecting", or "stale": the token or the log is no longer the same.
 */
export function follow({ session, filter, signal, onEvent, onState }) {
  let from = session.synced_offset;
  let wait = FIRST_RETRY_MS;
  let socket;
  signal.addEventListener("abort", () => socket.close());

  function connect() {
    const url = address("reasoning/*", { ...filter, from });
    url.protocol = url.protocol.replace("http", "ws");
    socket = new WebSocket(url, ["seb-reasoning", bearerProtocol()]);
    socket.onclose = retry;
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (event.type === "caught_up") {
        wait = FIRST_RETRY_MS;
        onState("live");
      } else if (Number.isInteger(event.offset)) {
        from = event.offset + 1;
        onEvent(event);
      }
    };
  }

  function retry() {
    if (signal.aborted) return;
    onState("reconnecting");
    setTimeout(resume, wait);
    wait = Math.min(wait * 2, LONGEST_RETRY_MS);
  }

  // A browser does not say why a WebSocket was refused, so ask over HTTP first.
  async function resume() {
    const now = await api.session().catch((error) => ({ error }));
    if (signal.aborted) return;
    if (now.error && now.error.kind !== "unauthorized") return retry();
    const same = ["origin", "access", "read_only", "max_trace_level"].every(
      (key) => now[key] === session[key],
    );
    if (same && now.synced_offset >= from) connect();
    else onState("stale");
  }

  connect();
}
