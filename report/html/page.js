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
  document.getElementById("no-match").hidden = anyShown;
}

filters?.addEventListener("input", applyFilters);
