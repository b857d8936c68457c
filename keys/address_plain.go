package keys

// plainIPv4 returns the address in text if that is canonical IPv4, with or without
// a port, and otherwise "". It is a short way to the general path's answer.
func plainIPv4(text string) string {
	if len(text) > len("255.255.255.255:65535") {
		return ""
	}
	end, numbers := len(text), 0
	for i := 0; i < len(text); i++ {
		start, value := i, uint64(0)
		for ; i < len(text) && text[i]-'0' <= 9; i++ {
			value = 10*value + uint64(text[i]-'0')
		}
		if digits := i - start; digits == 0 || digits > 5 || digits > 1 && text[start] == '0' || value > 255 && (numbers < 4 || value > 65535) {
			return ""
		}
		switch numbers++; {
		case i == len(text) && numbers >= 4:
			return text[:end]
		case i < len(text) && numbers < 4 && text[i] == '.':
		case i < len(text) && numbers == 4 && text[i] == ':':
			end = i
		default:
			return ""
		}
	}
	return ""
}
