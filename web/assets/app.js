// Pages work without this file. It adds the copy buttons and the live refresh.
"use strict";

const refreshEvery = 5000;

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const code = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  } catch {
    // Browsers keep the clipboard from pages served over plain HTTP.
    getSelection().selectAllChildren(code);
  }
});

// patch makes node look like next. Nodes that did not change stay, and with
// them the focus, the selection, typed text and whatever the reader has opened.
function patch(node, next) {
  if (node.nodeName !== next.nodeName || node.id !== next.id) {
    node.replaceWith(next);
    return;
  }
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== next.nodeValue) node.nodeValue = next.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const before = [...node.childNodes];
  const after = [...next.childNodes];
  after.forEach((child, i) => (before[i] ? patch(before[i], child) : node.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
}

async function refresh(main) {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(3 * refreshEvery) });
  if (!reply.ok) throw new Error(`status ${reply.status}`);
  const next = new DOMParser().parseFromString(await reply.text(), "text/html");
  const nextMain = next.querySelector("main[data-live]");
  if (!nextMain) throw new Error("another page answered");
  // A new finding shifts the others down, so carry over what is open by id.
  for (const details of main.querySelectorAll("details[id]")) {
    next.getElementById(details.id)?.toggleAttribute("open", details.open);
  }
  document.title = next.title;
  patch(main, nextMain);
}

async function follow(main, pulse) {
  let updated = new Date();
  pulse.textContent = "Live";
  for (;;) {
    await new Promise((wake) => setTimeout(wake, refreshEvery));
    let status = "Live";
    try {
      await refresh(main);
      updated = new Date();
    } catch (error) {
      status = `Not updated since ${updated.toISOString().slice(11, 19)} UTC (${error.message})`;
    }
    if (pulse.textContent !== status) pulse.textContent = status;
    document.body.classList.toggle("stale", status !== "Live");
  }
}

const live = document.querySelector("main[data-live]");
if (live) follow(live, document.getElementById("pulse"));
