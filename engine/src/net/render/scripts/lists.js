// Collects the rows of virtual lists. Such a list keeps only the rows that are in view, and reuses or removes the rest.

/* exported ScrollBox */

/**
 * @typedef {object} Row
 * @property {Element} element
 * @property {string} content What tells the row from others: its text, links and images.
 * @property {number} top The distance from the top of the content of the box that scrolls.
 * @property {number} left
 * @property {number} height
 * @property {number} width
 * @typedef {Row & { html: string }} SavedRow
 */

/** An element with fewer children is not taken for a list. */
const MIN_ROWS = 2;
/** If this many rows at the bottom of a view are all alike, they may be placeholders. */
const PLACEHOLDER_ROWS = 3;
/** One step scrolls by this share of a box's height, so that each view has rows in common with the one before. */
const STEP_SHARE = 0.75;

/** @param {Element} element */
function contentOf(element) {
  const linked = [element, ...element.querySelectorAll("a, img")];
  const urls = linked.map((other) => other.getAttribute("href") ?? other.getAttribute("src") ?? "");
  return shownText(element).trim() + urls.join("");
}

/** @param {Element} element */
function shownElements(element) {
  return shownChildren(element).filter((child) => child instanceof Element);
}

/**
 * Returns where a row is. One that has no size of its own is where its only child is.
 * @param {Element} element
 * @returns {DOMRect}
 */
function areaOf(element) {
  const area = element.getBoundingClientRect();
  const children = area.height == 0 ? shownElements(element) : [];
  return children.length == 1 ? areaOf(children[0]) : area;
}

/**
 * Returns the rows whose content no other row has, by their content.
 * @param {Row[]} rows
 */
function distinctRows(rows) {
  const groups = [...Map.groupBy(rows, (row) => row.content).values()];
  return new Map(groups.filter((group) => group.length == 1).map(([row]) => [row.content, row]));
}

/** An element that scrolls, with the virtual lists that have been found in it. */
class ScrollBox {
  /** @param {Element} element */
  constructor(element) {
    this.element = element;
    /** @type {VirtualList[]} */
    this.lists = [];
    /**
     * The rows of each element that may be a list, as they were before the latest jump.
     * @type {{ element: Element, path: number[], rows: Row[] }[]}
     */
    this.candidates = [];
    /** Where the latest jump started. */
    this.start = 0;
    /** Where stepping ends, which is where the latest jump did. */
    this.end = 0;
  }

  /** Notes what the box shows, and scrolls to its bottom. */
  jump() {
    this.start = this.element.scrollTop;
    this.candidates = this.lists.length ? [] : this.findCandidates();
    // A list that is known to be virtual gets to the bottom in steps.
    this.end = this.element.scrollHeight - this.element.clientHeight;
    if (!this.lists.length) this.scrollTo(this.end);
  }

  findCandidates() {
    const paths = new Map([[this.element, /** @type {number[]} */ ([])]]);
    const candidates = [];
    for (const [element, path] of paths) {
      const children = shownElements(element);
      if (children.length >= MIN_ROWS) candidates.push({ element, path, rows: this.rowsOf(element) });
      // A box inside this one looks for its own lists.
      for (const [index, child] of children.entries()) {
        if (child.childElementCount + Number(!!child.shadowRoot) > 0 && !ScrollBox.scrolls(child)) {
          paths.set(child, [...path, index]);
        }
      }
    }
    return candidates;
  }

  /** @param {Element} element */
  static scrolls(element) {
    const overflows = element.scrollHeight > element.clientHeight + 50;
    if (!overflows || element == document.body) return false;
    const { overflowY, position } = getComputedStyle(element);
    // A box that sticks and clips is the window through which a list in the box around it is seen.
    return overflowY != "visible" && !(overflowY == "hidden" && position == "sticky");
  }

  /** Looks for lists that the jump has made drop their first rows. If there is one, it scrolls back to read them. */
  rewindIfVirtual() {
    /** @type {Set<Element>} */
    const insideLists = new Set();
    for (const { element, path, rows } of this.candidates) {
      if (insideLists.has(element)) continue;
      const list = new VirtualList(this, element, path);
      const rowsNow = list.currentRows();
      const contents = new Set(rowsNow.map((row) => row.content));
      const lost = rows.filter((row) => !contents.has(row.content));
      const hasMovedOn = rows.length > 0 && rowsNow.length > 0 && rowsNow[0].top > rows[0].top + rows[0].height / 2;
      if (hasMovedOn && lost.length > 0 && rowsNow.length >= MIN_ROWS) {
        this.lists.push(list);
        for (const inner of allElements(element)) insideLists.add(inner);
      }
    }
    if (insideLists.size > 0) this.scrollTo(this.start);
    this.candidates = [];
  }

  /** Scrolls a little further toward the end of the latest jump, and returns whether the box has moved. */
  step() {
    const before = this.element.scrollTop;
    if (this.lists.length && before < this.end) {
      this.scrollTo(Math.min(this.end, before + Math.max(1, STEP_SHARE * this.visibleHeight())));
    }
    return this.element.scrollTop > before;
  }

  visibleHeight() {
    return Math.min(this.element.clientHeight, innerHeight);
  }

  /** @param {number} top */
  scrollTo(top) {
    this.element.scrollTo({ top, behavior: "instant" });
  }

  /**
   * Returns the children of an element that show something and scroll with the box, from top to bottom.
   * @param {Element} list
   */
  rowsOf(list) {
    const isPage = this.element == document.scrollingElement;
    const origin = (isPage ? 0 : this.element.getBoundingClientRect().top) - this.element.scrollTop;
    /** @type {Row[]} */
    const rows = [];
    for (const element of shownElements(list)) {
      const { top, left, height, width } = areaOf(element);
      // A list may park its spare rows far above its top.
      if (height == 0 || top + height <= origin) continue;
      const { position, visibility } = getComputedStyle(element);
      const content = contentOf(element);
      if (content && visibility == "visible" && position != "sticky" && position != "fixed") {
        rows.push({ element, content, top: top - origin, left, height, width });
      }
    }
    return rows.sort((a, b) => a.top - b.top || a.left - b.left);
  }
}

/** A list, with every row that it has shown. A row is known by its place, since two may have the same content. */
class VirtualList {
  /**
   * @param {ScrollBox} box
   * @param {Element} element
   * @param {number[]} path The position of each element from the box down to the list, among its siblings.
   */
  constructor(box, element, path) {
    this.box = box;
    this.original = element;
    this.path = path;
    /** @type {SavedRow[]} */
    this.saved = [];
    /** @type {Row[]} */
    this.lastView = [];
    /** How far the rows have moved since the first were saved, as a list corrects its estimates of their heights. */
    this.drift = 0;
  }

  /** Returns the list's element. Some pages replace it each time that they draw the rows. */
  element() {
    if (this.original.isConnected) return this.original;
    /** @type {Element | undefined} */
    let element = this.box.element;
    for (const index of this.path) element = element && shownElements(element)[index];
    return element ?? this.original;
  }

  currentRows() {
    return this.box.rowsOf(this.element());
  }

  /** Returns the content in view, or null if the rows do not fill the view or are all alike, as placeholders are. */
  completeView() {
    const rows = this.currentRows();
    const last = rows.at(-1);
    const top = this.box.element.scrollTop;
    const bottom = top + this.box.visibleHeight();
    if (!last || rows[0].top > top + rows[0].height || last.top + 2 * last.height < bottom) return null;
    const lowestInView = rows.filter((row) => row.top < bottom).slice(-PLACEHOLDER_ROWS);
    const areAlike = lowestInView.length > 1 && lowestInView.every((row) => row.content == lowestInView[0].content);
    return areAlike ? null : rows.map((row) => row.content).join("\n");
  }

  /**
   * Saves the rows that the list has now.
   * @param {Serializer} serializer
   */
  save(serializer) {
    const rows = this.currentRows();
    this.drift += this.movementOf(rows);
    this.lastView = rows;

    for (const row of rows) {
      const top = row.top - this.drift;
      const saved = { ...row, top, html: serializer.write(row.element) };
      const index = this.indexAt(saved);
      if (index < 0) {
        this.saved.push(saved);
      } else if (this.saved[index].content != row.content && !this.isPlaceholder(row, rows)) {
        this.saved[index] = saved;
      }
    }
  }

  /**
   * Returns how far the rows that were also in the last view have moved, if at least two agree on that.
   * @param {Row[]} rows
   */
  movementOf(rows) {
    const before = distinctRows(this.lastView);
    const movements = [];
    for (const [content, row] of distinctRows(rows)) {
      const earlier = before.get(content);
      if (earlier) movements.push(Math.round(row.top - earlier.top));
    }
    const [commonest = []] = [...Map.groupBy(movements, Number).values()].sort((a, b) => b.length - a.length);
    return commonest.length >= 2 ? commonest[0] : 0;
  }

  /**
   * Returns the index of the saved row that is in the same place, or -1.
   * @param {Row} row
   */
  indexAt(row) {
    for (let index = this.saved.length - 1; index >= 0; index--) {
      const other = this.saved[index];
      if (other.top < row.top - innerHeight - other.height) break;
      const isLevel = Math.abs(other.top - row.top) < Math.min(other.height, row.height) / 2;
      if (isLevel && Math.abs(other.left - row.left) <= Math.min(other.width, row.width) / 2) return index;
    }
    return -1;
  }

  /**
   * @param {Row} row
   * @param {Row[]} rows
   */
  isPlaceholder(row, rows) {
    return rows.some((other) => other != row && other.content == row.content);
  }

  /**
   * Returns the HTML of all the saved rows, after that of the list's other children, such as a header.
   * @param {Serializer} serializer
   */
  write(serializer) {
    const rows = new Set(this.currentRows().map((row) => row.element));
    const contents = new Set(this.saved.map((row) => row.content));
    const rowTags = new Set(this.saved.map((row) => row.element.localName));
    // A spacer or a spare row would look like a row to a selector.
    const isOther = (/** @type {Element} */ child) => {
      const content = contentOf(child);
      return !rows.has(child) && !contents.has(content) && (content != "" || !rowTags.has(child.localName));
    };

    const others = shownElements(this.element()).filter(isOther);
    const sorted = this.saved.toSorted((a, b) => a.top - b.top || a.left - b.left);
    return others.map((child) => serializer.write(child)).join("") + sorted.map((row) => row.html).join("");
  }
}
