// The console's one script. It loads before the page is drawn, so that the theme does not flash.

const byId = (id) => document.getElementById(id);

/** Reads a cookie that the server left for this script, and deletes it. */
function takeCookie(name) {
  const pair = document.cookie.split("; ").find((pair) => pair.startsWith(`${name}=`));
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API is asynchronous, and the token must go at once
  document.cookie = `${name}=; Path=/; Max-Age=0`;
  return pair?.slice(name.length + 1);
}

// Storage belongs to one port, where a cookie goes to all of them.
const handedOver = takeCookie("callwarden-form-token");
if (handedOver) localStorage.formToken = handedOver;
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

document.addEventListener(
  "formdata",
  ({ target, formData }) => {
    if (target.method === "post") formData.set("form_token", localStorage.formToken ?? "");
  },
  true,
);

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) event.preventDefault();
  else if (form.method === "post") form.ariaBusy = "true";
});

addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(except);
}

document.addEventListener("click", ({ target }) => {
  closeMenus(target);
  if (target.closest("#back")) history.back();
  if (target.closest("#theme")) {
    const isDark = localStorage.theme
      ? localStorage.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = isDark ? "light" : "dark";
    document.documentElement.dataset.theme = localStorage.theme;
  }
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  // Enter would press the form's first button, and so make a choice that nobody made.
  const leaves = key === "Escape" || (key === "Enter" && target.matches("[data-no-enter] :is(input, select)"));
  if (leaves) {
    event.preventDefault();
    closeMenus(null);
    target.blur();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || target.matches("input, select, textarea"))
    return;
  const control = [...document.querySelectorAll("[data-key]")].find((it) => it.dataset.key === key.toLowerCase());
  if (!control) return;
  event.preventDefault();
  if (control.matches("input, select")) control.focus();
  else control.click();
});

function showNotice(element) {
  element.textContent = decodeURIComponent(takeCookie("callwarden-notice") ?? "");
  setTimeout(() => element.replaceChildren(), 7000);
}

/** Keeps the approvals current. No card ever moves, so that a click cannot land on another call than the one read. */
function followApprovals(list) {
  const live = byId("live");
  const merge = (page) => {
    const fresh = new Map([...page.querySelectorAll("#waiting article")].map((card) => [card.dataset.id, card]));
    for (const card of list.children) {
      const expiry = fresh.get(card.dataset.id)?.querySelector(".expiry");
      card.inert = !expiry;
      card.querySelector(".expiry").textContent = expiry?.textContent ?? "No longer waiting";
      fresh.delete(card.dataset.id);
    }
    if (!fresh.size) while (list.lastElementChild?.inert) list.lastElementChild.remove();
    list.append(...fresh.values());
    for (const count of page.querySelectorAll(".count")) byId(count.id).textContent = count.textContent;
    const waiting = byId("count-approvals").textContent;
    document.title = waiting ? `(${waiting}) ${page.title}` : page.title;
  };
  const poll = () => {
    // Unlike DOMParser, this is allowed under Trusted Types.
    const request = new XMLHttpRequest();
    request.open("GET", location.href);
    request.responseType = "document";
    request.timeout = 15000;
    request.onloadend = () => {
      const isLive = request.response?.getElementById("waiting");
      if (isLive) merge(request.response);
      else if (request.responseURL.endsWith("/sign-in")) location.assign("/sign-in");
      const state = isLive ? "Live" : "Not connected";
      if (live.textContent !== state) live.textContent = state;
      live.className = isLive ? "pill allow" : "pill deny";
      setTimeout(poll, 1500);
    };
    request.send();
  };
  setTimeout(poll, 1500);
}

/** Numbers the lines in view, and marks the one with an error while a person types. */
function assistEditor(text) {
  const [lines, status] = [byId("lines"), byId("check")];
  const { lineHeight, paddingTop } = getComputedStyle(text);
  const [height, padding] = [parseFloat(lineHeight), parseFloat(paddingTop)];
  let faultyLine;
  let timer;
  const draw = () => {
    const first = Math.floor(text.scrollTop / height);
    const count = Math.min(text.value.split("\n").length - first, Math.ceil(text.clientHeight / height) + 1);
    const line = (_, index) => {
      const number = first + index + 1;
      const [textContent, className] = [String(number).padStart(5), number === faultyLine ? "deny" : ""];
      return Object.assign(document.createElement("div"), { textContent, className });
    };
    lines.replaceChildren(...Array.from({ length: count }, line));
    lines.style.translate = `0 ${padding - (text.scrollTop % height)}px`;
  };
  // In the history, the draft outlasts Back and a reload. It also makes the entry one that needs no form sent again.
  const kept = ["policy", "group", "seen"].flatMap((name) => text.form.elements[name] ?? []);
  if (history.state) for (const field of kept) field.value = history.state[field.name] ?? field.value;
  const check = async () => {
    const policy = text.value;
    const isDraft = policy !== text.defaultValue || byId("impact") || document.querySelector("[role=alert]");
    const draft = Object.fromEntries(kept.map((field) => [field.name, field.value]));
    history.replaceState(isDraft || history.state ? draft : null, "");
    const body = new URLSearchParams({ policy, form_token: localStorage.formToken });
    const verdict = await fetch("/policy/editor/check", { method: "POST", body })
      .then((reply) => reply.json())
      .catch(() => ({ message: "The text could not be checked. Copy it before you leave this page." }));
    if (policy !== text.value) return;
    faultyLine = verdict.line;
    status.textContent = verdict.message;
    status.className = verdict.valid ? "check allow" : "check deny";
    text.ariaInvalid = String(!verdict.valid);
    draw();
  };
  text.form.addEventListener("input", ({ target }) => {
    if (!["policy", "group"].includes(target.name)) return;
    byId("stale")?.removeAttribute("hidden");
    byId("publish")?.setAttribute("data-confirm", "This text has not been replayed. Publish it anyway?");
    clearTimeout(timer);
    timer = setTimeout(check, 350);
    draw();
  });
  text.addEventListener("scroll", draw);
  new ResizeObserver(draw).observe(text);
  addEventListener("beforeunload", (event) => {
    if (text.value !== text.defaultValue && !text.form.ariaBusy) event.preventDefault();
  });
  check();
}

document.addEventListener("DOMContentLoaded", () => {
  // On a phone, the sections are a row that scrolls.
  const section = document.querySelector(".side [aria-current]");
  if (section) section.parentElement.scrollLeft = section.offsetLeft - innerWidth / 2;
  const parts = { notice: showNotice, waiting: followApprovals, policy: assistEditor };
  for (const [id, start] of Object.entries(parts)) if (byId(id)) start(byId(id));
});
