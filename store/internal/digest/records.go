package digest

import "encoding/binary"

// RecordSet returns the digest of the name of a set of records. Only the server chooses such
// names, and there are few, so 64 bits keep them apart.
func (s Secret) RecordSet(name string) uint64 {
	sum := s.derive("records", name)
	return binary.BigEndian.Uint64(sum[:])
}

// Bytes returns a copy of the secret.
func (s Secret) Bytes() []byte { return []byte(s.key) }
