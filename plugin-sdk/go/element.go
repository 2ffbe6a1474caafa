package scrape

// An Element is one element of the page. Compare two with Equals.
type Element struct {
	handle uint32
}

// A Node is an element or some text.
type Node struct {
	// Element is nil if the node is text.
	Element *Element
	// Text has its white space unchanged.
	Text string
}

func toElements(list span) []*Element {
	var elements []*Element
	for _, handle := range items[uint32](list) {
		elements = append(elements, &Element{handle})
	}
	return elements
}

func toNodes(list span) []Node {
	var nodes []Node
	for _, node := range items[variant](list) {
		if node.tag == 0 {
			nodes = append(nodes, Node{Element: &Element{node.value.address}})
		} else {
			nodes = append(nodes, Node{Text: node.value.String()})
		}
	}
	return nodes
}

// optionalElement reads an option<element>.
func optionalElement(option variant) *Element {
	if option.tag == 0 {
		return nil
	}
	return &Element{option.value.address}
}

// firstMatch reads a result<option<element>, string>, in which the option's case and the handle take a span's place.
func firstMatch(result variant) *Element {
	option := result.ok()
	if uint8(option.address) == 0 {
		return nil
	}
	return &Element{option.length}
}

// Tag returns the tag name, in lower case for HTML.
func (element *Element) Tag() string {
	elementTag(element.handle, area())
	return returned[span]().String()
}

// Text returns the text as a reader sees it: with white space collapsed and trimmed, and without scripts or styles.
func (element *Element) Text() string {
	elementText(element.handle, area())
	return returned[span]().String()
}

// RawText returns every text node inside the element, joined and unchanged.
func (element *Element) RawText() string {
	elementRawText(element.handle, area())
	return returned[span]().String()
}

// HTML returns the element as HTML, including its start and end tags.
func (element *Element) HTML() string {
	elementHtml(element.handle, area())
	return returned[span]().String()
}

// InnerHTML returns the element's content as HTML.
func (element *Element) InnerHTML() string {
	elementInnerHtml(element.handle, area())
	return returned[span]().String()
}

// Attr returns the value of an attribute, and whether the element has it.
func (element *Element) Attr(name string) (string, bool) {
	elementAttr(element.handle, valid(name), area())
	return returned[variant]().optionalString()
}

// Attributes returns every attribute, in source order.
func (element *Element) Attributes() []Pair {
	elementAttributes(element.handle, area())
	return toPairs(returned[span]())
}

// Equals reports whether the two are the same element of the page.
func (element *Element) Equals(other *Element) bool {
	return other != nil && elementId(element.handle) == elementId(other.handle)
}

// Matches reports whether this element matches a CSS selector. It panics if the selector is invalid.
func (element *Element) Matches(css string) bool {
	elementMatches(element.handle, valid(css), area())
	return uint8(returned[variant]().ok().address) != 0
}

// Select returns the descendants that match a CSS selector, in document order. It panics if the selector is invalid.
func (element *Element) Select(css string) []*Element {
	elementSelect(element.handle, valid(css), area())
	return toElements(returned[variant]().ok())
}

// SelectFirst returns the first descendant that matches a CSS selector, or nil. It panics if the selector is invalid.
func (element *Element) SelectFirst(css string) *Element {
	elementSelectFirst(element.handle, valid(css), area())
	return firstMatch(returned[variant]())
}

// TextOf returns the text of the first descendant that matches a CSS selector, or an empty string.
func (element *Element) TextOf(css string) string {
	if found := element.SelectFirst(css); found != nil {
		return found.Text()
	}
	return ""
}

// XPath returns what an XPath 1.0 expression finds. It panics if the expression is invalid.
func (element *Element) XPath(expression string) []Node {
	elementXpath(element.handle, valid(expression), area())
	return toNodes(returned[variant]().ok())
}

// Parent returns the element that contains this one, or nil for the root.
func (element *Element) Parent() *Element {
	elementParent(element.handle, area())
	return optionalElement(returned[variant]())
}

// PreviousSibling returns the element before this one in its parent, or nil.
func (element *Element) PreviousSibling() *Element {
	elementPreviousSibling(element.handle, area())
	return optionalElement(returned[variant]())
}

// NextSibling returns the element after this one in its parent, or nil.
func (element *Element) NextSibling() *Element {
	elementNextSibling(element.handle, area())
	return optionalElement(returned[variant]())
}

// Children returns the elements directly inside this one, in order.
func (element *Element) Children() []*Element {
	elementChildren(element.handle, area())
	return toElements(returned[span]())
}

// ChildNodes returns the elements and the text directly inside this one, in order.
func (element *Element) ChildNodes() []Node {
	elementChildNodes(element.handle, area())
	return toNodes(returned[span]())
}
