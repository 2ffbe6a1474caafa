// Reads a page as it is shown, with each open shadow root in the place of its host's children.

/* exported allElements, escapeHtml, queryAll, shownChildren, shownText, Serializer */

/** Matches the start tags that end an open paragraph, apart from a few rare ones. */
const BLOCK_START = /<(div|p|h[1-6]|[uod]l|table|section|article|aside|header|footer|nav|figure|form|pre|hr)[ >]/;

/**
 * Returns the document and all open shadow roots.
 * @returns {(Document | ShadowRoot)[]}
 */
function allRoots() {
  /** @type {(Document | ShadowRoot)[]} */
  const roots = [document];
  for (const root of roots) {
    for (const element of root.querySelectorAll("*")) {
      if (element.shadowRoot) roots.push(element.shadowRoot);
    }
  }
  return roots;
}

/**
 * Returns the elements that match a selector within any one root.
 * @param {string} css
 */
function queryAll(css) {
  return allRoots().flatMap((root) => [...root.querySelectorAll(css)]);
}

/**
 * Returns the nodes that are shown inside a node. A slot is replaced by what it shows.
 * @param {Node} node
 * @returns {Node[]}
 */
function shownChildren(node) {
  const parent = (node instanceof Element && node.shadowRoot) || node;
  return [...parent.childNodes].flatMap((child) => {
    const isSlot = child instanceof HTMLSlotElement && child.getRootNode() instanceof ShadowRoot;
    return isSlot ? child.assignedNodes({ flatten: true }) : [child];
  });
}

/**
 * Returns an element and those that are shown inside it, each before its children.
 * @param {Element} root
 */
function allElements(root) {
  const elements = [root];
  for (const element of elements) {
    for (const child of shownChildren(element)) {
      if (child instanceof Element) elements.push(child);
    }
  }
  return elements;
}

/**
 * Returns the text that is shown inside a node.
 * @param {Node} node
 * @returns {string}
 */
function shownText(node) {
  if (node instanceof Text) return node.data;
  if (node instanceof HTMLStyleElement || node instanceof HTMLScriptElement) return "";
  return shownChildren(node).map(shownText).join("");
}

/** @param {string} text */
function escapeHtml(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll('"', "&quot;");
}

/** Writes elements as HTML. */
class Serializer {
  /**
   * @param {Map<Element, (serializer: Serializer) => string>} contents
   *   Functions that write the contents of some elements, in the place of their children.
   */
  constructor(contents) {
    this.contents = contents;
    /**
     * The elements for which `outerHTML` would be wrong.
     * @type {Set<Element>}
     */
    this.altered = new Set();
    const shadowRoots = allRoots().filter((root) => root instanceof ShadowRoot);
    const slots = shadowRoots.flatMap((root) => [...root.querySelectorAll("slot")]);
    for (const start of [...contents.keys(), ...shadowRoots.map((root) => root.host), ...slots]) {
      /** @type {Element | null} */
      let element = start;
      while (element && !this.altered.has(element)) {
        this.altered.add(element);
        element = element.parentElement;
      }
    }
  }

  /**
   * Returns the HTML of a node.
   * @param {Node} node
   * @returns {string}
   */
  write(node) {
    if (node instanceof Text) return escapeHtml(node.data);
    if (node instanceof Comment) return `<!--${node.data}-->`;
    if (!(node instanceof Element)) return "";
    if (!this.altered.has(node)) return node.outerHTML;

    // In a form, `node.attributes` would be the control that has that name.
    const attributes = node.getAttributeNames().map((name) => ` ${name}="${escapeHtml(node.getAttribute(name) ?? "")}"`);
    let content = this.contents.get(node)?.(this) ?? this.writeChildren(node);
    // When the HTML is parsed again, a block would end the paragraph around its host. An `applet` prevents that.
    if (node.shadowRoot && node.closest("p") && BLOCK_START.test(content)) content = `<applet>${content}</applet>`;
    return `<${node.localName}${attributes.join("")}>${content}</${node.localName}>`;
  }

  /**
   * Returns the HTML of what is shown inside an element. A host's elements that no slot shows follow it, as hidden.
   * @param {Element} element
   */
  writeChildren(element) {
    let html = "";
    for (const child of shownChildren(element)) html += this.write(child);
    if (element.shadowRoot) {
      for (const child of element.children) {
        if (!child.assignedSlot) html += this.write(child).replace(/^<[^\s>]+/, "$& hidden");
      }
    }
    return html;
  }
}
