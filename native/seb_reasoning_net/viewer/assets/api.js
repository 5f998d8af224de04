// Requests to the server. Paths are relative, so that a proxy's prefix is kept.

import { token } from "./token.js";

export class ApiError extends Error {
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined));
  return url;
}

function credentials() {
  if (!token()) throw new ApiError("unauthorized", "There is no token.");
  try {
    return new Headers({ authorization: `Bearer ${token()}` });
  } catch {
    throw new ApiError("unauthorized", "A header cannot hold this token.");
  }
}

async function request(url, body) {
  const headers = credentials();
  if (body) headers.set("content-type", "application/json");
  const options = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(url, options).catch(() => {
    throw new ApiError("unreachable", "The server does not answer.");
  });
  if (response.ok) return response;
  const error = (await response.json().catch(() => null))?.error;
  throw new ApiError(
    error?.kind ?? "unreachable",
    error?.message ?? `The answer was HTTP ${response.status}.`,
  );
}

const get = async (path, query) => (await request(address(path, query))).json();
const trace = (id) => `api/traces/${encodeURIComponent(id)}`;

export const api = {
  session: () => get("api/session"),
  traces: (query) => get("api/traces", query),
  steps: (id, from, limit) => get(`${trace(id)}/steps`, { from, limit }),
  remarks: async (id) => (await get(`${trace(id)}/remarks`)).remarks,
  argument: (id) => get(`${trace(id)}/argument`),
  verify: (id) => get(`${trace(id)}/verify`),
  bundle: async (id) => (await request(address(trace(id)))).blob(),
  challenge: async (challenge) => (await request(address("api/challenges"), challenge)).json(),
};
