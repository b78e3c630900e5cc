// The ranked list, its filters and its downloads.
import { complain, download, get, onlyLatest } from "./api.js";
import { $, choose, driverName, el, fill, headline, number, tags } from "./dom.js";

const PAGE_ROWS = 50, MAX_PAGE_ROWS = 200;
const FORMATS = [
  ["gpx", "GPX, for GPS units and phone maps"], ["kml", "KML, for Google Earth"], ["gpkg", "GeoPackage, for GIS"],
  ["geojson", "GeoJSON"], ["csv", "CSV, for spreadsheets"], ["totals", "Totals by year, driver and tenure"],
];
const form = $("#filters");

export function filters() {
  const query = new URLSearchParams(form.show.value);
  for (const name of ["text", "level", "driver", "since", "until"]) {
    if (form[name].value) query.set(name, form[name].value);
  }
  for (const severity of form.severity.value.split(" ").filter(Boolean)) query.append("severity", severity);
  return query;
}

function offer(select, choices) {
  const known = new Set([...select.options].map((option) => option.value));
  select.append(...choices.filter(([value]) => !known.has(value)).map(([value, label]) => el("option", { value }, label)));
}

export function openList(site, { box, onFilter }) {
  let rows = [], total = 0, currentId = null, lastPlace = -1, typing;

  function query() {
    const chosen = filters();
    if (form.in_view.checked) chosen.set("bbox", box());
    return chosen;
  }

  function row(incident) {
    return el("li", null, el("a", { href: `#${incident.id}`, "--colour": incidentColour(incident) },
      el("strong", null, headline(incident)),
      el("p.zone.small", null, incident.first_seen, incident.where && ` · ${incident.where}`),
      tags(incident, site, true)));
  }

  function mark() {
    const place = rows.findIndex(({ id }) => id === currentId);
    if (place >= 0) lastPlace = place;
    $("#list").querySelectorAll("a").forEach((link, index) => link.setAttribute("aria-current", index === place));
    $("#place-in-list").textContent = place < 0 ? "" : `${number(place + 1)} of ${number(total)}`;
    return place;
  }

  // Keeps the first `kept` rows and fetches up to `wanted`. Ranks shift meanwhile, so repeats are dropped.
  const load = onlyLatest(async (signal, kept, wanted) => {
    const found = new Map(rows.slice(0, kept).map((incident) => [incident.id, incident]));
    let offset = kept;
    do {
      const page = await get(`incidents?${query()}&offset=${offset}&limit=${Math.min(wanted - offset, MAX_PAGE_ROWS)}`, signal);
      for (const incident of page.incidents) found.set(incident.id, incident);
      total = page.total;
      offset += MAX_PAGE_ROWS;
    } while (offset < Math.min(wanted, total));
    rows = [...found.values()];
    const focused = document.activeElement.closest("#list a")?.hash;
    fill($("#list"), rows.map(row));
    [...$("#list").querySelectorAll("a")].find((link) => link.hash === focused)?.focus({ preventScroll: true });
    $("#total").textContent = total ? `${number(total)} incident${total > 1 ? "s" : ""}` : "No incident matches";
    $("#more").hidden = rows.length >= total;
    $("#download").disabled = !total;
    mark();
  });
  const more = () => load(rows.length, rows.length + PAGE_ROWS);

  function filtersChanged() {
    const set = [...form.querySelectorAll("details :is(select, input)")]
      .filter((field) => (field.type === "checkbox" ? field.checked : field.value)).length;
    $("#filters-set").textContent = set ? ` (${set} set)` : "";
    lastPlace = -1;
    load(0, PAGE_ROWS);
    onFilter();
  }

  form.oninput = form.onreset = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(filtersChanged, target === form.text ? 250 : 0);
  };
  form.onsubmit = (event) => event.preventDefault();
  $("#more").onclick = more;
  $("#download").onclick = async () => {
    const format = await choose("Download the list", `All ${number(total)} that pass the filters.`, FORMATS);
    if (!format) return;
    $("#download").disabled = true;
    await download(`export?${query()}&format=${format}`).catch(complain);
    $("#download").disabled = false;
  };
  offer(form.level, Object.entries(site.levels));

  return {
    refresh(drivers) {
      offer(form.driver, drivers.map((driver) => [driver, driverName(driver)]));
      return load(0, Math.max(rows.length, PAGE_ROWS));
    },
    viewMoved() { if (form.in_view.checked) load(0, PAGE_ROWS); },
    select(id) {
      currentId = id;
      mark();
      $('#list [aria-current="true"]')?.scrollIntoView({ block: "nearest" });
    },
    // Where a verdict has taken the current incident off the list, the next one has moved into its place.
    async neighbour(step) {
      const place = mark();
      const index = place >= 0 ? place + step : Math.max(lastPlace, 0) + Math.min(step, 0);
      if (index >= rows.length && rows.length < total) await more();
      return rows[index]?.id;
    },
  };
}
