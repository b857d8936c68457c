// Package phonekind lets policies fold phone numbers without importing the tables that it
// takes. Package keys/phone sets its variables, which are nil in a program without it.
package phonekind

var (
	// Fold returns the key of a number, reading a national one as that region's.
	Fold func(text, region string) (string, error)
	// IsRegion reports whether the tables have a region, given in capitals.
	IsRegion func(region string) bool
)
