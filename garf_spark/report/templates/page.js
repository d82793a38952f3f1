"use strict";
// Adds search boxes and Copy buttons. The page shows all of its content without a script.

function getSearchText(item) {
  const children = [...item.children].filter((child) => !child.matches(".snippet"));
  return children.map((child) => child.textContent).join(" ").toLowerCase();
}

function enableSearch(searchBox) {
  const list = searchBox.parentElement;
  const input = searchBox.querySelector("input");
  const overflow = list.querySelector(".overflow");
  const items = [...list.querySelectorAll(":scope > ul > li, .overflow > ul > li")];
  let searchTexts;
  input.addEventListener("input", () => {
    searchTexts ??= items.map(getSearchText);
    const terms = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    items.forEach((item, index) => (item.hidden = !terms.every((term) => searchTexts[index].includes(term))));
    const matchCount = items.filter((item) => !item.hidden).length;
    list.classList.toggle("filtered", terms.length > 0);
    overflow.open = terms.length > 0;
    searchBox.querySelector("span").textContent = terms.length
      ? `${matchCount.toLocaleString("en")} of ${items.length.toLocaleString("en")}`
      : "";
  });
  searchBox.hidden = false;
}

function addCopyButton(target) {
  if (!target.matches(".snippet") || target.querySelector("button")) return;
  const button = document.createElement("button");
  button.textContent = "Copy";
  button.setAttribute("aria-live", "polite");
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(target.querySelector("pre"));
    // The Clipboard API is not available in a notebook's sandboxed iframe.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  });
  target.append(button);
}

document.querySelectorAll(".search").forEach(enableSearch);
// Toggle events do not bubble, so listen in the capture phase.
document.addEventListener("toggle", ({ target }) => addCopyButton(target), true);
document.querySelectorAll(".snippet[open]").forEach(addCopyButton);
