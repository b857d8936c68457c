package keys

// keyString returns key as a string. Most input is or starts with its own key,
// and then no allocation is needed.
func keyString(key []byte, input string) string {
	if len(key) <= len(input) && string(key) == input[:len(key)] {
		return input[:len(key)]
	}
	return string(key)
}
