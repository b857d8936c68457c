package main

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"net/http"
)

// maxCarriedBytes is more than any valid address has, and keeps a URL short enough to follow.
const maxCarriedBytes = 1000

// An addressSealer carries a typed address through a redirect. The address is sealed, so
// that it stays out of histories and access logs, and nobody can make a link that shows
// words of their own.
type addressSealer struct{ cipher cipher.AEAD }

func newAddressSealer() addressSealer {
	key := make([]byte, 32)
	rand.Read(key)
	block, _ := aes.NewCipher(key)                // the key has a valid size
	gcm, _ := cipher.NewGCMWithRandomNonce(block) // the block is AES
	return addressSealer{gcm}
}

func (a addressSealer) redirect(w http.ResponseWriter, r *http.Request, path, typed string) {
	if len(typed) > maxCarriedBytes {
		typed = ""
	}
	sealed := a.cipher.Seal(nil, nil, []byte(typed), []byte(path))
	http.Redirect(w, r, path+"?for="+base64.RawURLEncoding.EncodeToString(sealed), http.StatusSeeOther)
}

// from returns the address that a redirect to this page carried, if it did.
func (a addressSealer) from(r *http.Request) (typed string, ok bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(r.URL.Query().Get("for"))
	if err != nil {
		return "", false
	}
	text, err := a.cipher.Open(nil, nil, sealed, []byte(r.URL.Path))
	return string(text), err == nil
}
