"use strict";
// The address holds the state: its query is the filters, and its fragment is what is open.
const form = document.getElementById("filters");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const textOf = (elements) => elements.map((element) => element.textContent).join(" ");

const cases = all(".case").map((element) => {
  const scenario = element.closest(".scenario");
  const feature = scenario.closest(".feature");
  const own = all(":scope > summary, .message, .sides, .contexts td, .causes", element);
  const shared = [scenario.querySelector(".claim"), feature.querySelector(".name")];
  return {
    element,
    feature,
    cell: all(".cell", scenario).find((cell) => cell.dataset.case === element.id),
    text: `${element.id} ${element.dataset.label} ${textOf([...own, ...shared])}`.toLowerCase(),
    ...element.dataset,
  };
});
const casesById = new Map(cases.map((each) => [each.element.id, each]));
const problems = all(".problem").map((element) => ({
  element,
  cases: all(".cases a", element).map((link) => casesById.get(idOf(link.hash))),
  text: textOf(all("summary, .sides, .look", element)).toLowerCase(),
}));

function idOf(hash) {
  try {
    return decodeURIComponent(hash.slice(1));
  } catch {
    return "";
  }
}

function chosenFilters() {
  return new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
}

function applyFilters() {
  const chosen = chosenFilters();
  const words = (chosen.get("text") ?? "").toLowerCase().split(/\s+/);
  const allows = (key, each) => !chosen.has(key) || chosen.getAll(key).includes(each[key]);
  const found = (text) => words.every((word) => text.includes(word));
  const fits = (each) => allows("client", each) && allows("transport", each);

  const ofFoundProblems = new Set(problems.filter(({ text }) => found(text)).flatMap((each) => each.cases));
  const candidates = cases.filter((each) => fits(each) && (found(each.text) || ofFoundProblems.has(each)));
  const shown = new Set(candidates.filter((each) => allows("verdict", each)));
  for (const each of cases) {
    each.element.hidden = !shown.has(each);
    each.cell.classList.toggle("filtered", !shown.has(each));
  }
  for (const { element, text, cases } of problems) {
    element.hidden = !cases.some((each) => shown.has(each) && (found(text) || found(each.text)));
  }
  for (const scenario of all(".scenario")) scenario.hidden = !scenario.querySelector(".case:not([hidden])");
  for (const feature of all(".feature")) feature.hidden = !feature.querySelector(".scenario:not([hidden])");

  const applying = [...shown].filter((each) => each.verdict !== "unsupported");
  for (const chip of all("label", form)) {
    const verdict = chip.querySelector("input").value;
    chip.querySelector(".count").textContent = candidates.filter((each) => each.verdict === verdict).length;
  }
  for (const feature of all(".feature")) {
    for (const count of all("h3 [data-verdict]", feature)) {
      const own = applying.filter((each) => each.feature === feature && each.verdict === count.dataset.verdict);
      count.firstElementChild.textContent = own.length;
      count.hidden = own.length === 0;
    }
  }
  showCount("shown-cases", applying.length, chosen.size);
  showCount("shown-problems", problems.filter(({ element }) => !element.hidden).length, chosen.size);
  document.getElementById("nothing").hidden = shown.size > 0;
  document.getElementById("clear").disabled = chosen.size === 0;
}

function showCount(id, number, filtered) {
  const element = document.getElementById(id);
  if (element) element.textContent = filtered ? `${number} of ${element.dataset.total}` : element.dataset.total;
}

function writeAddress(id, { newEntry }) {
  const address = new URL(location);
  address.search = chosenFilters();
  address.hash = id;
  if (address.href !== location.href) history[newEntry ? "pushState" : "replaceState"](null, "", address);
}

function clearFilters() {
  for (const field of all("input, select", form)) {
    if (field.type === "checkbox") field.checked = false;
    else field.value = "";
  }
  applyFilters();
}

function reveal(id) {
  const target = document.getElementById(id);
  for (const marked of all(".linked")) marked.classList.remove("linked");
  if (!target) return;
  if (target.closest("[hidden]")) clearFilters();
  if (target.matches(".case")) for (const other of all(".case", target.parentElement)) other.open = false;
  for (let part = target; part; part = part.parentElement.closest("details")) part.open = true;
  target.classList.add("linked");
  target.querySelector("summary")?.focus({ preventScroll: true });
  target.scrollIntoView();
}

function readAddress() {
  const query = new URLSearchParams(location.search);
  for (const field of all("input, select", form)) {
    if (field.type === "checkbox") field.checked = query.getAll(field.name).includes(field.value);
    else field.value = query.get(field.name) ?? "";
  }
  applyFilters();
  reveal(idOf(location.hash));
  writeAddress(idOf(location.hash), { newEntry: false });
  typing = false;
}

// One entry of the history for each search, and not for each letter.
let typing = false;
function filtersChanged(field) {
  applyFilters();
  writeAddress("", { newEntry: !(typing && field === form.text) });
  typing = field === form.text;
}

async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  // A page that is served over plain HTTP has no clipboard.
  const copied = await navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Press Ctrl+C";
  button.addEventListener("blur", () => (button.textContent = "Copy"), { once: true });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  const cell = event.target.closest(".cell");
  const part = event.target.closest("summary")?.parentElement;
  if (event.target.closest(".copy")) {
    copy(event.target);
  } else if (event.target.closest("#clear")) {
    clearFilters();
    filtersChanged(event.target);
    form.text.focus();
  } else if ((link || cell) && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    const id = link ? idOf(link.hash) : cell.dataset.case;
    reveal(id);
    writeAddress(id, { newEntry: true });
    typing = false;
  } else if (part?.id) {
    const open = part.open ? part.parentElement.closest("details") : part;
    writeAddress(open?.id ?? "", { newEntry: false });
  }
});
form.addEventListener("input", (event) => filtersChanged(event.target));
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("popstate", readAddress);
for (const element of all("#filters, .copy")) element.hidden = false;
readAddress();
