// Light or dark: the system's choice until the reader makes one.

const KEY = "seb-reasoning theme";

export function offerThemes(button) {
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem(KEY) ?? "";
  button.addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    root.dataset.theme = next === system ? "" : next;
    localStorage.setItem(KEY, root.dataset.theme);
  });
}
