// One incident's story.
import { $, capital, el, fill, headline, hectares, number, percent, tags, words } from "./dom.js";
import { answer, placeholder, slider, timeline, yearName } from "./slider.js";

const FINDINGS_SHOWN = 3;
const table = (rows, heads, kind = "") => rows.length > 0 && el(`table.${kind}`, null,
  heads && el("tr", null, heads.map((head) => el("th", null, head))),
  rows.map(([first, ...rest]) => el("tr", null, el("td.day", null, first), rest.map((cell) => el("td", null, cell)))));

function finding(found) {
  const { valid_from: from, valid_until: until } = found;
  return el("p.finding", null,
    `${found.lead} `, el("b", null, found.zone_name), ". ",
    el("span.small", null, found.detail, (from || until) && [" Valid", from && ` from ${from}`, until && ` until ${until}`, "."]));
}

function driver(record) {
  const grounds = record.driver_grounds;
  const likeliest = Object.entries(grounds.candidates).sort((a, b) => b[1] - a[1])
    .map(([name, share]) => `${words(name)} ${percent(share)}`).join(", ");
  const severity = Object.entries(record.burn_severity_ha)
    .map(([name, area]) => `${hectares(area)} ${name.replace("_", "-")}`).join(", ");
  const named = grounds.basis === "field" ? words(record.driver) : answer({ ...record, confidence: record.driver_confidence });
  return [
    el("p.driver", null, el("strong", null, `${capital(named)}. `), `${grounds.evidence} `,
      record.driver === "unknown" && likeliest && `Likeliest: ${likeliest}. `, el("span.small", null, record.driver_source)),
    severity && el("p.small", null, `Burn severity: ${severity}.`),
  ];
}

function history(record, site) {
  const events = [
    ...record.driver_revisions.map((each) => [each.revised_at, `Driver: ${answer(each)}. ${capital(each.reason)}`]),
    ...record.verdicts.map((each) => [each.recorded_at, [
      `Verdict: ${site.outcomes[each.outcome]}`, each.driver && `; ${words(each.driver)}`, `. Visited ${each.visited_on}`,
      each.reporter && ` by ${each.reporter}`, ".", each.note && ` “${each.note}”`]]),
    ...record.alerts.map((each) => [each.time, `Alert ${each.type.split(".").at(-1)}. ${each.summary}`]),
  ].sort((a, b) => Date.parse(a[0]) - Date.parse(b[0])).reverse();
  return table(events.map(([time, what]) => [time.slice(0, 10), what]), null, "history");
}

function sources(record) {
  const layers = new Set(record.findings.map((each) => `${each.layer} at ${each.layer_version}`));
  const lists = { Scenes: record.scenes, Models: record.models, Layers: [...layers], "Takes in": record.merged_ids };
  return el("details", null, el("summary", null, "Passes and sources"),
    table(record.timeline.map((seen) => [yearName(seen.year), `${seen.evidence} Cloud ${seen.cloud_percent}\u00a0%.`])),
    table(record.observations.map((seen) => [seen.day, ...[seen.lost_ha, seen.standing_ha, seen.unseen_ha].map((ha) => number(ha, 2))]),
      ["Pass", "Loss, ha", "Standing, ha", "Not seen, ha"], "passes"),
    Object.entries(lists).map(([name, all]) => all.length > 0 && el("p.small", null, `${name}: ${all.join(", ")}.`)));
}

export function drawIncident(record, site) {
  const place = `${record.latitude.toFixed(5)}, ${record.longitude.toFixed(5)}`;
  const others = record.findings.slice(FINDINGS_SHOWN);
  fill($("#incident"),
    el("h2", null, headline(record)),
    tags(record, site),
    el("p", null, `First seen ${record.first_seen}`, record.confirmed_on && `, confirmed ${record.confirmed_on}`, ". ",
      record.feeds.length > 0 && `Reported by ${record.feeds.join(", ")}. `,
      !record.scenes.length && "Not yet seen in imagery. ", el("br"),
      el("a", { href: `geo:${place.replace(" ", "")}`, title: "Open in this device's map" }, place),
      el("span.small", null, ` · ${record.id}`)),
    record.findings.slice(0, FINDINGS_SHOWN).map(finding),
    others.length > 0 && el("details", null, el("summary", null, `${others.length} more`), others.map(finding)),
    el("div", { id: "pictures" }, placeholder("Loading pictures…")),
    el("div", { id: "years" }, timeline(record)),
    el("h3", null, "Driver"),
    driver(record),
    el("h3", null, "History"),
    history(record, site),
    sources(record));
}

export function drawPictures(record, album, site) {
  const compare = (...later) => fill($("#pictures"), slider(album, site, ...later));
  compare();
  fill($("#years"), timeline(record, album, (...later) => compare(...later).scrollIntoView({ block: "nearest" })));
}
