package logfile

import "strings"

// splitRequestLine reads "GET /path?query HTTP/1.1". Servers also log requests that are
// not HTTP; those have none of these parts.
func splitRequestLine(text string) (method, url, protocol string) {
	text = strings.TrimSpace(text)
	if !isRequestLine(text) {
		return "", "", ""
	}
	method, url = cutWord(text)
	if space := strings.LastIndexByte(url, ' '); space >= 0 {
		url, protocol = url[:space], url[space+1:]
	}
	return method, url, protocol
}

// isRequestLine tells a request line from other quoted text, such as a user agent. It has
// a method, and then a path, a whole URL, or any target with HTTP's version after it.
func isRequestLine(text string) bool {
	end := 0
	for end < len(text) && isMethodByte(text[end]) {
		end++
	}
	if end < len("GET") || end+1 >= len(text) || text[end] != ' ' {
		return false
	}
	rest := text[skipPadding(text, end, 0):]
	if strings.HasPrefix(rest, "/") {
		return true
	}
	target, _ := cutWord(rest)
	return strings.Contains(target, "://") || strings.Contains(rest, " HTTP/")
}

func isMethodByte(c byte) bool { return 'a' <= lower(c) && lower(c) <= 'z' || c == '-' || c == '_' }

// splitURL drops the scheme and the host, which load balancers and HTTP/2 put first.
func splitURL(url string) (path, query string) {
	path, query, _ = strings.Cut(url, "?")
	scheme, rest, hasHost := strings.Cut(path, "://")
	if !hasHost || strings.IndexByte(scheme, '/') >= 0 {
		return path, query
	}
	if slash := strings.IndexByte(rest, '/'); slash >= 0 {
		return rest[slash:], query
	}
	return "/", query
}
