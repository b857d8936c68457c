package service

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
)

const nonceBytes = 12

// A sealer encrypts tickets under one secret. A sealed ticket is a nonce, and then the
// reservation in AES-GCM with the policy's name as further data.
type sealer struct {
	secret   string
	cipher   cipher.AEAD
	nonceKey []byte
	// earlier is the sealer that this one replaced, or nil.
	earlier *sealer
}

func newSealer(secret []byte, earlier *sealer) *sealer {
	block, _ := aes.NewCipher(sign(secret, []byte("rollcap tickets"))) // the key has a valid size
	gcm, _ := cipher.NewGCM(block)                                     // the block is AES
	return &sealer{secret: string(secret), cipher: gcm, nonceKey: sign(secret, []byte("rollcap ticket nonces")), earlier: earlier}
}

func sign(key []byte, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, key)
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

// seal gives one reservation the same bytes every time, so that a repeat has the same
// ticket. The nonce is a keyed hash of all that is sealed, so two different tickets are no
// likelier to share one than if it were random.
func (s *sealer) seal(policy string, reservation []byte) []byte {
	name := []byte(policy)
	nonce := sign(s.nonceKey, binary.AppendUvarint(nil, uint64(len(name))), name, reservation)[:nonceBytes:nonceBytes]
	return s.cipher.Seal(nonce, nonce, reservation, name)
}

// open tries this sealer and the earlier ones, and returns the one that sealed the ticket, or nil.
func (s *sealer) open(policy string, sealed []byte) (reservation []byte, by *sealer) {
	if len(sealed) < nonceBytes {
		return nil, nil
	}
	for by = s; by != nil; by = by.earlier {
		reservation, err := by.cipher.Open(nil, sealed[:nonceBytes], sealed[nonceBytes:], []byte(policy))
		if err == nil {
			return reservation, by
		}
	}
	return nil, nil
}
