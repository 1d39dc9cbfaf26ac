// Calls to the server, and telling the reader when one fails.

export async function post(url, body = {}, method = "POST") {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Is `ssebench web` still running?");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `The server answered ${response.status}.`);
  return answer;
}

export function warn(text) {
  document.getElementById("alert").textContent = text;
}

// Runs `work` with `button` switched off, and shows its error.
export async function attempt(button, work) {
  button.disabled = true;
  warn("");
  try {
    await work();
  } catch (error) {
    warn(error.message);
  } finally {
    button.disabled = false;
  }
}
