package policy

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode"

	"github.com/rollcap/rollcap"
)

var (
	errBadPath       = fmt.Errorf("%w: want a path that starts with /, without a bad escape or a #", rollcap.ErrInvalid)
	errAmbiguousPath = fmt.Errorf("%w: servers differ on where this path leads, want one without .. or %%00", rollcap.ErrInvalid)

	// origin matches the scheme and host of an absolute URL.
	origin = regexp.MustCompile(`(?i)^https?://[\w.:\[\]-]*(/|$)`)
	// reescape makes a folded path fold to itself.
	reescape = strings.NewReplacer("%", "%25", "?", "%3f", "#", "%23")
)

// foldPath gives one spelling to the request targets that some common server or
// router takes for one path. Merging too many only makes a limit stricter, while
// merging too few is a way round it.
func foldPath(target string) (string, error) {
	if plain, ok := plainPath(target); ok {
		return plain, nil
	}
	return foldAnyPath(target)
}

// plainPath is a short way to the answer of foldAnyPath, for a target that has one reading:
// ASCII without escapes, odd separators or segments that start with a dot.
func plainPath(target string) (folded string, ok bool) {
	if target == "" || target[0] != '/' {
		return "", false
	}
	end, capitals := 1, false
	for ; end < len(target) && target[end] != '?'; end++ {
		switch c := target[end]; {
		case 'a' <= c && c <= 'z' || '0' <= c && c <= '9':
		case c == '/' || c == '.':
			if target[end-1] == '/' {
				return "", false
			}
		case c <= ' ' || c > '~' || c == '%' || c == '#' || c == ';' || c == '\\':
			return "", false
		case 'A' <= c && c <= 'Z':
			capitals = true
		}
	}
	if end > 1 && target[end-1] == '/' {
		end--
	}
	if capitals {
		return strings.ToLower(target[:end]), true
	}
	return target[:end], true
}

// sentPath returns a request target without its scheme, host and query.
func sentPath(target string) string {
	sent, _, _ := strings.Cut(target, "?")
	if strings.HasPrefix(sent, "/") {
		return sent
	}
	return origin.ReplaceAllLiteralString(sent, "/")
}

func foldAnyPath(target string) (string, error) {
	sent := sentPath(target)
	if sent == "*" {
		return sent, nil
	}
	decoded, err := url.PathUnescape(sent)
	if err != nil || !strings.HasPrefix(sent, "/") || strings.Contains(sent, "#") {
		return "", errBadPath
	}
	if isAmbiguous(sent, decoded) {
		return "", errAmbiguousPath
	}
	// A servlet container drops parameters before it decodes, so they may hide a slash.
	decoded, err = url.PathUnescape(dropParameters(sent))
	if err != nil {
		return "", errBadPath
	}
	return respell(path.Clean(plainSegments(decoded))), nil
}

// isAmbiguous reports whether servers differ on where a path leads. That is so if it has
// a NUL, or if it has a ".." and servers differ on where its segments end.
func isAmbiguous(sent, decoded string) bool {
	if strings.Contains(decoded, "\x00") {
		return true
	}
	return hasUnusualSeparator(sent, decoded) && strings.Contains(plainSegments(decoded)+"/", "/../")
}

// hasUnusualSeparator reports whether a path has what only some servers take for the end of a
// segment: a doubled or escaped slash, a backslash, a semicolon or a control character.
func hasUnusualSeparator(sent, decoded string) bool {
	return strings.Contains(sent, "//") || strings.Count(decoded, "/") != strings.Count(sent, "/") ||
		strings.ContainsAny(decoded, `;\`) || strings.ContainsFunc(decoded, unicode.IsControl)
}

// plainSegments removes control characters and parameters from a decoded path, and turns
// its backslashes into slashes.
func plainSegments(decoded string) string {
	return dropParameters(strings.ReplaceAll(dropControls(decoded), `\`, "/"))
}

// respell writes decoded text as a folded path has it. Going through upper case merges
// letters such as ſ and s.
func respell(decoded string) string {
	return reescape.Replace(strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, decoded))
}

// dropControls removes the control characters, which some routers trim or ignore.
func dropControls(decoded string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, decoded)
}

// dropParameters cuts each segment at its first semicolon.
func dropParameters(text string) string {
	if !strings.Contains(text, ";") {
		return text
	}
	kept, inParameters := make([]byte, 0, len(text)), false
	for _, c := range []byte(text) {
		inParameters = c == ';' || inParameters && c != '/'
		if !inParameters {
			kept = append(kept, c)
		}
	}
	return string(kept)
}
