// Keeps a page up to date. The server draws it again, and the parts of each [data-live] that changed are replaced.
import { attempt, post, warn } from "./api.js";

const OFFLINE = "The server does not answer, so this page may be out of date.";
const drawn = new WeakMap();
let timer;
let latest = 0;

// What the server sent for an element, before a script or the reader changed it.
const source = (element) => drawn.get(element) ?? element.outerHTML;
const opening = (element) => element.cloneNode(false).outerHTML;
const isLive = (element) => element.hasAttribute("data-live");
const isAtEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < 60;

function remember(region) {
  for (const child of region.children) isLive(child) ? remember(child) : drawn.set(child, child.outerHTML);
}

function replace(old, fresh) {
  const within = (root, selector) => [root, ...root.querySelectorAll("*")].filter((each) => each.matches(selector));
  const pairs = (selector) => {
    const others = within(fresh, selector);
    return within(old, selector).map((each, index) => [each, others[index]]).filter(([, other]) => other);
  };
  const places = pairs(".output").map(([box, other]) => [other, box.matches("[data-follow]") && isAtEnd(box) ? 1e9 : box.scrollTop]);
  const focused = pairs("a, button, summary, [tabindex]").find(([each]) => each === document.activeElement);
  for (const [fold, other] of pairs("details")) other.open = fold.open;
  old.replaceWith(fresh);
  for (const [box, top] of places) box.scrollTop = top;
  focused?.[1].focus({ preventScroll: true });
}

function patch(region, fresh) {
  const olds = [...region.children];
  const byId = new Map(olds.filter((old) => old.id).map((old) => [old.id, old]));
  const unnamed = olds.filter((old) => !old.id);
  const pairs = [...fresh.children].map((child) => [child.id ? byId.get(child.id) : unnamed.shift(), child]);
  const kept = new Set(pairs.map(([old]) => old));
  for (const old of olds) if (!kept.has(old)) old.remove();
  pairs.forEach(([old, child], index) => {
    if (old && isLive(old) && opening(old) === opening(child)) {
      patch(old, child);
    } else if (old?.hasAttribute("data-keep")) {
      // The reader types in it.
    } else if (!old || source(old) !== child.outerHTML) {
      isLive(child) ? remember(child) : drawn.set(child, child.outerHTML);
      if (old) replace(old, child);
      old = child;
    }
    if (region.children[index] !== old) region.insertBefore(old, region.children[index] ?? null);
  });
}

export async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  try {
    const response = await fetch(location.href, { headers: { Accept: "text/html" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (turn !== latest) return;
    if (response.redirected) return location.replace(response.url);
    const root = document.documentElement;
    const follows = document.querySelector("[data-newest]") && scrollY > 0 && isAtEnd(root);
    patch(document.querySelector("main"), page.querySelector("main"));
    if (follows) root.scrollTop = root.scrollHeight;
    document.title = page.title;
    document.body.dataset.refresh = page.body.dataset.refresh;
    document.dispatchEvent(new Event("refreshed"));
    if (document.getElementById("alert").textContent === OFFLINE) warn("");
  } catch {
    if (turn !== latest) return;
    warn(OFFLINE);
  }
  schedule();
}

function schedule() {
  const seconds = Number(document.body.dataset.refresh);
  const isBusy = () => document.hidden || !getSelection().isCollapsed;
  if (seconds) timer = setTimeout(() => (isBusy() ? schedule() : refresh()), seconds * 1000);
}

function confirmed(button) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = button.dataset.confirm;
  dialog.querySelector("[value=yes]").textContent = button.textContent.trim();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((done) => (dialog.onclose = () => done(dialog.returnValue === "yes")));
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-post]");
  if (!button || (button.dataset.confirm && !(await confirmed(button)))) return;
  await attempt(button, async () => {
    await post(button.dataset.post, JSON.parse(button.dataset.body ?? "{}"), button.dataset.method);
    if (button.dataset.then) history.replaceState(null, "", button.dataset.then);
    await refresh();
  });
});

// A [data-query] form changes the address as it is filled in.
let typing;
document.addEventListener("input", ({ target }) => {
  const form = target.closest("form[data-query]");
  if (!form) return;
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  clearTimeout(typing);
  typing = setTimeout(refresh, 150);
});

remember(document.querySelector("main"));
schedule();
