// An element with an id and data-live="SECONDS" is refreshed from the page's own URL. Nodes are
// changed in place, not replaced, so scroll, focus, typed text and open details stay as they are.
// Give rows an id, and they keep their nodes when others come and go. data-keep leaves an element alone.
"use strict";

(() => {
  const READERS_OWN = new Set(["open", "aria-busy", "style"]);

  // A form is known by what it does, so that a button never changes meaning under the focus.
  const identity = (node) =>
    node.nodeType === Node.ELEMENT_NODE
      ? [node.nodeName, ...["id", "name", "data-api", "data-fields"].map((a) => node.getAttribute(a))].join()
      : node.nodeName;

  function morph(old, fresh) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
      return;
    }
    if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (READERS_OWN.has(name) || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    morphChildren(old, fresh);
  }

  function morphChildren(old, fresh) {
    const spare = Map.groupBy(old.childNodes, identity);
    const isText = (node) => node.nodeType !== Node.ELEMENT_NODE;
    const pairs = [...fresh.childNodes].map((node) => [spare.get(identity(node))?.shift(), node]);
    for (const node of [...spare.values()].flat()) node.remove();
    let place = old.firstChild;
    for (const [kept, node] of pairs) {
      // Moving an element would drop its focus, so what stands in its way is stepped over instead.
      if (kept && (kept === place || (!isText(kept) && place && follows(kept, place)))) {
        place = kept.nextSibling;
      } else {
        old.insertBefore(kept ?? node, place);
      }
      if (kept) morph(kept, node);
    }
  }

  const follows = (node, other) =>
    other.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;

  const main = document.getElementById("main");
  let asked = 0;
  let lastAt = Date.now();

  async function refresh(regions) {
    const mine = ++asked;
    const stale = document.getElementById("stale");
    try {
      const response = await fetch(location.href, {
        headers: { Accept: "text/html" },
        signal: AbortSignal.timeout(30000),
      });
      if (response.redirected || response.status === 401) throw new Error("logged out");
      if (!response.ok) throw new Error(`the server answered ${response.status}`);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (mine !== asked) return;
      // A region that is gone says that the page has become another, as when a run ends.
      const whole = regions.some((region) => !page.getElementById(region.id));
      const focused = document.activeElement;
      for (const region of whole ? [main] : regions) {
        morph(region, page.getElementById(region.id));
      }
      if (focused !== document.activeElement) {
        (focused.isConnected ? focused : main).focus({ preventScroll: true });
      }
      document.title = page.title;
      stale.hidden = true;
    } catch (error) {
      stale.textContent = `Not up to date: ${error.name === "Error" ? error.message : "no answer"}`;
      stale.hidden = false;
    } finally {
      lastAt = Date.now();
    }
  }

  window.refreshPage = () => refresh([main]);

  async function tick() {
    const regions = [...document.querySelectorAll("[id][data-live]")];
    const every = Math.min(...regions.map((region) => Number(region.dataset.live) || 5));
    const selection = getSelection();
    const selecting = selection.type === "Range" && regions.some((r) => selection.containsNode(r, true));
    const busy = document.hidden || selecting || document.querySelector("form[aria-busy]");
    if (!busy && Date.now() - lastAt >= every * 1000) await refresh(regions);
    setTimeout(tick, 250);
  }

  tick();
})();
