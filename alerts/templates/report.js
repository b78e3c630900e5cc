const data = JSON.parse(document.getElementById("map-data").textContent);
const coordsToLatLng = placedNear((data.bounds[0] + data.bounds[2]) / 2);

const map = L.map("map", { zoomSnap: 0.25, maxZoom: 18, attributionControl: false });
map.fitBounds(corners(data.bounds));
L.control.scale({ imperial: false }).addTo(map);
for (const { url, bounds } of data.backdrops) {
  L.imageOverlay(url, corners(bounds), { pane: "tilePane" }).addTo(map);
}
for (const { label, kind, geometry } of data.zones) {
  L.geoJSON(geometry, { style: zoneStyle(kind), coordsToLatLng }).bindTooltip(text(label), { sticky: true }).addTo(map);
}

const shapes = new Map();
for (const { id, status, alerted, area_ha, geometry } of data.incidents) {
  const style = { color: incidentColour({ alerted, status }), weight: 2, fillOpacity: 0.2, className: "incident" };
  const shape = L.geoJSON(geometry, { style, coordsToLatLng }).bindTooltip(text(`${area_ha.toFixed(2)} ha, ${status}${alerted ? ", alert" : ""}`));
  shapes.set(id, shape.on("click", () => { location.hash = `incident-${id}`; }).addTo(map));
}

document.addEventListener("click", ({ target }) => {
  const shape = shapes.get(target.dataset?.incident);
  if (shape) {
    map.fitBounds(shape.getBounds(), { maxZoom: 16.5 });
    shape.openTooltip();
    map.getContainer().scrollIntoView({ block: "nearest" });
  }
});
