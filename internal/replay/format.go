package replay

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rollcap/rollcap/internal/reply/escape"
)

// showKey makes a key safe to print, and cuts it if it is long.
func showKey(key string) string {
	const mostRunes = 200
	cut := fmt.Sprintf("%.*s", mostRunes, key)
	if cut != key {
		key = cut + "..."
	}
	return escape.Printable(key)
}

func countOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}

// percent shows 0.0% only for none, and 100.0% only for all.
func percent[N int | uint64](part, whole N) string {
	share := 100 * float64(part) / float64(max(whole, 1))
	switch {
	case part > 0 && share < 0.05:
		return "<0.1%"
	case part < whole && share >= 99.95:
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", share)
}

// grouped writes a number with commas, as in 1,000.
func grouped[N int | uint64](n N) string { return humanize.Comma(int64(min(uint64(n), math.MaxInt64))) }

// capital begins a label with a capital, if its first letter is in ASCII.
func capital(label string) string {
	if label == "" || label[0] < 'a' || label[0] > 'z' {
		return label
	}
	return strings.ToUpper(label[:1]) + label[1:]
}
