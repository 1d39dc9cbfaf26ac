// Sends a question. The server draws the conversation.
import { attempt, post } from "./api.js";
import { refresh } from "./live.js";

document.addEventListener("submit", async (event) => {
  const form = event.target.closest("#ask");
  if (!form) return;
  event.preventDefault();
  const button = form.querySelector("button");
  if (button.disabled) return;
  button.textContent = "Thinking…";
  await attempt(button, async () => {
    await post(form.action, Object.fromEntries(new FormData(form)));
    form.question.value = "";
    await refresh();
    form.question.focus();
  });
  button.textContent = "Ask";
});

document.addEventListener("keydown", (event) => {
  if (event.target.matches("#ask textarea") && event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-question]")) return;
  const form = document.getElementById("ask");
  form.question.value = target.textContent;
  form.requestSubmit();
});
