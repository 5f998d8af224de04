// The access token, kept for this tab alone.

// Servers behind one proxy share an origin, and with it the storage.
const KEY = `seb-reasoning token ${location.pathname}`;

export const token = () => sessionStorage.getItem(KEY);

export const keepToken = (value) => sessionStorage.setItem(KEY, value);

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Moves a token out of the address bar, and says whether there was one. */
export function takeTokenFromAddress() {
  // Not URLSearchParams, which would read a token's `+` as a space.
  const parts = location.hash.slice(1).split("&");
  const given = parts.find((part) => part.startsWith("token="));
  if (!given) return false;
  keepToken(decoded(given.slice("token=".length)));
  const rest = parts.filter((part) => !part.startsWith("token=")).join("&");
  history.replaceState(null, "", rest ? `#${rest}` : location.pathname);
  return true;
}
