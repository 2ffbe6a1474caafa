package scrape

// This file declares the engine's functions, which wit/plugin.wit documents. One whose result is larger than an integer
// writes it to the address in its last parameter.

import "unsafe"

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.url
func pageUrl(page uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.requested-url
func pageRequestedUrl(page uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.context
func pageContext(page uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.input
func pageInput(page uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.fetched-at
func pageFetchedAt(page uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.headers
func pageHeaders(page uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.media-type
func pageMediaType(page uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.text
func pageText(page uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.bytes
func pageBytes(page uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.responses
func pageResponses(page uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.header
func pageHeader(page uint32, argument string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.resolve
func pageResolve(page uint32, argument string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.select
func pageSelect(page uint32, argument string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.select-first
func pageSelectFirst(page uint32, argument string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.xpath
func pageXpath(page uint32, argument string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.extract
func pageExtract(page uint32, builtin, config string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.depth
func pageDepth(page uint32) uint32

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.status
func pageStatus(page uint32) uint32

//go:wasmimport scrape:plugin/host@1.1.0 [method]page.root
func pageRoot(page uint32) uint32

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.tag
func elementTag(element uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.attributes
func elementAttributes(element uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.text
func elementText(element uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.raw-text
func elementRawText(element uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.html
func elementHtml(element uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.inner-html
func elementInnerHtml(element uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.parent
func elementParent(element uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.children
func elementChildren(element uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.child-nodes
func elementChildNodes(element uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.previous-sibling
func elementPreviousSibling(element uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.next-sibling
func elementNextSibling(element uint32, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.attr
func elementAttr(element uint32, argument string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.select
func elementSelect(element uint32, argument string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.select-first
func elementSelectFirst(element uint32, argument string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.xpath
func elementXpath(element uint32, argument string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.matches
func elementMatches(element uint32, argument string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.id
func elementId(element uint32) uint32

//go:wasmimport scrape:plugin/host@1.1.0 [method]element.form-request
func elementFormRequest(element uint32, values string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 [constructor]request
func newRequest(url string) uint32

//go:wasmimport scrape:plugin/host@1.1.0 [method]request.set-method
func requestSetMethod(request uint32, method string)

//go:wasmimport scrape:plugin/host@1.1.0 [method]request.set-header
func requestSetHeader(request uint32, name, value string)

//go:wasmimport scrape:plugin/host@1.1.0 [method]request.set-body
func requestSetBody(request uint32, body string)

//go:wasmimport scrape:plugin/host@1.1.0 [method]request.set-context
func requestSetContext(request uint32, context string)

//go:wasmimport scrape:plugin/host@1.1.0 [method]request.set-priority
func requestSetPriority(request uint32, priority uint32)

//go:wasmimport scrape:plugin/host@1.1.0 [method]output.emit
func outputEmit(output uint32, kind, json string)

//go:wasmimport scrape:plugin/host@1.1.0 [method]output.follow
func outputFollow(output, request uint32)

//go:wasmimport scrape:plugin/host@1.1.0 config
func hostConfig(result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 log
func hostLog(level uint32, message string)

//go:wasmimport scrape:plugin/host@1.1.0 parse-price
func hostParsePrice(text string, hasLocale bool, locale string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 parse-number
func hostParseNumber(text string, hasLocale bool, locale string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 parse-date
func hostParseDate(text string, hasLocale bool, locale string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 sha256
func hostSha256(data string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 hmac-sha256
func hostHmacSha256(key, data string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 to-base64
func hostToBase64(data string, result unsafe.Pointer)

//go:wasmimport scrape:plugin/host@1.1.0 from-base64
func hostFromBase64(text string, result unsafe.Pointer)
