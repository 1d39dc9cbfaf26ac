// Draws the rows that the server's terminal sends, and sends it the keys.

const HISTORY = 2000;
const COLOURS = {
  black: "#3b4252", red: "#ff8b92", green: "#8fdc9b", brown: "#f0cf7a", blue: "#8db4ff",
  magenta: "#dba0f2", cyan: "#76d9e3", white: "#d8dee9", brightblack: "#8691a7",
};
const ARROWS = { ArrowUp: "A", ArrowDown: "B", ArrowRight: "C", ArrowLeft: "D", Home: "H", End: "F" };
const KEYS = {
  Enter: "\r", Backspace: "\x7f", Tab: "\t", Escape: "\x1b",
  Insert: "\x1b[2~", Delete: "\x1b[3~", PageUp: "\x1b[5~", PageDown: "\x1b[6~",
};

const box = document.querySelector(".terminal");
const state = document.getElementById("terminal-state");
const again = document.getElementById("reconnect");
let socket;
let modes = {};

function colour(name) {
  return COLOURS[name] ?? COLOURS[name.replace("bright", "")] ?? (/^[0-9a-f]{6}$/.test(name) ? `#${name}` : "");
}

function row(stretches) {
  const line = document.createElement("div");
  for (const [text, ink, paper, styles] of stretches) {
    const span = Object.assign(document.createElement("span"), { textContent: text, className: styles });
    const colours = [colour(ink), colour(paper)];
    [span.style.color, span.style.background] = styles.includes("reverse") ? colours.reverse() : colours;
    line.append(span);
  }
  return line;
}

function start() {
  const [history, screen] = box.querySelectorAll("pre");
  const keyboard = box.querySelector("textarea");
  const send = (message) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));
  const resize = () => send({ type: "resize", ...size() });
  const type = (data) => {
    for (const piece of data.match(/[^]{1,4096}/gu) ?? []) send({ type: "input", data: piece });
    box.scrollTop = box.scrollHeight;
    box.scrollIntoView({ block: "nearest" });
  };

  function size() {
    const pen = document.createElement("canvas").getContext("2d");
    pen.font = `13px ${getComputedStyle(screen).fontFamily}`;
    const cols = (box.clientWidth - 24) / pen.measureText("0").width;
    return { cols: Math.floor(cols), rows: Math.floor((box.clientHeight - 26) / 18) };
  }

  function draw(changes) {
    const follows = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
    modes = changes;
    history.append(...changes.scrolled.map(row));
    while (history.children.length > HISTORY) history.firstChild.remove();
    while (screen.children.length < changes.height) screen.append(row([]));
    while (screen.children.length > changes.height) screen.lastChild.remove();
    for (const [y, stretches] of changes.rows) screen.children[y].replaceWith(row(stretches));
    if (follows) box.scrollTop = box.scrollHeight;
  }

  function connect() {
    let reason = "No shell could be opened. The container may have stopped.";
    again.hidden = true;
    socket = new WebSocket(`${location.origin.replace("http", "ws")}${box.dataset.socket}?${new URLSearchParams(size())}`);
    socket.onopen = () => {
      reason = "The shell has ended.";
      screen.replaceChildren();
      resize();
      state.textContent = "Connected. Shift+Tab leaves the terminal.";
      box.scrollIntoView({ block: "nearest" });
      keyboard.focus({ preventScroll: true });
    };
    socket.onmessage = ({ data }) => draw(JSON.parse(data));
    socket.onclose = () => {
      state.textContent = reason;
      again.hidden = false;
    };
  }

  keyboard.addEventListener("keydown", (event) => {
    const data = sequence(event);
    if (data === undefined || event.isComposing) return;
    event.preventDefault();
    type(data);
  });
  const flush = (event) => {
    if (event.isComposing) return;
    type(keyboard.value);
    keyboard.value = "";
  };
  keyboard.addEventListener("input", flush);
  keyboard.addEventListener("compositionend", flush);
  keyboard.addEventListener("paste", (event) => {
    event.preventDefault();
    const text = event.clipboardData.getData("text").replaceAll("\x1b", "").replace(/\r?\n/g, "\r");
    type(modes.bracketedPaste ? `\x1b[200~${text}\x1b[201~` : text);
  });
  box.addEventListener("click", () => getSelection().isCollapsed && keyboard.focus({ preventScroll: true }));
  again.addEventListener("click", connect);
  connect();
  new ResizeObserver(() => box.isConnected && resize()).observe(box);
}

// What a key sends, or undefined for one that is left to the browser.
function sequence({ key, ctrlKey, shiftKey, altKey, metaKey }) {
  if (metaKey || (shiftKey && (ctrlKey || key === "Tab" || key === "Insert"))) return undefined;
  if (key in ARROWS) return `\x1b${ctrlKey ? "[1;5" : modes.cursorKeys ? "O" : "["}${ARROWS[key]}`;
  if (key in KEYS) return KEYS[key];
  if (ctrlKey && !altKey && /^[a-uw-z[\\\]]$/i.test(key)) return String.fromCharCode(key.charCodeAt(0) & 31);
  return altKey && !ctrlKey && /^[a-z.]$/.test(key) ? `\x1b${key}` : undefined;
}

if (box) start();
// The page was opened before the container had started.
else document.addEventListener("refreshed", () => document.querySelector(".terminal") && location.reload());
