package scrape

// optionalNumber is the layout of an option<f64>.
type optionalNumber struct {
	isSome bool
	value  float64
}

// ParsePrice returns the first amount beside a currency, or else the first amount, and whether there is one. The locale
// is a language tag such as "de", or is empty. It decides only what the text leaves ambiguous.
func ParsePrice(text, locale string) (float64, bool) {
	hostParsePrice(valid(text), locale != "", valid(locale), area())
	price := returned[optionalNumber]()
	return price.orZero()
}

// ParseNumber returns the first number in the text, and whether there is one. The locale is as for ParsePrice.
func ParseNumber(text, locale string) (float64, bool) {
	hostParseNumber(valid(text), locale != "", valid(locale), area())
	number := returned[optionalNumber]()
	return number.orZero()
}

func (number optionalNumber) orZero() (float64, bool) {
	if !number.isSome {
		return 0, false
	}
	return number.value, true
}

// ParseDate returns the first date in the text in ISO 8601 form, and whether there is one. The locale is as for
// ParsePrice.
func ParseDate(text, locale string) (string, bool) {
	hostParseDate(valid(text), locale != "", valid(locale), area())
	return returned[variant]().optionalString()
}

// SHA256 returns the SHA-256 hash of the data. The engine computes it, which keeps Go's crypto packages out of a
// plugin.
func SHA256(data []byte) []byte {
	hostSha256(bytesAsString(data), area())
	return items[byte](returned[span]())
}

// HMACSHA256 returns the HMAC of the data under the key, with SHA-256 as its hash.
func HMACSHA256(key, data []byte) []byte {
	hostHmacSha256(bytesAsString(key), bytesAsString(data), area())
	return items[byte](returned[span]())
}

// ToBase64 encodes the data as standard Base64, with padding.
func ToBase64(data []byte) string {
	hostToBase64(bytesAsString(data), area())
	return returned[span]().String()
}

// FromBase64 decodes standard or URL-safe Base64, and reports whether the text is that.
func FromBase64(text string) ([]byte, bool) {
	hostFromBase64(valid(text), area())
	data, isValid := returned[variant]().optionalString()
	return []byte(data), isValid
}
