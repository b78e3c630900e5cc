// Builds elements. Strings always become text, so that no name can turn into markup.
export const $ = (selector) => document.querySelector(selector);

export function el(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const drawn = name === "svg" || name === "path";
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  node.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) node[key] = value;
    else if (key.startsWith("--")) node.style.setProperty(key, value);
    else node.setAttribute(key, value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const words = (name) => name.replaceAll("_", " ");
export const capital = (line) => line.charAt(0).toUpperCase() + line.slice(1);
export const number = (value, digits = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
export const hectares = (area) => `${number(area, 2)}\u00a0ha`;
export const percent = (share) => `${share > 0.99 ? ">99" : Math.round(100 * share)}\u00a0%`;
export const driverName = (driver) => (driver === "unknown" ? "cause unknown" : words(driver));
export const headline = ({ area_ha, cause }) => `${hectares(area_ha)}, ${cause}`;

export function tags({ level, alerted, severity, status, verdict, historic }, site, brief) {
  return el("p.tags", null,
    level && el(`span.tag.level.${level}`, null, site.levels[level]),
    alerted && el(`span.tag.alert.${severity ?? ""}`, null, severity ? `alert, ${severity}` : "alert"),
    !(brief && level && status === "confirmed") && el(`span.tag.status.${status}`, null, site.statuses[status]),
    verdict && el("span.tag", null, `in the field: ${site.outcomes[verdict]}`),
    historic && el("span.tag", null, "before the watch began"));
}

// An error or a message with `stays` waits to be closed; any other goes by itself.
export function tell(message, { error = false, stays = error } = {}) {
  if ([...$("#toasts").children].some((toast) => toast.firstChild.textContent === message)) return;
  const close = el("button", { onclick: () => toast.remove() }, "Close");
  const toast = el(error ? "div.toast.error" : "div.toast", { role: error ? "alert" : "status" },
    el("p", null, message), stays && close);
  $("#toasts").append(toast);
  if (!stays) setTimeout(() => toast.remove(), 4000);
}

// Resolves to the value of the choice made, or to nothing. Digits pick the first ten.
export function choose(question, explanation, choices) {
  const dialog = $("#chooser");
  const buttons = choices.map(([value, label], index) =>
    el("button.choice", { value }, index < 10 && [el("kbd", null, `${(index + 1) % 10}`), " "], label));
  fill(dialog, el("form", { method: "dialog" },
    el("h2", { id: "question" }, question), el("p", null, explanation), buttons,
    el("button", { value: "", autofocus: "" }, "Cancel")));
  dialog.onkeydown = ({ key, repeat }) => { if (/^\d$/.test(key) && !repeat) buttons[(Number(key) + 9) % 10]?.click(); };
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => { dialog.onclose = () => resolve(dialog.returnValue); });
}
