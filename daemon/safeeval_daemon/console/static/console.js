"use strict";

const REFRESH_MS = 3000;
const FIELDS = "input, textarea, select";

// In the review queue a letter only chooses, and Enter confirms. Whatever else is typed is a note.
let chosenBy = "";
document.addEventListener("focusout", () => (chosenBy = ""));
document.addEventListener("keydown", (event) => {
  const note = document.querySelector("[data-typing]");
  if (!note || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") return event.target.blur();
  const isPress = event.key === " " && !chosenBy;
  if (event.target.matches(FIELDS) || event.key.length !== 1 || isPress) return;
  event.preventDefault();
  const typed = chosenBy + event.key;
  const choice = [...document.querySelectorAll("[data-letter]")].find((each) => each.dataset.letter === typed.toLowerCase());
  (choice ?? note).focus();
  if (choice) chosenBy = typed;
  else note.setRangeText(typed, note.value.length, note.value.length, "end");
});

for (const button of document.querySelectorAll("[data-back]")) {
  button.hidden = history.length < 2;
  button.addEventListener("click", () => history.back());
}

// By the table's name: the column, and 1 or -1.
const orders = new Map();
const collator = new Intl.Collator("en", { numeric: true });

// A cell with no figure, such as "no rate", comes before the lowest.
function figureIn(text) {
  const figure = parseFloat(text.replaceAll(",", ""));
  return Number.isNaN(figure) ? -Number.MAX_VALUE : figure;
}

function compareCells(a, b) {
  const [x, y] = [a, b].map((cell) => cell.dataset.value ?? cell.textContent.trim());
  return (a.matches(".figure, [data-value]") && figureIn(x) - figureIn(y)) || collator.compare(x, y);
}

function sortTables(root) {
  for (const table of root.querySelectorAll("table[data-sort]")) {
    const [column, direction] = orders.get(table.dataset.sort) ?? [];
    for (const head of table.querySelectorAll("thead th")) {
      if (!head.querySelector("button")) {
        const button = Object.assign(document.createElement("button"), { className: "sort" });
        button.append(...head.childNodes);
        head.append(button);
      }
      head.ariaSort = head.cellIndex !== column ? null : direction > 0 ? "ascending" : "descending";
    }
    const body = table.tBodies[0];
    if (direction) body.append(...[...body.rows].sort((a, b) => direction * compareCells(a.cells[column], b.cells[column])));
  }
}

document.addEventListener("click", (event) => {
  const head = event.target.closest("button.sort")?.closest("th");
  if (!head) return;
  orders.set(head.closest("table").dataset.sort, [head.cellIndex, head.ariaSort === "ascending" ? -1 : 1]);
  sortTables(document);
});
sortTables(document);

function keyOf(element) {
  const form = element.matches("form") ? element : element.querySelector("form");
  return `${element.tagName} ${element.dataset.key ?? form?.getAttribute("action")}`;
}

// Changes only what differs, so that focus, a selection and an open list stay where they are.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  if (old.matches("form, details") && keyOf(old) !== keyOf(fresh)) return old.replaceWith(fresh);
  // New options under the same selection would change what the person has chosen.
  if (old.matches(".drawer[open] > form")) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const [was, now] = [[...old.childNodes], [...fresh.childNodes]];
  if (was.length !== now.length) return old.replaceChildren(...now);
  was.forEach((child, place) => patch(child, now[place]));
}

// The page always follows the monitor. What a person has opened or typed is carried over.
function show(main, fresh) {
  const find = (root, like) => [...root.querySelectorAll(like.tagName)].find((each) => keyOf(each) === keyOf(like));
  for (const opened of main.querySelectorAll("details[open]")) find(fresh, opened)?.setAttribute("open", "");
  const [forms, focused] = [[...main.querySelectorAll("form")], document.activeElement];
  sortTables(fresh);
  patch(main, fresh);
  for (const form of forms.filter((each) => !each.isConnected)) find(main, form)?.replaceWith(form);
  if (focused.isConnected) return focused.focus({ preventScroll: true });
  [...main.querySelectorAll(focused.tagName)].find((each) => each.isEqualNode(focused))?.focus({ preventScroll: true });
}

async function refresh() {
  const main = document.querySelector("main");
  const started = performance.now();
  if (!document.hidden) {
    try {
      const response = await fetch(location.href, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(10 * REFRESH_MS) });
      if (response.redirected) return location.reload();
      if (!response.ok) throw new Error(response.statusText);
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
      const note = main.querySelector("[data-note]");
      if (note && performance.now() < 5 * REFRESH_MS) fresh.querySelector("[data-notes]").prepend(note.cloneNode(true));
      show(main, fresh);
    } catch {
      main.querySelector("[data-stale]").hidden = false;
    }
  }
  // The pages share a process with the audit, and an open tab must not slow it.
  setTimeout(refresh, Math.min(20 * REFRESH_MS, Math.max(REFRESH_MS, 10 * (performance.now() - started))));
}

if (document.querySelector("main[data-live]")) setTimeout(refresh, REFRESH_MS);
