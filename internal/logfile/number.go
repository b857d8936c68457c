package logfile

import (
	"errors"
	"math"
	"strings"
)

// A decimal is a number as written, kept as digits so that no precision is
// lost.
type decimal struct {
	negative        bool
	whole, fraction string
	exponent        int
}

// parseDecimal reads forms such as 12, -1.5 and 1.7e9. It takes a comma as the
// decimal mark only where it cannot be grouping thousands.
func parseDecimal(text string) (d decimal, ok bool) {
	d.negative, text = cutSign(text)
	d.whole, text = cutDigits(text)
	if text != "" && (text[0] == '.' || text[0] == ',') {
		mark := text[0]
		if d.fraction, text = cutDigits(text[1:]); mark == ',' && d.mayBeGrouped() && text == "" {
			return d, false
		}
	}
	if text != "" && (text[0] == 'e' || text[0] == 'E') {
		negative, rest := cutSign(text[1:])
		var digits string
		if digits, text = cutDigits(rest); digits == "" || len(digits) > 3 {
			return decimal{}, false
		}
		if d.exponent = smallNumber(digits); negative {
			d.exponent = -d.exponent
		}
	}
	return d, text == "" && len(d.whole)+len(d.fraction) > 0
}

// mayBeGrouped reports whether the mark could also separate thousands, as in
// 1,000 or 1.000.
func (d decimal) mayBeGrouped() bool {
	return len(d.fraction) == 3 && len(d.whole) <= 3 && d.whole != "0"
}

// scaled returns d times 10 to the power, cut to a whole number and capped at
// the range of int64, and whether nothing was cut.
func (d decimal) scaled(power int) (value int64, exact bool) {
	exact = true
	places := len(d.whole) + d.exponent + power
	for _, digits := range [...]string{d.whole, d.fraction} {
		kept := min(max(places, 0), len(digits))
		for _, digit := range []byte(digits[:kept]) {
			value = appendDigit(value, digit)
		}
		exact = exact && (kept == len(digits) || strings.Trim(digits[kept:], "0") == "")
		places -= kept
	}
	for range places {
		value = appendDigit(value, '0')
	}
	if d.negative {
		value = -value
	}
	return value, exact
}

func appendDigit(value int64, digit byte) int64 {
	if value >= math.MaxInt64/10 {
		return math.MaxInt64
	}
	return value*10 + int64(digit-'0')
}

// isRounded reports whether text is in scientific notation with too few digits
// to reach the units, as in 1.7E+12.
func isRounded(text string) bool {
	if len(text) < 4 || text[1] != '.' && text[1] != ',' && text[2] != '+' {
		return false
	}
	d, ok := parseDecimal(text)
	return ok && d.exponent > len(d.fraction)
}

var (
	errNotCost     = errors.New("is not a whole number of 1 or more")
	errGroupedCost = errors.New("is ambiguous, since the mark may group thousands; write digits only")
)

// parseCost reads a cost. In a table, 1.000 is one or a thousand depending on
// who saved it.
func parseCost(text string, inTable bool) (int64, error) {
	d, ok := parseDecimal(text)
	if inTable && d.mayBeGrouped() && d.exponent == 0 {
		return 0, errGroupedCost
	}
	cost, exact := d.scaled(0)
	if !ok || !exact || cost < 1 {
		return 0, errNotCost
	}
	return cost, nil
}

func cutSign(text string) (negative bool, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// smallNumber converts a few digits.
func smallNumber(digits string) int {
	n := 0
	for _, digit := range []byte(digits) {
		n = n*10 + int(digit-'0')
	}
	return n
}
