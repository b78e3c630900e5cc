// The map. It asks only for what is in view, in as much detail as it can draw.
import { get, onlyLatest } from "./api.js";
import { $, el, fill, headline, number } from "./dom.js";

const DOT_BELOW_PX = 12;
const MAX_PICTURES = 300;

export function openMap(site, { filters, onPick, onMove }) {
  const map = L.map("map", { zoomSnap: 0.25, minZoom: 2, maxZoom: 18, attributionControl: false });
  map.fitBounds(corners(site.bounds));
  L.control.scale({ imperial: false }).addTo(map);
  map.createPane("zones").style.zIndex = 350;
  const renderer = L.canvas({ pane: "zones" });
  const [zones, incidents, chosen] = [0, 1, 2].map(() => L.layerGroup().addTo(map));
  const pictures = new Map(), hiddenKinds = new Set(), notes = { credit: site.tile_url && site.tile_credit };
  const middle = () => map.getCenter().lng;
  let viewOfList = null;

  const homely = placedNear((site.bounds[0] + site.bounds[2]) / 2);
  const areaStyle = { color: "#fff", weight: 1, opacity: 0.5, fill: !site.tile_url, fillColor: "#3d5a45", fillOpacity: 1 };
  map.createPane("areas").style.zIndex = site.tile_url ? 300 : 150;
  L.geoJSON(site.areas, { style: areaStyle, coordsToLatLng: homely, pane: "areas", interactive: false }).addTo(map);
  if (site.tile_url) L.tileLayer(site.tile_url, { referrerPolicy: "origin" }).addTo(map);

  function note(changes) {
    $("#map-note").textContent = Object.values(Object.assign(notes, changes)).filter(Boolean).join(" · ");
  }

  function box(padding = 0) {
    const bounds = map.getBounds().pad(padding);
    const edges = [bounds.getWest(), Math.max(bounds.getSouth(), -90), bounds.getEast(), Math.min(bounds.getNorth(), 90)];
    return edges.map((edge) => edge.toFixed(6)).join(",");
  }

  function inView(padding, query = new URLSearchParams()) {
    query.set("bbox", box(padding));
    query.set("width_px", Math.min(Math.max(Math.round(map.getSize().x * (1 + 2 * padding)), 50), 8000));
    return query;
  }

  function clusterMarker({ longitude, latitude, incidents: count, alerts }) {
    const at = placedNear(middle())([longitude, latitude]), side = 22 + 5 * Math.log10(count);
    const html = text(count.toLocaleString("en", { notation: "compact" }));
    const icon = L.divIcon({ html, className: alerts ? "cluster alerted" : "cluster", iconSize: [side, side] });
    return L.marker(at, { icon, keyboard: false, title: `Incidents: ${number(count)}. Alerts: ${number(alerts)}.` })
      .on("click", () => map.setView(at, map.getZoom() + 2));
  }

  function incidentShape({ properties, geometry }) {
    const style = { color: incidentColour(properties), weight: 2, fillOpacity: 0.15, className: "incident" };
    let shape = L.geoJSON(geometry, { style, coordsToLatLng: placedNear(middle()) });
    const bounds = shape.getBounds();
    if (map.project(bounds.getNorthEast()).distanceTo(map.project(bounds.getSouthWest())) < DOT_BELOW_PX) {
      shape = L.circleMarker(bounds.getCenter(), { ...style, radius: 6, fillOpacity: 0.7 });
    }
    return shape.bindTooltip(() => text(headline(properties))).on("click", () => onPick(properties.id));
  }

  const drawIncidents = onlyLatest(async (signal) => {
    const { features, clusters } = await get(`map/incidents?${inView(0.1, filters())}`, signal);
    incidents.clearLayers();
    // The first in rank are drawn last, on top.
    for (const shape of [...features.reverse().map(incidentShape), ...clusters.map(clusterMarker)]) shape.addTo(incidents);
  });

  const drawZones = onlyLatest(async (signal) => {
    const { features, left_out } = await get(`map/zones?${inView(0.25)}`, signal);
    const crowded = features.length > 150 && { weight: 1, dashArray: null, opacity: 0.6 };
    zones.clearLayers();
    L.geoJSON(features, {
      renderer,
      coordsToLatLng: placedNear(middle()),
      filter: ({ properties }) => !hiddenKinds.has(properties.kind),
      style: ({ properties }) => ({ ...zoneStyle(properties.kind), ...crowded }),
    }).bindTooltip(({ feature: { properties } }) => text(`${properties.name} (${properties.kind})`), { sticky: true })
      .addTo(zones);
    note({ zones: left_out && `Zoom in for ${number(left_out)} more zones` });
  });

  // One cell at a time, so that the browser's few connections stay free for the rest.
  const drawImagery = onlyLatest(async (signal) => {
    if (site.tile_url) return;
    const { cells, sharp, too_wide } = await get(`map/imagery?${inView(0)}`, signal);
    for (const [cell, { overlay }] of pictures) {
      if (too_wide || (pictures.size > MAX_PICTURES && !cells.includes(cell))) {
        overlay?.remove();
        pictures.delete(cell);
      }
    }
    const days = [];
    note({ imagery: too_wide && "Zoom in for imagery" });
    for (const cell of cells) {
      const known = pictures.get(cell);
      if (!known || known.stale || (sharp && !known.sharp)) {
        const found = await get(`map/imagery/${cell}?sharp=${sharp}`, signal).catch((error) => {
          if (!error.status) throw error;
        });
        known?.overlay?.remove();
        pictures.set(cell, { sharp, day: found?.day, overlay: found && overlayOf(found).addTo(map) });
      }
      if (pictures.get(cell).day) days.push(pictures.get(cell).day);
      if (days.sort().length) note({ imagery: `Imagery of ${[...new Set([days[0], days.at(-1)])].join(" to ")}` });
    }
  });

  function overlayOf({ url, bounds: [west, south, east, north] }) {
    const turns = nearest(west, middle()) - west;
    return L.imageOverlay(url, corners([west + turns, south, east + turns, north]), { pane: "tilePane" });
  }

  function drawLegend(kinds) {
    const entry = (swatch, colour, label, input) =>
      el("label.check", null, el(swatch, { "--colour": colour }), label, input);
    const toggle = (kind) => Object.assign(el("input", { type: "checkbox" }), {
      checked: !hiddenKinds.has(kind),
      onchange() { hiddenKinds[this.checked ? "delete" : "add"](kind); drawZones(); },
    });
    fill($("#legend div"),
      Object.entries(INCIDENT_COLOURS).map(([name, colour]) =>
        entry("span.swatch", colour, name === "confirmed" ? "confirmed, no alert" : name)),
      kinds.map((kind) => entry("span.swatch.zone", zoneStyle(kind).color, kind, toggle(kind))));
  }

  const draw = () => Promise.all([drawIncidents(), drawZones(), drawImagery()]);
  map.on("moveend", () => { draw(); if (!viewOfList) onMove(); });
  new ResizeObserver(() => map.invalidateSize({ debounceMoveend: true })).observe($("#map"));
  $("#legend").open = map.getSize().x > 600;
  drawLegend(site.zone_kinds);
  draw();

  return {
    drawIncidents,
    // While an incident is shown, the list keeps the view that it was opened from.
    box: () => viewOfList?.box ?? box(),
    refresh(kinds) {
      for (const picture of pictures.values()) picture.stale = true;
      drawLegend(kinds);
      return draw();
    },
    rememberView() { viewOfList ??= { box: box(), centre: map.getCenter(), zoom: map.getZoom() }; },
    show(record, move) {
      const style = { color: "#fff", weight: 5, opacity: 0.8, fill: false };
      const outline = L.geoJSON(record.geometry, { style, coordsToLatLng: homely, renderer, interactive: false });
      chosen.clearLayers().addLayer(outline);
      map.invalidateSize({ pan: false, debounceMoveend: true });
      if (move) map.fitBounds(outline.getBounds().pad(0.5), { maxZoom: 15.5, animate: false });
    },
    leave() {
      chosen.clearLayers();
      map.invalidateSize({ pan: false, debounceMoveend: true });
      if (viewOfList) map.setView(viewOfList.centre, viewOfList.zoom, { animate: false });
      viewOfList = null;
    },
  };
}
