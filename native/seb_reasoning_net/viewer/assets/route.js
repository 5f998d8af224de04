// Each view's URL. It is all in the fragment, so the server has one page, under any prefix.

export function href(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return `#${new URLSearchParams(given).toString() || "all"}`;
}

export const traceHref = (trace, step) => href({ trace, step });

export function currentRoute() {
  const route = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { ...route, step: /^\d{1,10}$/.test(route.step) ? Number(route.step) : undefined };
}
