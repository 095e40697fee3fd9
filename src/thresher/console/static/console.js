// The theme, the keys, and forms that call the API. Live regions are in live.js.
"use strict";

(() => {
  const root = document.documentElement;

  // A browser that blocks storage throws on any use of it; the console then just forgets.
  const stored = (use) => {
    try {
      return use();
    } catch {
      return null;
    }
  };

  const theme = stored(() => localStorage.getItem("theme"));
  if (theme) root.dataset.theme = theme;

  function switchTheme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    stored(() => localStorage.setItem("theme", root.dataset.theme));
  }

  // An error stays until it is closed.
  function toast(text, tone) {
    const note = Object.assign(document.createElement("div"), { className: `notice ${tone}` });
    const close = Object.assign(document.createElement("button"), {
      className: "quiet small",
      textContent: "Close",
      onclick: () => note.remove(),
    });
    note.append(Object.assign(document.createElement("strong"), { textContent: text }), close);
    document.getElementById("toasts").replaceChildren(note);
    if (tone !== "bad") setTimeout(() => note.remove(), 6000);
  }

  // The form's inputs, without those that were left empty.
  const filled = (form) => [...new FormData(form)].filter(([, value]) => value);

  async function send(form) {
    const fields = JSON.parse(form.dataset.fields ?? "{}");
    const response = await fetch(form.dataset.api, {
      method: form.dataset.method ?? "POST",
      headers: {
        "Content-Type": "application/json",
        "X-CSRF-Token": document.querySelector("meta[name=csrf-token]")?.content ?? "",
      },
      body: JSON.stringify({ ...fields, ...Object.fromEntries(filled(form)) }),
    }).catch(() => {
      throw new Error("The server did not answer. Reload to see whether the change was made.");
    });
    const answer = (await response.json().catch(() => null)) ?? {};
    if (!response.ok) throw new Error(answer.detail ?? `The server answered ${response.status}.`);
    return answer;
  }

  // The form's `answered` event carries the answer; a listener that cancels it takes over.
  async function submit(form) {
    const { confirm: question, then, done } = form.dataset;
    if (form.ariaBusy || (question && !confirm(question))) return;
    form.ariaBusy = "true";
    try {
      const answer = await send(form);
      const event = new CustomEvent("answered", { detail: answer, bubbles: true, cancelable: true });
      if (!form.dispatchEvent(event)) return;
      const message = answer.message ?? done ?? "Done.";
      if (then) {
        stored(() => sessionStorage.setItem("said", message));
        location.assign(then);
      } else {
        form.reset();
        await window.refreshPage?.();
        if (message) toast(message, "good");
      }
    } catch (error) {
      toast(error.message, "bad");
    } finally {
      form.ariaBusy = null;
    }
  }

  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.dataset.api) {
      event.preventDefault();
      submit(form);
    } else if ("filters" in form.dataset) {
      event.preventDefault();
      const query = String(new URLSearchParams(filled(form)));
      location.assign(location.pathname + (query && `?${query}`));
    }
  });

  document.addEventListener("click", ({ target }) => {
    if (target.closest("[data-theme-switch]")) switchTheme();
    const menu = target.closest("[data-menu]");
    if (menu) menu.ariaExpanded = String(menu.ariaExpanded !== "true");
  });

  document.addEventListener("keydown", (event) => {
    const box = document.getElementById("search-box");
    const typing = event.target.closest("input, textarea, select");
    if (event.key !== "/" || !box || typing || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    box.focus();
    box.select();
  });

  document.addEventListener("DOMContentLoaded", () => {
    const said = stored(() => sessionStorage.getItem("said"));
    stored(() => sessionStorage.removeItem("said"));
    if (said) toast(said, "good");
  });
})();
