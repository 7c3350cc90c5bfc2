// What the pages cannot do with HTML alone. Text from the service is only ever set as textContent.
"use strict";

const NARROW = 800;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Shows a job's progress, and draws the page again when the job has ended.
async function watch(panel) {
  const bar = panel.querySelector("progress");
  const words = panel.querySelector("[data-progress]");
  for (;;) {
    // A busy service answers at once instead of waiting.
    const paced = pause(400);
    try {
      const response = await fetch(`${panel.dataset.watch}?format=json&wait=0.5`);
      if (response.status >= 500) throw new Error(response.statusText);
      const job = response.ok ? await response.json() : null;
      if (!job || job.finishedAt) return location.reload();
      const { done, total } = job.progress;
      const queuing = job.status === "queuing";
      setText(panel.querySelector("[role=status]"), queuing ? "Queuing" : "Running");
      if (total && !queuing) {
        Object.assign(bar, { max: total, value: done });
        words.textContent = `${Math.floor((100 * done) / total)}% done`;
      } else {
        bar.removeAttribute("value");
        words.textContent = queuing ? "Waiting for a worker" : "Reading the cluster";
      }
    } catch {
      words.textContent = "The service is out of reach. Trying again.";
      await pause(2000);
    }
    await paced;
  }
}

// A screen reader would say a status again each time that it is set.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

async function copy(button) {
  const text = button.closest(".command").querySelector("pre");
  getSelection().selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages on plain HTTP.
    button.textContent = "Selected: now copy it";
  }
}

// Thousands of nodes must not be thousands of tab stops: each zone is one, and the arrow keys move within it.
function steer(tiles) {
  const readout = tiles.closest("section").querySelector(".readout");
  let current = tiles.firstElementChild;
  current.tabIndex = 0;
  for (const type of ["focusin", "mouseover"]) {
    tiles.addEventListener(type, ({ target }) => target.title && (readout.textContent = target.title));
  }
  tiles.addEventListener("keydown", (event) => {
    const all = tiles.children;
    const columns = getComputedStyle(tiles).gridTemplateColumns.split(" ").length;
    const at = Array.prototype.indexOf.call(all, event.target);
    const moves = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - columns, ArrowDown: at + columns, Home: 0, End: all.length - 1 };
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    current.tabIndex = -1;
    current = all[moves[event.key]] ?? event.target;
    current.tabIndex = 0;
    current.focus();
  });
}

// On a narrow screen, a table that would scroll sideways is stacked instead, so that no answer is out of sight.
function stackIfTooWide(table) {
  table.classList.remove("stacked");
  if (innerWidth > NARROW || table.offsetWidth <= table.parentElement.clientWidth) return;
  const headings = [...(table.tHead?.rows[0].cells ?? [])];
  const columns = headings.flatMap((cell) => [...Array(cell.colSpan - 1).fill(""), cell.textContent.trim()]);
  for (const cell of table.querySelectorAll("tbody td")) {
    if (columns[cell.cellIndex]) cell.dataset.column = columns[cell.cellIndex];
    cell.classList.toggle("blank", ["", "–"].includes(cell.textContent.trim()) && !cell.querySelector(".bar"));
  }
  table.classList.add("stacked");
}

// A browser sees one word in a label, a taint or a CEL expression, and would cut it anywhere. This lets it wrap at punctuation.
function wrapAtPunctuation() {
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    if (!/\S{20}/.test(text.data) || text.parentElement.closest("pre, textarea, option, noscript")) continue;
    const [first, ...rest] = text.data.split(/(?<=\S{3}[.,/=:([])(?=[^\s\d.,/=:])/);
    text.data = first;
    text.after(...rest.flatMap((part) => [document.createElement("wbr"), part]));
  }
}

function fitToScreen() {
  if (innerWidth <= NARROW) wrapAtPunctuation();
  document.querySelectorAll("table").forEach(stackIfTooWide);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
});
document.querySelectorAll("[data-watch]").forEach(watch);
document.querySelectorAll(".map.squares .tiles").forEach(steer);
addEventListener("resize", fitToScreen);
fitToScreen();
