// The review in findings.html: filters, keyboard commands, and the download.

const INITIAL_VISIBLE_COUNT = 25;
const PAGE_SIZE = 100;
const COMMAND_BY_KEY = { a: "accept", r: "reject", x: "exclude", e: "edit", c: "clear", 1: "first", 2: "second" };
// Ascending sort keys. Ties keep the order of the HTML.
const SORT_KEYS = {
  listed: () => 0,
  cells: (finding) => -finding.cells,
  minProbability: (finding) => Math.min(finding.minProbability, 1),
  expectedWrong: (finding) => -finding.expectedWrong,
  suggestionProbability: (finding) => -finding.suggestionProbability,
};

class Review {
  #visibleCount = INITIAL_VISIBLE_COUNT;
  #matches = [];

  /** `root` is the element #review, whose `data-state` is from review_state.py. */
  constructor(root) {
    this.state = JSON.parse(root.dataset.state);
    this.store = new DecisionStore(this.state);
    this.root = root;
    this.list = root.querySelector(".findings");
    const views = [...root.querySelectorAll("[data-finding]")].map((element) => new FindingView(element, this.store));
    this.findings = new Map(views.map((finding) => [finding.id, finding]));
    // The elements of the toolbar and the action bar, by `data-name`.
    this.controls = Object.fromEntries([...root.querySelectorAll("[data-name]")].map((node) => [node.dataset.name, node]));
    root.querySelector(".overflow")?.remove();
    root.querySelectorAll(".needs-script").forEach((element) => (element.hidden = false));
    this.#addListeners();
    this.#applyFilters();
  }

  #addListeners() {
    const { controls } = this;
    const handlers = {
      more: () => this.#focusFinding(this.#matches[this.#visibleCount]),
      undo: () => this.#undoChange(),
      download: () => this.#downloadRules(),
      discard: () => {
        this.store.discardOverrides();
        this.#renderList("Discarded this page's decisions. Undo restores them.");
        controls.undo.focus();
      },
    };
    for (const [name, handler] of Object.entries(handlers)) controls[name].addEventListener("click", handler);
    controls.filters.addEventListener("input", () => this.#applyFilters());
    this.list.addEventListener("click", ({ target }) => {
      const { command } = target.dataset;
      if (!command) return;
      // A pressed button clears its decision.
      this.#runCommand(target.closest("li"), target.getAttribute("aria-pressed") === "true" && command !== "edit" ? "clear" : command);
    });
    document.addEventListener("keydown", (event) => this.#handleKey(event));
    addEventListener("storage", ({ key }) => {
      if (key !== this.store.storageKey) return;
      this.store.loadOverrides();
      this.#renderList();
    });
  }

  #applyFilters() {
    const { search, column, status, type, decided, order } = this.controls;
    const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const getSortKey = SORT_KEYS[order.value];
    const isMatch = (finding) =>
      terms.every((term) => finding.searchText.includes(term)) &&
      (!column.value || finding.column === JSON.parse(column.value)) &&
      (!status.value || finding[status.value]) &&
      (!type.value || finding.changeType === type.value) &&
      (!decided.value || decided.value.split(" ").includes(this.#getDecisionState(finding)));
    this.#matches = [...this.findings.values()].filter(isMatch).sort((a, b) => getSortKey(a) - getSortKey(b));
    this.#visibleCount = INITIAL_VISIBLE_COUNT;
    this.#showMatches();
  }

  #getDecisionState(finding) {
    return this.store.getEntry(finding.id) ? finding.decision.action ?? "partial" : "undecided";
  }

  #showMatches() {
    const { matchCount, more } = this.controls;
    const remainingCount = this.#matches.length - this.#visibleCount;
    this.list.replaceChildren(...this.#matches.slice(0, this.#visibleCount).map((finding) => finding.element));
    const total = formatCount(this.findings.size, "finding");
    const isFiltered = this.#matches.length < this.findings.size;
    matchCount.textContent = isFiltered ? `${this.#matches.length.toLocaleString("en")} of ${total}` : total;
    more.hidden = remainingCount <= 0;
    more.textContent = `Show more (${remainingCount.toLocaleString("en")} remaining)`;
    this.#renderList();
  }

  #renderList(message) {
    this.#matches.slice(0, this.#visibleCount).forEach((finding) => finding.renderDecision());
    this.#renderProgress(message);
  }

  #renderProgress(message = "") {
    const { controls, store } = this;
    const findings = [...this.findings.values()];
    const decided = findings.filter((finding) => store.getEntry(finding.id));
    const sumSuggested = (items) => items.reduce((sum, finding) => sum + (finding.isImprobable ? 0 : finding.suggested), 0);
    const coveredCount = sumSuggested(decided.filter((finding) => finding.decision.action));
    const suggestedCount = sumSuggested(findings);
    const coverage = `, covering ${coveredCount.toLocaleString("en")} of ${formatCount(suggestedCount, "cell")} to review`;
    controls.progressText.textContent = formatCount(decided.length, "decision") + (suggestedCount ? coverage : "");
    controls.progress.value = suggestedCount ? coveredCount / suggestedCount : decided.length / findings.length;
    controls.message.textContent = message;
    controls.undo.disabled = !store.canUndo;
    controls.discard.disabled = !store.overrideCount;
    controls.storageWarning.hidden = store.isPersistent || !store.overrideCount;
    controls.rulesText.textContent = store.formatRulesFile();
  }

  #getFinding(item) {
    return this.findings.get(item.closest("[data-finding]").id);
  }

  /** Run `command` on `item`, a finding or an example row. */
  #runCommand(item, command) {
    const finding = this.#getFinding(item);
    const oldValue = getOldValue(item);
    if (command === "edit" || command === "excludeUnlisted") return this.#openEditor(item, command);
    if (oldValue !== undefined) finding.decideValue(oldValue, command);
    else if (command === "clear") this.store.setEntry(finding.id, undefined);
    else if (command === "reject") finding.decideFinding("reject");
    else if (command === "accept") finding.acceptProposals();
    else finding.decideFinding("accept", finding.targets[command === "second" ? 1 : 0]);
    this.#announceDecision(finding);
    // The Clear button disappears.
    if (command === "clear") item.focus();
  }

  #announceDecision(finding) {
    finding.renderDecision();
    this.#renderProgress(`${describeDecision(finding) || "Undecided"}: ${finding.description}`);
  }

  #openEditor(item, command) {
    const finding = this.#getFinding(item);
    const oldValue = getOldValue(item);
    const { target, newByOld } = finding.decision;
    const isEdit = command === "edit";
    const scope = oldValue === undefined ? `(${formatCount(finding.cells, "cell")})` : `that holds ${formatValue(oldValue)}`;
    this.list.querySelector(".editor")?.remove();
    const editor = cloneTemplate("editor").firstElementChild;
    const input = editor.querySelector("input");
    const [saveButton, emptyButton, cancelButton] = editor.querySelectorAll("button");
    editor.querySelector("span").textContent = isEdit
      ? `New value for every cell of this finding ${scope}`
      : "Old value to exclude, exactly as in the table";
    // Emptying cells needs its own button, so that Enter in an empty box cannot do it by accident.
    input.required = isEdit;
    emptyButton.hidden = !isEdit;
    if (isEdit) input.value = (oldValue === undefined ? target ?? finding.targets[0] : newByOld.get(oldValue)) ?? "";
    const closeEditor = () => {
      editor.remove();
      item.focus();
    };
    const saveValue = (value) => {
      if (!isEdit) finding.decideValue(value, "exclude");
      else if (oldValue === undefined) finding.decideFinding("accept", value);
      else finding.decideValue(oldValue, "accept", value);
      closeEditor();
      this.#announceDecision(finding);
    };
    const saveInput = () => input.reportValidity() && saveValue(input.value);
    saveButton.addEventListener("click", saveInput);
    emptyButton.addEventListener("click", () => saveValue(""));
    cancelButton.addEventListener("click", closeEditor);
    editor.addEventListener("keydown", (event) => {
      event.stopPropagation();
      if (event.key === "Escape") closeEditor();
      if (event.key === "Enter" && event.target === input && !event.isComposing) saveInput();
    });
    if (isEdit) item.querySelector(".actions").after(editor);
    else item.append(editor);
    input.focus();
    input.select();
  }

  #undoChange() {
    if (!this.store.canUndo) return;
    const finding = this.findings.get(this.store.undoChange());
    if (this.#matches.includes(finding)) this.#focusFinding(finding);
    this.#renderList(`Undone${finding ? `: ${finding.description}` : "."}`);
  }

  #downloadRules() {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([this.store.formatRulesFile()], { type: "application/yaml" }));
    link.download = this.state.fileName;
    link.click();
    this.controls.nextStep.open = true;
    this.#renderProgress(`Downloading ${this.state.fileName}.`);
  }

  #focusFinding(finding) {
    const index = this.#matches.indexOf(finding);
    if (index >= this.#visibleCount) {
      this.#visibleCount = index + PAGE_SIZE;
      this.#showMatches();
    }
    focusItem(finding?.element);
  }

  /** Move the focus by `step` from `item`, or to the first finding if `item` is null. */
  #moveFocus(item, step) {
    const items = [...this.list.querySelectorAll("[data-finding], details[open] [data-old]")];
    const index = items.indexOf(item) + step;
    if (index < items.length) focusItem(items[Math.max(index, 0)]);
    else this.#focusFinding(this.#matches[this.#visibleCount]);
  }

  #handleKey(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const item = target.closest("[data-old], [data-finding]");
    const handlers = {};
    if (target.matches("input, select")) {
      if (target === this.controls.search) handlers.Enter = () => this.#moveFocus(null, 1);
    } else if (target === document.body || this.root.contains(target)) {
      handlers.j = () => this.#moveFocus(item, 1);
      handlers.k = () => this.#moveFocus(item, -1);
      handlers.u = () => this.#undoChange();
      handlers.s = () => this.#downloadRules();
      handlers["/"] = () => this.controls.search.focus();
      if (item) Object.assign(handlers, { ArrowDown: handlers.j, ArrowUp: handlers.k, o: () => this.#toggleExamples(item) });
      if (item === target) handlers.Enter = handlers.o;
      // A key that is held down must not decide findings unseen.
      if (item && key in COMMAND_BY_KEY && !event.repeat) handlers[key] = () => this.#runKeyCommand(item, COMMAND_BY_KEY[key]);
    }
    if (!(key in handlers)) return;
    event.preventDefault();
    handlers[key]();
  }

  #toggleExamples(item) {
    const { element } = this.#getFinding(item);
    element.querySelector("details")?.toggleAttribute("open");
    focusItem(element);
  }

  #runKeyCommand(item, command) {
    const isExample = "old" in item.dataset;
    const button = findButton(item, command);
    if (isExample && command === "clear") return this.#runCommand(item, command);
    if (!button || button.disabled || button.hidden) {
      const available = [...item.querySelectorAll(":scope > .actions > button:enabled")];
      const hints = available.map((other) => `${other.getAttribute("aria-keyshortcuts")} (${other.textContent})`);
      return this.#renderProgress(`That key does not apply here. Press ${hints.join(", ") || "c (Clear)"}.`);
    }
    this.#runCommand(item, command);
    if (command === "edit" || command === "clear") return;
    const finding = this.#getFinding(item);
    if (isExample) this.#moveFocus(item, 1);
    else this.#focusFinding(this.#matches[this.#matches.indexOf(finding) + 1] ?? finding);
  }
}

function focusItem(item) {
  item?.focus({ preventScroll: true });
  item?.querySelector(":scope > *").scrollIntoView({ block: "nearest" });
}

document.querySelectorAll("#review").forEach((root) => new Review(root));
