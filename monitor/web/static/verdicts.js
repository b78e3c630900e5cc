// A verdict reaches every subscriber, so each waits a few seconds in which it can be undone.
import { post } from "./api.js";
import { $, capital, choose, el, headline, tell, words } from "./dom.js";

const UNDO_MS = 5000;
const REPORTER = "canopyd-reporter";
const visit = $("#visit");

export function openVerdicts(site, { onChange, onRecorded, onOutdated }) {
  // By incident id; `undo` is gone once it has been sent.
  const waiting = new Map();
  visit.reporter.value = localStorage.getItem(REPORTER) ?? "";
  visit.onsubmit = (event) => event.preventDefault();
  addEventListener("beforeunload", (event) => { if (waiting.size) event.preventDefault(); });

  function give(record, outcome, driver) {
    if (waiting.has(record.id) || !visit.reportValidity()) return;
    localStorage.setItem(REPORTER, visit.reporter.value);
    const { note, reporter, visited_on } = Object.fromEntries(new FormData(visit));
    const verdict = { version: record.version, outcome, driver, note, reporter, visited_on: visited_on || null };
    hold(record, verdict, capital(site.outcomes[outcome]) + (driver ? `, as ${words(driver)}` : ""));
  }

  function hold(record, verdict, meaning) {
    const subject = headline(record), timer = setTimeout(send, UNDO_MS);
    const toast = el("div.toast.waiting");
    const offer = (lines, ...buttons) => toast.replaceChildren(el("p", null, lines), ...buttons);
    const said = [el("strong", null, meaning), el("br"), subject];

    function finish() {
      clearTimeout(timer);
      toast.remove();
      waiting.delete(record.id);
      onChange();
    }

    function undo() {
      finish();
      tell("Undone. Nothing was sent.");
    }

    async function send() {
      clearTimeout(timer);
      waiting.set(record.id, {});
      toast.className = "toast";
      offer([said, ". Sending…"]);
      try {
        const recorded = await post(`incidents/${record.id}/verdicts`, verdict);
        finish();
        tell(`Recorded for ${subject}: ${meaning.toLowerCase()}.`);
        onRecorded(recorded);
      } catch (error) {
        if (error.status < 500) {
          finish();
          tell(`Not recorded for ${subject}: ${error.message}.`, { error: true });
          if (error.status === 409) onOutdated(record.id);
          return;
        }
        // Sending twice is safe: if the first did arrive, the version no longer matches.
        toast.className = "toast error";
        offer([said, `. It may not have arrived: ${error.message}.`],
          el("button", { onclick: finish }, "Drop"), el("button.main", { onclick: send }, "Try again"));
      }
    }

    offer(said, el("button", { onclick: send }, "Send now"), el("button.main", { onclick: undo }, el("kbd", null, "U"), " Undo"));
    $("#toasts").append(toast);
    waiting.set(record.id, { undo });
    onChange();
  }

  return {
    isWaiting: (id) => waiting.has(id),
    prepare(record) {
      Object.assign(visit.visited_on, { value: "", min: record.first_seen, max: site.today });
      visit.note.value = "";
    },
    confirm: (record) => give(record, "confirmed"),
    async reject(record) {
      const outcome = await choose("Why is it not a loss?", "Its alert will be retracted.",
        [["standing", "The forest is standing"], ["not_forest", "It was never forest"]]);
      if (outcome) give(record, outcome);
    },
    async correct(record) {
      const driver = await choose("What caused the loss?", "This also confirms it.",
        site.verdict_drivers.map((name) => [name, capital(words(name))]));
      if (driver) give(record, "confirmed", driver);
    },
    undoLast() {
      const last = [...waiting.values()].findLast(({ undo }) => undo);
      last?.undo();
      return Boolean(last);
    },
  };
}
