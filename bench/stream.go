package main

import (
	"math/rand/v2"
	"strings"
)

// A stream is keys in order of arrival. They lie end to end, as in a buffer that
// was just read, so fetching one costs no contender a cache miss.
type stream string

const keyBytes = len("user00000000@mail.test")

func (s stream) len() int { return len(s) / keyBytes }

func (s stream) key(i int) string { return string(s[i*keyBytes : (i+1)*keyBytes]) }

func appendKey(dst []byte, id int) []byte {
	dst = append(dst, "user"...)
	for unit := 10_000_000; unit > 0; unit /= 10 {
		dst = append(dst, byte('0'+id/unit%10))
	}
	return append(dst, "@mail.test"...)
}

func newStream(length int, id func(i int) int) stream {
	var keys strings.Builder
	keys.Grow(length * keyBytes)
	var key []byte
	for i := range length {
		key = appendKey(key[:0], id(i))
		keys.Write(key)
	}
	return stream(keys.String())
}

// distinct has each of so many keys once.
func distinct(keys int) stream { return newStream(keys, func(i int) int { return i }) }

// A spread says which of so many keys each request has.
type spread struct {
	name string
	keys int
	zipf bool
}

func (s spread) picker() func(int) int {
	random := rand.New(rand.NewPCG(1, 2))
	if s.zipf {
		zipf := rand.NewZipf(random, 1.1, 1, uint64(s.keys-1))
		// The multiplier, a prime, keeps popular keys from being neighbours.
		return func(int) int { return int(zipf.Uint64() * 7919 % uint64(s.keys)) }
	}
	return func(int) int { return random.IntN(s.keys) }
}

func (s spread) stream() stream { return newStream(min(64*s.keys+1024, 4<<20), s.picker()) }

var spreads = []spread{
	{"1 key", 1, false},
	{"10k uniform", 10_000, false},
	{"10k Zipf", 10_000, true},
	{"1M uniform", 1_000_000, false},
	{"1M Zipf", 1_000_000, true},
}
