// For the maps of the report and the web page.
const INCIDENT_COLOURS = { alert: "#ff2d2d", confirmed: "#ff9d2e", provisional: "#ffee55", retracted: "#d5dad6" };
const incidentColour = ({ alerted, status }) => INCIDENT_COLOURS[alerted ? "alert" : status];
const ZONE_COLOURS = {
  protected: "#7fe3ff", indigenous: "#e2a8ff", community: "#b9ffd9",
  concession: "#ffc9a8", permit: "#ffffff", commitment: "#9fb2ff",
};
const zoneStyle = (kind) => ({ color: ZONE_COLOURS[kind] ?? "#fff", weight: 2, dashArray: "6 4", fillOpacity: 0.05 });
const corners = ([west, south, east, north]) => [[south, west], [north, east]];
// A view across the antimeridian runs past 180 degrees, and what lies beyond is drawn there.
const nearest = (longitude, middle) => longitude + 360 * Math.round((middle - longitude) / 360);
const placedNear = (middle) => ([x, y]) => L.latLng(y, nearest(x, middle));
// Leaflet takes a string for HTML, so names go in as text nodes.
const text = (content) => Object.assign(document.createElement("span"), { textContent: content });
