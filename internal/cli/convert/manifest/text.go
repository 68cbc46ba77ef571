package manifest

import (
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// plainLines also drops the byte-order marks that files keep when they are joined with cat.
var plainLines = strings.NewReplacer("\uFEFF", "", "\r\n", "\n", "\r", "\n")

// decodeText returns UTF-8 with Unix line ends.
func (r *reader) decodeText(data []byte) (string, error) {
	decoded, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	text, _, hasNUL := strings.Cut(plainLines.Replace(string(decoded)), "\x00")
	if err != nil || hasNUL {
		return "", r.errorAt(1+strings.Count(text, "\n"), "this is neither UTF-8 nor UTF-16 with a byte-order mark: save the file as UTF-8")
	}
	return text, nil
}

// printable escapes whatever a terminal would act on and not show, line ends included.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
