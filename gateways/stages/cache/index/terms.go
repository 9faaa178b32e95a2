package index

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// A term's first byte says what it is. Only numbers and texts order a document. These are part of the stored format.
const (
	numberTerm = "n"
	textTerm   = "t" // the start of a text
	wordTerm   = "w" // a word of a text that has several, or a number as it was written
	pieceTerm  = "x" // part of a text that is too long for a textTerm
)

const (
	// keyPath has one term for each document, which sorts as its id does and ends with its key.
	keyPath = ""
	// These are in characters.
	longestText, pieceLength = 256, 4000
	longestPath, deepest     = 512, 32
)

// analyse calls emit for every term of a document, some of them more than once.
func analyse(d Document, emit func(path, term string)) {
	emit(keyPath, keyTerm(d.Key))
	walk(gjson.ParseBytes(d.Body), "", 0, emit)
}

func keyTerm(key string) string {
	id, _, _ := strings.Cut(key, "/")
	order, isNumber := encodeNumber(id)
	if !isNumber {
		order = textTerm + fold(id)
	}
	return order + "\x00" + key
}

func keyOf(term string) string { return term[strings.IndexByte(term, 0)+1:] }

func walk(value gjson.Result, path string, depth int, emit func(path, term string)) {
	switch {
	case len(path) > longestPath || depth > deepest || value.Type == gjson.Null:
	case value.Type == gjson.JSON:
		value.ForEach(func(name, inner gjson.Result) bool {
			switch {
			case name.Type != gjson.String: // in an array
				walk(inner, path, depth+1, emit)
			case path == "":
				walk(inner, name.Str, depth+1, emit)
			default:
				walk(inner, path+"."+name.Str, depth+1, emit)
			}
			return true
		})
	case path == keyPath || strings.ContainsRune(path, 0):
	case value.Type == gjson.String:
		analyseText(value.Str, path, emit)
	default:
		analyseText(value.Raw, path, emit)
	}
}

func analyseText(text, path string, emit func(path, term string)) {
	text = fold(text)
	if number, isNumber := encodeNumber(text); isNumber {
		emit(path, number)
		emit(path, wordTerm+text)
		return
	}
	start := prefix(text, longestText)
	emit(path, textTerm+start)
	for word := range words(text) {
		if word != start {
			emit(path, wordTerm+word)
		}
	}
	for rest := text; len(start) < len(text) && rest != ""; rest = rest[len(prefix(rest, pieceLength-LongestValue)):] {
		emit(path, pieceTerm+prefix(rest, pieceLength))
	}
}

// fold takes out case, and the bytes that terms cannot hold.
func fold(text string) string { return strings.ReplaceAll(strings.ToLower(text), "\x00", " ") }

func prefix(text string, characters int) string {
	if len(text) > characters {
		for at := range text {
			if characters--; characters < 0 {
				return text[:at]
			}
		}
	}
	return text
}

// words splits at all but letters and digits. It keeps dates, times and decimals whole, or 2027-01-05 would match 2027-05-01.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := -1
		for at, r := range text {
			joins := strings.ContainsRune("-:.", r) && at > 0 && isDigit(text[at-1]) && at+1 < len(text) && isDigit(text[at+1])
			switch inWord := joins || unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r); {
			case inWord && start < 0:
				start = at
			case !inWord && start >= 0:
				if !yield(prefix(text[start:at], longestText)) {
					return
				}
				start = -1
			}
		}
		if start >= 0 {
			yield(prefix(text[start:], longestText))
		}
	}
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

func allDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }

// encodeNumber gives a term that sorts as the decimal number does. A float would confuse long ids that differ.
func encodeNumber(text string) (term string, isNumber bool) {
	const longest, bias = 100, 500
	unsigned, negative := strings.CutPrefix(text, "-")
	if unsigned == "" || !isDigit(unsigned[0]) || len(text) > longest {
		return "", false
	}
	mantissa, power, hasPower := strings.Cut(unsigned, "e")
	whole, fraction, hasPoint := strings.Cut(mantissa, ".")
	exponent := 0
	if hasPower {
		var err error
		if exponent, err = strconv.Atoi(power); err != nil || max(exponent, -exponent) >= bias-longest || exponent < -bias {
			return "", false
		}
	}
	if !allDigits(whole) || !allDigits(fraction) || hasPoint && fraction == "" {
		return "", false
	}
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return numberTerm + "1", true
	}
	magnitude := fmt.Appendf(nil, "%03d%s", bias+exponent+len(digits)-len(fraction), strings.TrimRight(digits, "0"))
	if !negative {
		return numberTerm + "2" + string(magnitude), true
	}
	for i, digit := range magnitude {
		magnitude[i] = '9' - digit + '0'
	}
	return numberTerm + "0" + string(magnitude) + "~", true
}
