// A login link keeps its secret after the "#", which no request carries. This posts it.
function useLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.querySelector("#login");
  form.elements.secret.value = token;
  form.submit();
}

addEventListener("hashchange", useLink);
useLink();
