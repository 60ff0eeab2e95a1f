const messages = document.getElementById("messages");
const problem = document.getElementById("problem");

async function post(path, fields) {
  const response = await fetch(path, { method: "POST", body: new URLSearchParams(fields) });
  problem.hidden = response.ok;
  problem.textContent = await response.text();
}

// draw replaces the messages, and keeps the open threads, the open dialog and the scroll position.
function draw(html) {
  const atEnd = messages.scrollHeight - messages.scrollTop - messages.clientHeight < 40;
  const threads = [...messages.querySelectorAll("details[open]")].map((d) => d.closest("article").dataset.ts);
  messages.innerHTML = html;
  for (const ts of threads) messages.querySelector(`[data-ts="${ts}"] details`)?.setAttribute("open", "");
  if (atEnd) messages.scrollTop = messages.scrollHeight;

  const dialog = messages.querySelector("dialog");
  if (!dialog || document.querySelector("body > dialog")) return;
  document.body.append(dialog);
  dialog.onclose = async () => {
    const typed = dialog.querySelector("textarea")?.value ?? "";
    await post("/ui/dialog", { trigger: dialog.dataset.trigger, choice: dialog.returnValue, typed });
    dialog.remove();
  };
  dialog.showModal();
}

async function follow() {
  for (let version = ""; ; ) {
    try {
      const response = await fetch(`/ui/messages?version=${version}`);
      if (response.status !== 200) continue;
      version = response.headers.get("Version");
      draw(await response.text());
    } catch {
      problem.hidden = false;
      problem.textContent = "The sandbox has stopped.";
      return;
    }
  }
}

messages.onclick = (event) => {
  const button = event.target.closest("button[data-action]");
  if (!button || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  post("/ui/press", {
    ts: button.closest("article").dataset.ts,
    block: button.closest(".block").dataset.block,
    action: button.dataset.action,
    value: button.value,
  });
};

document.getElementById("viewer").onchange = (event) => {
  document.cookie = `standin_slack_user=${event.target.value}; path=/`;
  location.reload();
};

follow();
