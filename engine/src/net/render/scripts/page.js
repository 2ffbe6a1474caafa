// What the engine does in a rendered page. `page_script.rs` joins the files of this folder, and calls these methods.

/* exported RenderedPage */

class RenderedPage {
  constructor() {
    /** @type {Map<Element, ScrollBox>} */
    this.boxes = new Map();
    this.focusField = focusField;
    this.chooseOption = chooseOption;
    this.pointToClick = pointToClick;
    this.scrollToElement = scrollToElement;
  }

  address() {
    return location.href;
  }

  hasLoaded() {
    return document.readyState == "complete";
  }

  height() {
    return document.documentElement.scrollHeight;
  }

  /**
   * Returns whether the page has been parsed, and has an element that matches.
   * @param {string} css
   */
  has(css) {
    return document.readyState != "loading" && (!!document.querySelector(css) || queryAll(css).length > 0);
  }

  /**
   * Returns how many elements match.
   * @param {string} css
   */
  count(css) {
    return queryAll(css).length;
  }

  /**
   * Returns how many links and pieces of text the page has. A clock that ticks or a tracker that adds a script leaves
   * that number as it is.
   */
  amountOfContent() {
    let amount = document.links.length;
    for (const root of allRoots()) {
      const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
      while (texts.nextNode()) {
        const { nodeValue, parentNode } = texts.currentNode;
        const isCode = parentNode instanceof HTMLScriptElement || parentNode instanceof HTMLStyleElement;
        if (!isCode && nodeValue?.trim()) amount++;
      }
    }
    return amount;
  }

  /**
   * Returns whether the page shows an element that matches.
   * @param {string} css
   */
  shows(css) {
    return queryAll(css).some(isShown);
  }

  /**
   * Clicks the first matching button that can be used, and returns whether there was one.
   * @param {string} css
   */
  click(css) {
    const buttons = queryAll(css).filter((button) => button instanceof HTMLElement);
    const button = buttons.find((button) => button.offsetHeight && !button.matches(":disabled"));
    button?.click();
    // The click may add rows to a virtual list, which are then to be read to their end.
    for (const box of this.boxes.values()) box.end = Infinity;
    return !!button;
  }

  /** Scrolls to the bottom of the page and of each box in it, since a list may be in a box that scrolls on its own. */
  scroll() {
    const bodyScrolls = document.body && getComputedStyle(document.body).overflowY != "visible";
    const elements = [document.scrollingElement, bodyScrolls ? document.body : null];
    for (const element of new Set([...elements, ...queryAll("body *, :host *").filter(ScrollBox.scrolls)])) {
      if (!element) continue;
      const box = this.boxes.get(element) ?? new ScrollBox(element);
      this.boxes.set(element, box);
      box.jump();
    }
    return true;
  }

  /** Scrolls to the bottom for a step, which does not collect the rows of virtual lists. */
  scrollOnce() {
    this.scroll();
    this.boxes.clear();
  }

  /** Returns whether the page has a virtual list. One that has only now been found is scrolled back to be read. */
  findVirtualLists() {
    for (const box of this.boxes.values()) {
      box.rewindIfVirtual();
    }
    return this.lists().length > 0;
  }

  /** Returns the content that the virtual lists show, or null if one of them is still drawing its rows. */
  listViews() {
    const views = this.lists().map((list) => list.completeView());
    return views.includes(null) ? null : views.join("\n");
  }

  /** Saves the rows of the virtual lists and scrolls a step further. Returns whether any list has moved. */
  stepThroughLists() {
    this.saveRows();
    const moved = [...this.boxes.values()].filter((box) => box.step());
    return moved.length > 0;
  }

  /** Returns a value that changes when the page gains content. */
  size() {
    const html = new Serializer(new Map()).write(document.documentElement);
    const savedRows = this.lists().map((list) => list.saved.length);
    return `${html.length} ${this.height()} ${savedRows}`;
  }

  /**
   * Returns the page's HTML, with a doctype unless the page is in quirks mode.
   * @param {string} url The URL that the page was loaded from.
   * @param {number} maxLength The length at which the HTML is cut, so that a huge page never crosses the pipe.
   */
  html(url, maxLength) {
    this.saveRows();
    /** @type {Map<Element, (serializer: Serializer) => string>} */
    const contents = new Map();
    for (const list of this.lists()) {
      contents.set(list.element(), (serializer) => list.write(serializer));
    }
    // `pushState` and `replaceState` change what relative links are relative to.
    if (location.href.split("#")[0] != new URL(url).href.split("#")[0] && document.head) {
      const base = `<base href="${escapeHtml(document.baseURI)}">`;
      contents.set(document.head, (serializer) => base + serializer.writeChildren(document.head));
    }

    const doctype = document.compatMode == "CSS1Compat" ? "<!doctype html>" : "";
    const html = doctype + new Serializer(contents).write(document.documentElement);
    return html.slice(0, maxLength).toWellFormed();
  }

  lists() {
    return [...this.boxes.values()].flatMap((box) => box.lists);
  }

  saveRows() {
    const lists = this.lists();
    if (lists.length == 0) return;
    const serializer = new Serializer(new Map());
    for (const list of lists) list.save(serializer);
  }
}
