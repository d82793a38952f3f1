// One finding in the page: its controls, and how they change its decision.

const MAX_DISPLAYED_VALUE_LENGTH = 40;

function cloneTemplate(templateId) {
  return document.getElementById(templateId).content.cloneNode(true);
}

function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function formatValue(value) {
  const characters = [...value];
  const suffix = characters.length > MAX_DISPLAYED_VALUE_LENGTH ? "…" : "";
  return value ? quoteText(characters.slice(0, MAX_DISPLAYED_VALUE_LENGTH).join("") + suffix) : "blank";
}

function describeDecision({ decision, changed }) {
  const { action, target, newByOld, acceptedValues, excludedValues } = decision;
  const clauses = [];
  if (action) clauses.push(action === "accept" ? "Accepted" : "Rejected");
  else if (acceptedValues.size) clauses.push(`${formatCount(acceptedValues.size, "value")} accepted`);
  if (action === "reject" && changed && !excludedValues.size) clauses.push(`withdraws ${formatCount(changed, "change")}`);
  if (target !== undefined) clauses.push(`the new value is ${formatValue(target)}`);
  if (newByOld.size) clauses.push(`${newByOld.size} edited`);
  if (excludedValues.size) {
    const values = [...excludedValues].slice(0, 3).map(formatValue).join(", ");
    const remainder = excludedValues.size > 3 ? ` and ${excludedValues.size - 3} more` : "";
    clauses.push(`${action === "reject" ? "not rejected" : "left unchanged"}: ${values}${remainder}`);
  }
  const text = clauses.join("; ");
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Return the old value of the example `row`, or undefined if `row` is null or the finding itself. */
function getOldValue(row) {
  return row?.dataset.old === undefined ? undefined : JSON.parse(row.dataset.old);
}

/** A list item of findings.html, with the attributes of `FindingItem.script_data`. */
class FindingView {
  column = "";
  changed = 0;
  suggested = 0;
  flagged = 0;
  expectedWrong = 0;
  suggestionProbability = 0;
  minProbability = Infinity;
  targets = [];
  #store;
  #hasControls = false;

  constructor(element, store) {
    Object.assign(this, JSON.parse(element.dataset.finding));
    this.id = element.id;
    this.element = element;
    this.cells = this.changed + this.suggested;
    this.description = element.querySelector("p").textContent;
    this.searchText = `${this.column} ${element.textContent}`.toLowerCase();
    this.#store = store;
  }

  get decision() {
    return parseDecision(this.#store.getEntry(this.id));
  }

  /** Accept the finding as `garf review --accept` does. */
  acceptProposals() {
    if (!this.acceptsOneDirection) return this.decideFinding("accept", this.targets[0]);
    this.#saveDecision({ ...parseDecision(), acceptedValues: new Set([this.targets[1]]) });
  }

  /** Decide the whole finding. An accepted one gets the new value `target`, if that is defined. */
  decideFinding(action, target) {
    const decision = this.decision;
    // A value that is excluded from a rejection is not thereby excluded from the changes, and vice versa.
    if ((action === "reject") !== (decision.action === "reject")) decision.excludedValues.clear();
    if (action === "reject" || target !== undefined) decision.newByOld.clear();
    this.#saveDecision({ ...decision, action, target });
  }

  /** Accept the cells with `oldValue` with an optional `newValue`, exclude them, or "clear" their decision. */
  decideValue(oldValue, action, newValue) {
    const decision = this.decision;
    decision.acceptedValues.delete(oldValue);
    decision.excludedValues.delete(oldValue);
    decision.newByOld.delete(oldValue);
    if (action === "accept") decision.acceptedValues.add(oldValue);
    if (action === "exclude") decision.excludedValues.add(oldValue);
    if (newValue !== undefined) decision.newByOld.set(oldValue, newValue);
    this.#saveDecision(decision);
  }

  /** Show the current decision. Controls are created on first display, since most findings never are. */
  renderDecision() {
    if (!this.#hasControls) this.#createControls();
    const decision = this.decision;
    const { action, target } = decision;
    const isEdited = action === "accept" && target !== undefined && !this.targets.includes(target);
    const hasOwnEntry = this.#store.hasOwnEntry(this.id);
    const origin = this.#store.isOverridden(this.id) && hasOwnEntry ? "" : " (from an earlier review)";
    const description = describeDecision(this);
    this.element.dataset.state = action ?? (description && "partial");
    this.element.querySelector(".decision").hidden = !description;
    this.element.querySelector(".decision span").textContent = description + origin;
    this.element.querySelector(".decision button").hidden = !hasOwnEntry;
    setPressed(this.element, {
      accept: this.isMirrored ? decision.acceptedValues.size > 0 : action === "accept" && !isEdited,
      first: action === "accept" && target === this.targets[0],
      second: action === "accept" && target === this.targets[1],
      reject: action === "reject",
      edit: isEdited,
    });
    for (const row of this.element.querySelectorAll("[data-old]")) renderValueDecision(row, decision);
  }

  #saveDecision(decision) {
    this.#store.setEntry(this.id, buildEntry(this, decision));
  }

  #createControls() {
    const { element } = this;
    const sentence = element.querySelector("p");
    sentence.id = `${this.id}-description`;
    element.tabIndex = -1;
    element.setAttribute("aria-labelledby", sentence.id);
    element.querySelector(".meta").after(cloneTemplate("finding-controls"));
    element.querySelector(".actions").setAttribute("aria-labelledby", sentence.id);
    const hasDirections = this.targets.length === 2;
    const isAvailable = {
      accept: this.isAcceptable,
      first: hasDirections,
      second: hasDirections,
      reject: this.cells > 0,
      edit: this.isEditable,
    };
    for (const [command, available] of Object.entries(isAvailable)) {
      if (!available) findButton(element, command).remove();
    }
    if (hasDirections) {
      findButton(element, "first").append(formatValue(this.targets[0]));
      findButton(element, "second").append(formatValue(this.targets[1]));
    }
    const rows = element.querySelectorAll("[data-old]");
    for (const row of rows) {
      row.tabIndex = -1;
      row.append(cloneTemplate("value-controls"));
      row.querySelector(".actions").setAttribute("aria-label", `Cells that hold ${formatValue(getOldValue(row))}`);
      if (!row.querySelector("ins")) findButton(row, "accept").remove();
      if (!this.isEditable) findButton(row, "edit").remove();
    }
    if (rows.length) element.querySelector("details").append(cloneTemplate("unlisted-value-controls"));
    this.#hasControls = true;
  }
}

/** Return the button for `command` of `item`, which is a finding or an example row, or null. */
function findButton(item, command) {
  return item.querySelector(`:scope > :is(.actions, .decision) > [data-command="${command}"]`);
}

function setPressed(item, isPressedByCommand) {
  for (const [command, isPressed] of Object.entries(isPressedByCommand)) {
    findButton(item, command)?.setAttribute("aria-pressed", isPressed);
  }
}

function renderValueDecision(row, { action, target, newByOld, acceptedValues, excludedValues }) {
  const oldValue = getOldValue(row);
  const isExcluded = excludedValues.has(oldValue);
  const isEdited = newByOld.has(oldValue);
  const newValue = isExcluded ? undefined : newByOld.get(oldValue) ?? target;
  row.classList.toggle("unchanged", isExcluded !== (action === "reject"));
  row.classList.toggle("edited", newValue !== undefined);
  row.querySelector(".edited-value").textContent = newValue === undefined ? "" : `→ ${formatValue(newValue)}`;
  setPressed(row, { accept: acceptedValues.has(oldValue) && !isEdited, exclude: isExcluded, edit: isEdited });
  findButton(row, "accept")?.toggleAttribute("disabled", action !== undefined);
  // An entry has either one new value or one for each old value.
  findButton(row, "edit")?.toggleAttribute("disabled", action === "reject" || target !== undefined);
}
