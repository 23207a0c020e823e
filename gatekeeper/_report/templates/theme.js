// The button that switches between the light and the dark theme.

function offerThemes() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const other = () => ((root.dataset.theme ? root.dataset.theme === "dark" : system.matches) ? "light" : "dark");
  const label = () => (byId("theme").textContent = other() === "dark" ? "Dark theme" : "Light theme");
  byId("theme").onclick = () => {
    root.dataset.theme = other();
    label();
  };
  system.onchange = label;
  label();
  byId("theme").hidden = false;
}

offerThemes();
