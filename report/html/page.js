"use strict";
const filters = document.getElementById("filters");

function applyFilters() {
  const unticked = filters.querySelectorAll("[type=checkbox]:not(:checked)");
  const words = filters.querySelector("[type=search]").value.toLowerCase().split(/\s+/);
  let anyShown = false;
  for (const finding of document.querySelectorAll(".finding")) {
    const text = finding.textContent.toLowerCase();
    finding.hidden =
      [...unticked].some((box) => finding.dataset[box.name] === box.value) ||
      !words.every((word) => text.includes(word));
    anyShown ||= !finding.hidden;
  }
  for (const family of document.querySelectorAll(".family")) {
    family.hidden = !family.querySelector(".finding:not([hidden])");
    family.open = family.previousElementSibling.hidden;
  }
  for (const row of document.querySelectorAll("[data-finding]")) {
    row.hidden = document.getElementById(row.dataset.finding).hidden;
  }
  document.getElementById("no-match").hidden = anyShown;
}

function showFindingOfRow(event) {
  const finding = document.getElementById(event.target.closest("tr")?.dataset.finding);
  for (let fold = finding; fold; fold = fold.parentElement.closest("details")) {
    fold.open = true;
  }
  finding?.scrollIntoView();
}

filters?.addEventListener("input", applyFilters);
document.getElementById("overview")?.addEventListener("click", showFindingOfRow);
