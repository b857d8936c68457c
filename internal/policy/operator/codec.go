package operator

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"

	"github.com/rollcap/rollcap/store"
)

// A codec turns values into records and back, and is the only way that key text reaches one.
// What it derives from a secret is part of the stored format.
type codec struct {
	idKey []byte
	// values seals whole values, and is nil without the store's secret.
	values cipher.AEAD
	// keys seals key text within a value, and is nil without any secret.
	keys cipher.AEAD
}

func newCodec(config Config) codec {
	c := codec{idKey: derive(config.Secret, "rollcap record ids")}
	if len(config.Secret) > 0 {
		c.values = newCipher(derive(config.Secret, "rollcap record values"))
		c.keys = newCipher(derive(config.Secret, "rollcap record keys"))
	} else if len(config.LocalSecret) > 0 {
		c.keys = newCipher(derive(config.LocalSecret, "rollcap record keys"))
	}
	return c
}

func derive(secret []byte, text string) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func newCipher(key []byte) cipher.AEAD {
	block, _ := aes.NewCipher(key)                // the key has a valid size
	gcm, _ := cipher.NewGCMWithRandomNonce(block) // the block is AES
	return gcm
}

// id returns the digest of a text.
func (c *codec) id(text string) store.RecordID { return store.RecordID(derive(c.idKey, text)) }

func randomID() (id store.RecordID) {
	rand.Read(id[:])
	return id
}

// encode returns the value of a record.
func encode[T any](c *codec, id store.RecordID, value T) []byte {
	data, _ := json.Marshal(value) // the stored types always encode
	if c.values == nil {
		return data
	}
	return c.values.Seal(nil, nil, data, id[:])
}

// errUnreadable does not give its cause, which may quote the record.
var errUnreadable = errors.New("a record is damaged, or was written by a later version")

func decode[T any](c *codec, record store.Record) (value T, err error) {
	data := record.Value
	if c.values != nil {
		data, err = c.values.Open(nil, nil, data, record.ID[:])
	}
	if err != nil || json.Unmarshal(data, &value) != nil {
		return value, errUnreadable
	}
	return value, nil
}

// A storedKey is a [Key] in a record.
type storedKey struct {
	Fields []string `json:"fields,omitempty"`
	// Sealed has the values, if there is a secret to seal them.
	Sealed []byte `json:"key,omitempty"`
}

func (c *codec) storeKey(key Key) storedKey {
	stored := storedKey{Fields: key.fields()}
	if c.keys != nil {
		stored.Sealed = c.keys.Seal(nil, nil, []byte(key.text()), nil)
	}
	return stored
}

// openKey returns the text of a stored key, or nil if that is hidden.
func (c *codec) openKey(stored storedKey) *string {
	if c.keys == nil {
		return nil
	}
	text, err := c.keys.Open(nil, nil, stored.Sealed, nil)
	if err != nil {
		return nil
	}
	return new(string(text))
}
