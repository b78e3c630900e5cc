// Ties the list, the map and the incident together, and keeps them up to date.
import { complain, download, get, onlyLatest } from "./api.js";
import { $, el, fill, tell } from "./dom.js";
import { drawIncident, drawPictures } from "./incident.js";
import { filters, openList } from "./list.js";
import { openMap } from "./map.js";
import { openVerdicts } from "./verdicts.js";

const POLL_MS = 15_000, EAGER_POLL_MS = 700, EAGER_POLLS = 15;
const pause = (ms) => new Promise((resolve) => { setTimeout(resolve, ms); });
const pane = $("#incident-pane");

async function firstContact() {
  for (;;) {
    try {
      return [await get("changes"), await get("site")];
    } catch (error) {
      complain(error);
      await pause(3000);
    }
  }
}

let [seen, site] = await firstContact();
let shown = null, ownChange = null, eagerPolls = 0, pollTimer;

const go = (id) => { location.hash = id ?? ""; };
const map = openMap(site, { filters, onPick: go, onMove: () => list.viewMoved() });
const list = openList(site, { box: map.box, onFilter: map.drawIncidents });
const verdicts = openVerdicts(site, {
  onChange: enableActions,
  onRecorded(record) {
    if (shown?.id === record.id) {
      ownChange = record.id;
      present(record, true);
    }
    eagerPolls = EAGER_POLLS;
    seen = {};
    poll();
  },
  onOutdated(id) { if (shown?.id === id) open(id); },
});

function enableActions() {
  const blocked = !shown || !$("#changed").hidden || verdicts.isWaiting(shown.id);
  for (const id of ["#confirm", "#reject", "#correct"]) Object.assign($(id), { hidden: !site.may_write, disabled: blocked });
  $("#report").disabled = !shown;
}

const loadPictures = onlyLatest(async (signal, record) => {
  if (!record) return;
  const album = await get(`incidents/${record.id}/pictures`, signal).catch((error) => {
    if (!signal.aborted) fill($("#pictures"), el("p.notice", null, `The pictures did not load: ${error.message}.`));
  });
  if (album) drawPictures(record, album, site);
});

function present(record, isSame) {
  shown = record;
  $("#changed").hidden = true;
  pane.setAttribute("aria-busy", false);
  drawIncident(record, site);
  loadPictures(record);
  if (!isSame) {
    verdicts.prepare(record);
    $("#scroller").scrollTop = 0;
    $("#scroller").focus({ preventScroll: true });
  }
  list.select(record.id);
  map.show(record, !isSame);
  enableActions();
}

const open = onlyLatest(async (signal, id) => {
  const isSame = id === shown?.id;
  // Until the next one is on screen, a key must not land on either.
  shown = ownChange = null;
  enableActions();
  loadPictures(null);
  if (id) map.rememberView();
  pane.hidden = !id;
  pane.setAttribute("aria-busy", true);
  $("main").classList.toggle("showing", Boolean(id));
  list.select(id);
  if (!id) {
    fill($("#incident"));
    return map.leave();
  }
  const record = await get(`incidents/${encodeURIComponent(id)}`, signal).catch((error) => {
    if (!signal.aborted) location.replace("#");
    throw error;
  });
  if (record.id !== id) {
    history.replaceState(null, "", `#${record.id}`);
    tell(`Incident ${id} has merged into this one.`);
  }
  present(record, isSame);
});

// What is on screen never changes under the user, except through their own verdict.
async function checkShown() {
  const before = shown, now = before && await get(`incidents/${before.id}`);
  if (!now || shown !== before || now.version === before.version) return;
  if (ownChange === now.id && eagerPolls) present(now, true);
  else $("#changed").hidden = false;
  ownChange = null;
  enableActions();
}

function drawSite() {
  document.title = `${site.title} · canopyd`;
  $("#title").textContent = site.title;
  const [first, ...others] = site.notices;
  $("#notices").hidden = !first;
  $("#notices summary").textContent = (others.length ? `${site.notices.length} notices. ` : "") + first;
  fill($("#notices ul"), others.map((notice) => el("li", null, notice)));
  $("#visit").hidden = $("#add-note").hidden = !site.may_write;
  $("#visit").visited_on.max = site.today;
}

// Notices can change with no new result, as when a source goes down.
const poll = onlyLatest(async (signal) => {
  clearTimeout(pollTimer);
  try {
    if (document.hidden) return;
    const now = await get("changes", signal), changed = now.results !== seen.results || now.tenure !== seen.tenure;
    if (changed || !eagerPolls) Object.assign(site, await get("site", signal));
    drawSite();
    if (changed) {
      map.refresh(site.zone_kinds);
      await Promise.all([checkShown(), list.refresh(site.drivers)]);
      seen = now;
    }
  } finally {
    eagerPolls = Math.max(eagerPolls - 1, 0);
    if (!signal.aborted) pollTimer = setTimeout(poll, eagerPolls ? EAGER_POLL_MS : POLL_MS);
  }
});

async function step(by) {
  const id = await list.neighbour(by);
  if (id) go(id);
  else tell(by > 0 ? "That was the last in the list." : "That is the first in the list.");
}

$("#confirm").onclick = () => verdicts.confirm(shown);
$("#reject").onclick = () => verdicts.reject(shown);
$("#correct").onclick = () => verdicts.correct(shown);
$("#skip").onclick = () => step(1);
$("#add-note").onclick = () => $("#visit").note.focus();
$("#visit").onkeydown = ({ key }) => { if (key === "Escape") $("#scroller").focus(); };
$("#close").onclick = () => go(null);
$("#changed button").onclick = () => open(shown.id);
$("#show-help").onclick = () => $("#help").showModal();
$("#report").onclick = () => download(`incidents/${shown.id}/report`).then(
  (checksum) => tell(`Saved. Note its SHA-256 apart from the file: ${checksum}`, { stays: true }), complain);

const press = (selector) => () => { if (site.may_write) $(selector).click(); };
const KEYS = {
  c: press("#confirm"), r: press("#reject"), d: press("#correct"), n: press("#add-note"), u: verdicts.undoLast,
  s: () => step(1), j: () => step(1), k: () => step(-1),
  b: () => $(".slider")?.flip?.(), o: () => pane.classList.toggle("no-outline"),
  escape: () => verdicts.undoLast() || go(null), "?": () => $("#help").showModal(),
};
addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("select, textarea, input:not([type=range], [type=checkbox])");
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
  const action = KEYS[event.key.toLowerCase()];
  if (action) {
    event.preventDefault();
    action();
  }
});
addEventListener("hashchange", () => open(location.hash.slice(1)));
document.addEventListener("visibilitychange", () => poll());

drawSite();
list.refresh(site.drivers);
if (location.hash) open(location.hash.slice(1));
pollTimer = setTimeout(poll, POLL_MS);
