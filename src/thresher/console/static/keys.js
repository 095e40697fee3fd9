// A new key's secret comes only in the answer that makes it.
const secret = document.querySelector("#secret");
const copy = document.querySelector("#copy");

document.querySelector("#new-key").addEventListener("answered", (event) => {
  event.preventDefault();
  event.target.reset();
  document.querySelector("#toasts").replaceChildren();
  document.querySelector("#made").hidden = false;
  secret.textContent = event.detail.key;
  copy.textContent = "Copy";
  copy.focus();
  window.refreshPage();
});

// Without TLS there is no clipboard, so the key is also left selected.
copy.addEventListener("click", async () => {
  getSelection().selectAllChildren(secret);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(secret.textContent);
  copy.textContent = "Copied";
});
