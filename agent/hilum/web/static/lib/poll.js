// Keeping a page up to date, and saying loudly when it is not.

import { h, render } from "./dom.js";
import { clock } from "./format.js";

const banner = document.getElementById("offline");

export function showTrouble(error, since) {
  banner.hidden = !error;
  document.body.classList.toggle("stale", Boolean(error));
  const age = since && ` This page is out of date: it shows how things stood at ${clock(since / 1000)}.`;
  render(banner, error && [h("strong", error.message), age, " Trying again…"]);
}

/** Gives `show` what `load` returns, until `signal` ends. Returns a function that asks again at once. */
export function poll(load, show, signal, interval = () => 2000) {
  let timer, since;
  let turn = 0;

  async function refresh() {
    clearTimeout(timer);
    if (signal.aborted) return;
    const mine = ++turn;
    const current = () => mine === turn && !signal.aborted; // a late answer must not replace a newer one
    try {
      const answer = await load();
      if (!current()) return;
      await show(answer);
      since = Date.now();
      showTrouble(null);
    } catch (error) {
      if (error.status === undefined) reportError(error);
      if (current()) showTrouble(error, since);
    }
    if (current()) timer = setTimeout(refresh, interval());
  }

  // Browsers slow the timers of a hidden tab.
  document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal });
  signal.addEventListener("abort", () => showTrouble(null));
  queueMicrotask(refresh);
  return refresh;
}
