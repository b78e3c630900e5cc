// Before and after, one over the other, and the timeline whose pictures can take the place of "after".
import { driverName, el, number, percent } from "./dom.js";

export const yearName = (year) => (year ? `Year ${year}` : "First look");
export const answer = ({ driver, confidence }) => driverName(driver) + (driver === "unknown" ? "" : `, ${percent(confidence)}`);
export const placeholder = (message) => el("div.picture.slider.missing", null, message);

const outline = (album) =>
  el("svg", { viewBox: "0 0 100 100", "aria-hidden": true }, el("path", { d: album.outline_path }));

export function slider(album, site, label = "After", later = album.after) {
  const { before } = album;
  if (!before && !later) return el("p.small", null, "There is no clear picture of this ground yet.");
  const range = el("input", { type: "range", step: 5, "aria-label": "Share of the picture from before" });
  const frame = el("div.picture.slider", null,
    later ? el("img", { src: later.url, alt: `${label}, ${later.day}` }) : el("div.picture.missing", null, "No picture"),
    before && el("img.before", { src: before.url, alt: `Before, ${before.day}` }),
    outline(album),
    before && [el("span.handle"), range],
    el("span.stamp.left", null, before ? `Before, ${before.day}` : "No picture from before"),
    later && el("span.stamp", null, `${label}, ${later.day}`));

  function split(share) {
    range.value = share;
    frame.style.setProperty("--split", `${share}%`);
    // A date is shown only while its picture is.
    frame.querySelectorAll(".stamp").forEach((stamp, side) => { stamp.hidden = before && share === 100 * side; });
  }
  range.oninput = () => split(Number(range.value));
  frame.onpointerdown = frame.onpointermove = (event) => {
    if (!event.buttons || !before) return;
    const { left, width } = frame.getBoundingClientRect();
    frame.setPointerCapture(event.pointerId);
    split(Math.min(Math.max(100 * (event.clientX - left) / width, 0), 100));
  };
  frame.flip = () => split(Number(range.value) ? 0 : 100);
  split(later ? 50 : 100);
  return el("figure", null, frame, el("figcaption", null, `${number(album.width_m)} m across, north up, ${site.colours}.`));
}

export function timeline(record, album, onPick) {
  const list = el("ol.timeline", null, record.timeline.map((seen) => {
    const shot = album?.years[seen.year], name = yearName(seen.year);
    function onclick() {
      const wasPressed = this.getAttribute("aria-pressed") === "true";
      for (const button of list.querySelectorAll("button")) button.setAttribute("aria-pressed", button === this && !wasPressed);
      onPick(...(wasPressed ? [] : [name, shot]));
    }
    return el("li", { title: seen.evidence },
      shot
        ? el("button.picture", { onclick, "aria-pressed": false }, el("img", { src: shot.url, alt: `Compare ${name}` }), outline(album))
        : el("div.picture.missing", null, album && "No picture"),
      el("p", null, el("strong", null, name), [seen.day, answer(seen), `regrown ${seen.regrowth_percent}\u00a0%`].map((line) => [el("br"), line])));
  }));
  return list;
}
