"use strict";
const form = document.getElementById("filters");
const scenarios = [...document.querySelectorAll(".scenario")].map((element) => ({
  element,
  name: `${element.id} ${element.querySelector("small").textContent}`,
  cases: [...element.querySelectorAll(".case")].map((detail) => ({
    detail,
    cell: element.querySelector(`.cell[data-case="${detail.dataset.case}"]`),
    message: detail.querySelector(".message")?.textContent ?? "",
  })),
}));

function applyFilters() {
  const chosen = new FormData(form);
  const text = chosen.get("text").trim().toLowerCase();
  const allows = (key, detail) => {
    const values = chosen.getAll(key).filter(Boolean);
    return values.length === 0 || values.includes(detail.dataset[key]);
  };
  for (const { element, name, cases } of scenarios) {
    for (const { detail, cell, message } of cases) {
      const matches =
        ["verdict", "client", "transport"].every((key) => allows(key, detail)) &&
        `${name} ${message}`.toLowerCase().includes(text);
      detail.hidden = !matches;
      cell.classList.toggle("filtered", !matches);
    }
    element.hidden = cases.every(({ detail }) => detail.hidden);
  }
  for (const feature of document.querySelectorAll(".feature")) {
    feature.hidden = !feature.querySelector(".scenario:not([hidden])");
  }
  document.getElementById("nothing").hidden = scenarios.some(({ element }) => !element.hidden);
}

function openLinkedScenario() {
  const target = document.querySelector(":target");
  if (!target) return;
  if (target.closest("[hidden]")) {
    form.reset();
    applyFilters();
  }
  if (target.matches(".scenario")) target.open = true;
  target.scrollIntoView();
}

function openClickedCase(event) {
  const cell = event.target.closest(".cell");
  if (!cell) return;
  event.preventDefault();
  const scenario = cell.closest(".scenario");
  scenario.open = true;
  for (const detail of scenario.querySelectorAll(".case")) {
    detail.open = detail.dataset.case === cell.dataset.case;
  }
}

form.hidden = false;
form.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", openClickedCase);
addEventListener("hashchange", openLinkedScenario);
addEventListener("load", openLinkedScenario);
