package scrape

// This file passes values between Go and the engine, as docs/other-languages.md describes.

import (
	"strings"
	"unsafe"
)

// Memory for the engine is taken in chunks of this size or more.
const chunkBytes = 64 << 10

// sbrk adds to the module's memory, outside Go's heap. Go's runtime must do this itself, since it assumes that it owns
// the end of the memory.
//
//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

var (
	// nextFree is the address of the rest of the current chunk. Storing a pointer could involve the collector.
	nextFree uintptr
	// freeBytes is the length of that rest.
	freeBytes uint32
)

// allocate gives the engine the memory for a string or a list, which is never freed. Each piece is aligned to 8 bytes.
//
// It cannot use Go's heap. WASI's adapter calls it while Go's runtime is still starting, and the collector reads the
// clock, which the engine does not allow from here.
//
//go:wasmexport cabi_realloc
func allocate(old unsafe.Pointer, oldSize, alignment, size uint32) unsafe.Pointer {
	roundedSize := size/8*8 + 8
	if roundedSize > freeBytes {
		freeBytes = max(roundedSize, chunkBytes)
		nextFree = uintptr(sbrk(uintptr(freeBytes)))
	}
	piece := unsafe.Add(nil, nextFree)
	nextFree += uintptr(roundedSize)
	freeBytes -= roundedSize
	if oldSize > 0 {
		copy(unsafe.Slice((*byte)(piece), size), unsafe.Slice((*byte)(old), oldSize))
	}
	return piece
}

// A span is the layout of a string or a list.
type span struct {
	address, length uint32
}

// A variant is the layout of an option, a result or a variant: the number of its case, and then what that holds.
type variant struct {
	tag   uint8
	value span
}

// The engine writes an import's result here, and reads an export's from here. Unlike Go's stack, this never moves.
var returnArea [2]uint64

// area returns the address of the return area.
func area() unsafe.Pointer {
	return unsafe.Pointer(&returnArea)
}

// returned reads the return area as a T.
func returned[T any]() T {
	return *(*T)(area())
}

// items returns a list that the engine has written.
func items[T any](list span) []T {
	if list.length == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, list.address)), list.length)
}

// String returns a string that the engine has written.
func (text span) String() string {
	bytes := items[byte](text)
	return unsafe.String(unsafe.SliceData(bytes), len(bytes))
}

// optionalString reads an option<string>.
func (option variant) optionalString() (string, bool) {
	if option.tag == 0 {
		return "", false
	}
	return option.value.String(), true
}

// ok returns the value of a result. An error is a mistake in the plugin, such as a bad selector, so it panics.
func (result variant) ok() span {
	if result.tag != 0 {
		panic(result.value.String())
	}
	return result.value
}

// given holds what has been passed to the engine, so that it is on the heap and is not freed.
var given []any

// listSpan passes a list to the engine.
func listSpan[T any](list []T) span {
	if len(list) == 0 {
		return span{}
	}
	given = append(given, list)
	return span{uint32(uintptr(unsafe.Pointer(&list[0]))), uint32(len(list))}
}

// stringSpan passes a string to the engine.
func stringSpan(text string) span {
	return listSpan([]byte(valid(text)))
}

// valid replaces any bytes that are not UTF-8, which a Go string may hold and the engine's strings may not.
func valid(text string) string {
	return strings.ToValidUTF8(text, "\uFFFD")
}

// bytesAsString passes a list of bytes to an import, which takes it just as it takes a string.
func bytesAsString(data []byte) string {
	return unsafe.String(unsafe.SliceData(data), len(data))
}
