// Runs before the first paint, so that a chosen theme does not flash.
try {
  document.documentElement.dataset.theme = localStorage.getItem("ssebench.theme") ?? "";
} catch {
  // Storage is switched off, so the system's theme holds.
}
