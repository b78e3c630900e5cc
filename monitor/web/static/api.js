// Talks to the daemon. The token travels only in a header, so other sites and logs never see it.
import { $, capital, el, tell } from "./dom.js";

const TOKEN = "canopyd-token";
const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
let signingIn = null;

function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

function signIn() {
  const dialog = $("#sign-in"), form = $("#sign-in form");
  if (token()) $("#sign-in-why").textContent = "That token is not known. Check it and try again.";
  forgetToken();
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      const given = form.token.value.trim();
      if (given && form.checkValidity()) (form.remember.checked ? localStorage : sessionStorage).setItem(TOKEN, given);
      form.reset();
      signingIn = null;
      resolve();
    };
  });
}

$("#sign-out").onclick = () => { forgetToken(); location.reload(); };

async function request(path, options = {}) {
  const sent = token();
  const headers = { ...options.headers, ...(sent && { Authorization: `Bearer ${sent}` }) };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch((error) => {
    if (error.name === "AbortError") throw error;
    $("#offline").hidden = false;
    throw Object.assign(new Error("canopyd cannot be reached; check the connection"), { offline: true });
  });
  $("#offline").hidden = true;
  if (response.status === 401) {
    if (sent === token()) await (signingIn ??= signIn());
    return request(path, options);
  }
  $("#sign-out").hidden = !sent;
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `the server answered ${response.status}` }));
  throw Object.assign(new Error(detail), { status: response.status });
}

export const get = async (path, signal) => (await request(path, { signal })).json();

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

// Saves a file, and resolves to its checksum.
export async function download(path) {
  const response = await request(path);
  const href = URL.createObjectURL(await response.blob());
  el("a", { href, download: response.headers.get("Content-Disposition").split('"')[1] }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return response.headers.get("X-Checksum-SHA256");
}

// Each call cancels the one before, so that a slow old answer never replaces a newer one.
export function onlyLatest(task) {
  let controller;
  return (...values) => {
    controller?.abort();
    controller = new AbortController();
    return task(controller.signal, ...values).catch(complain);
  };
}

// The header says when there is no connection.
export function complain(error) {
  if (error.name !== "AbortError" && !error.offline) tell(`${capital(error.message)}.`, { error: true });
}
