// Signs in, shows the view that the address names, and tells it when the log changes.

import { api } from "./api.js";
import { el, fill, name } from "./dom.js";
import { follow } from "./feed.js";
import { listenForKeys } from "./keys.js";
import { listView } from "./list.js";
import { currentRoute, go } from "./route.js";
import { offerThemes } from "./theme.js";
import { keepToken, takeTokenFromAddress, token } from "./token.js";
import { traceView } from "./trace.js";
import { notice, problem } from "./widgets.js";

// Steps are left out: only the view of an open trace needs them, and only its own.
const CHANGES = "trace_start,trace_complete,import,parent,erasure,key";
const RETRY_MS = 3000;
const STATES = { live: "Live", connecting: "Connecting…", reconnecting: "Reconnecting…", off: "" };

const main = document.querySelector("main");
let signedIn = new AbortController();
let showing = new AbortController();
let session;
let view;

function showState(state) {
  const connection = document.getElementById("connection");
  connection.dataset.state = state;
  fill(connection, STATES[state]);
}

function showView() {
  const route = currentRoute();
  if (!session || view?.moveTo?.(route)) return;
  showing.abort();
  showing = new AbortController();
  view = (route.trace ? traceView : listView)(route, session, showing.signal);
  fill(main, view.element);
  if (!main.contains(document.activeElement)) main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function askForToken() {
  const input = el("input", { type: "password", required: true, autocomplete: "off", "aria-label": "Token" });
  const onsubmit = (event) => {
    event.preventDefault();
    keepToken(input.value.trim());
    start();
  };
  fill(
    main,
    notice(
      token() ? "The server does not accept this token" : "A token is needed",
      "Open the link that the server printed when it started, or enter a token.",
    ),
    el("form", { class: "row centred", onsubmit }, input, el("button", { class: "primary" }, "Open")),
  );
  showState("off");
  input.focus();
}

function showSession() {
  const access = session.access === "write" ? "write token" : "read token";
  fill(
    document.getElementById("log"),
    name(session.origin),
    ` · ${access}`,
    session.read_only && " · read-only",
  );
}

async function start() {
  signedIn.abort();
  showing.abort();
  signedIn = new AbortController();
  const { signal } = signedIn;
  session = view = undefined;
  fill(document.getElementById("log"));
  showState("connecting");

  const answer = await api.session().catch((error) => ({ error }));
  if (signal.aborted) return;
  if (answer.error?.kind === "unauthorized") return askForToken();
  if (answer.error) {
    showState("reconnecting");
    fill(main, problem(answer.error, start));
    return setTimeout(() => signal.aborted || start(), RETRY_MS);
  }

  session = answer;
  showSession();
  showView();
  follow({
    session,
    signal,
    filter: { types: CHANGES },
    onEvent: (event) => view.refresh(event),
    onState(state) {
      if (state === "stale") return start();
      showState(state);
      // A request may have failed while the server was away.
      if (state === "live") view.refresh();
    },
  });
}

addEventListener("hashchange", () => (takeTokenFromAddress() ? start() : showView()));
addEventListener("click", ({ target }) => target.closest("a")?.hash === location.hash && go(location.hash));
offerThemes(document.getElementById("theme"));
listenForKeys();
takeTokenFromAddress();
start();
