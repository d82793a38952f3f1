// The decisions of a review, their persistence, and the rules file that holds them.
// An entry is a decision with the keys of the rules file. A decision is the form that the controls edit.

// YAML needs the explicit `?` indicator for a mapping key of more than 1,024 characters.
const MAX_IMPLICIT_KEY_LENGTH = 1000;

function toArray(value) {
  return value === undefined ? [] : [value].flat();
}

/** Return the editable form of `entry`, which is undefined for an undecided finding. */
function parseDecision(entry = {}) {
  const action = ["accept", "reject"].find((name) => name in entry);
  const covered = toArray(entry.old);
  const excepted = toArray(entry.except);
  const selected = covered.filter((value) => !excepted.includes(value));
  let excludedValues = excepted;
  if (covered.length) {
    excludedValues = action === "reject" ? selected : excepted.filter((value) => covered.includes(value));
  }
  return {
    // Undefined if only single values are decided.
    action: covered.length ? undefined : action,
    target: typeof entry.new === "string" ? entry.new : undefined,
    newByOld: new Map(typeof entry.new === "object" ? Object.entries(entry.new) : []),
    acceptedValues: new Set(action === "accept" ? selected : []),
    excludedValues: new Set(excludedValues),
  };
}

/** Return the entry for `decision` on `finding`, or undefined if it decides nothing. */
function buildEntry(finding, decision) {
  const accepted = [...decision.acceptedValues];
  const excluded = [...decision.excludedValues];
  const action = decision.action ?? (accepted.length ? "accept" : "reject");
  if (!decision.action && !accepted.length && !excluded.length) return undefined;
  const entry = { [action]: finding.id, note: finding.description, column: finding.column };
  const newValue = decision.newByOld.size ? Object.fromEntries(decision.newByOld) : decision.target;
  if (action === "accept" && newValue !== undefined) entry.new = newValue;
  if (!decision.action) entry.old = [...accepted, ...excluded];
  if (excluded.length && (decision.action || accepted.length)) entry.except = excluded;
  return entry;
}

/** Quote `text` for YAML and for display. Invisible characters and line breaks become escapes. */
function quoteText(text) {
  return JSON.stringify(text).replace(/(?! )[\p{C}\p{Z}]/gu, (character) => {
    const digits = character.codePointAt(0).toString(16);
    return digits.length > 4 ? `\\U${digits.padStart(8, "0")}` : `\\u${digits.padStart(4, "0")}`;
  });
}

function formatYamlValue(value) {
  if (typeof value === "string") return quoteText(value);
  if (Array.isArray(value)) return `[${value.map(quoteText).join(", ")}]`;
  const pairs = Object.entries(value).map(([key, item]) => {
    const quotedKey = quoteText(key);
    return `${quotedKey.length > MAX_IMPLICIT_KEY_LENGTH ? "? " : ""}${quotedKey}: ${quoteText(item)}`;
  });
  return `{${pairs.join(", ")}}`;
}

function formatYamlEntry(entry) {
  const lines = Object.entries(entry).map(([key, value]) => `${key}: ${formatYamlValue(value)}\n`);
  return `- ${lines.join("  ")}`;
}

/** The entries of a run, overridden by those made in this page. `state` is from review_state.py. */
class DecisionStore {
  #state;
  #undoStack = [];
  // By finding id. A null entry removes the one in the rules file.
  #overrides = new Map();
  isPersistent = true;

  constructor(state) {
    this.#state = state;
    this.storageKey = `garf-review:${state.runId}`;
    this.loadOverrides();
  }

  get overrideCount() {
    return this.#overrides.size;
  }

  get canUndo() {
    return this.#undoStack.length > 0;
  }

  isOverridden(findingId) {
    return this.#overrides.has(findingId);
  }

  /** Whether the download has an entry for `findingId`, as opposed to the model only. */
  hasOwnEntry(findingId) {
    return Boolean(this.#getOwnEntry(findingId));
  }

  /** Return the entry that the next run would follow for `findingId`, or undefined. */
  getEntry(findingId) {
    return this.#getOwnEntry(findingId) ?? this.#state.storedEntries[findingId];
  }

  setEntry(findingId, entry) {
    this.#undoStack.push({ findingId, overrides: new Map(this.#overrides) });
    if (entry || findingId in this.#state.fileEntries) this.#overrides.set(findingId, entry ?? null);
    else this.#overrides.delete(findingId);
    this.#saveOverrides();
  }

  discardOverrides() {
    this.#undoStack.push({ overrides: this.#overrides });
    this.#overrides = new Map();
    this.#saveOverrides();
  }

  /** Revert the last change, and return the id of its finding if it had one. */
  undoChange() {
    const { findingId, overrides } = this.#undoStack.pop();
    this.#overrides = overrides;
    this.#saveOverrides();
    return findingId;
  }

  formatRulesFile() {
    const entries = new Map([...Object.entries(this.#state.fileEntries), ...this.#overrides]);
    return this.#state.otherText + [...entries.values()].filter(Boolean).map(formatYamlEntry).join("");
  }

  loadOverrides() {
    // A snapshot from before another tab's changes would revert them.
    this.#undoStack = [];
    this.#accessStorage((storage) => (this.#overrides = new Map(JSON.parse(storage.getItem(this.storageKey)))));
  }

  #getOwnEntry(findingId) {
    return this.#overrides.has(findingId) ? this.#overrides.get(findingId) : this.#state.fileEntries[findingId];
  }

  #saveOverrides() {
    this.#accessStorage((storage) => {
      if (this.#overrides.size) storage.setItem(this.storageKey, JSON.stringify([...this.#overrides]));
      else storage.removeItem(this.storageKey);
    });
  }

  #accessStorage(callback) {
    try {
      callback(localStorage);
    } catch {
      // A sandboxed frame has no storage, and a browser's quota can be exhausted.
      this.isPersistent = false;
    }
  }
}
