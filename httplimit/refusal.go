package httplimit

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rollcap/rollcap/internal/faultlog"
	"github.com/rollcap/rollcap/internal/reply"
)

// A Refusal is why a request does not reach its handler.
type Refusal struct {
	// Status is 429 over a limit, 400 or 413 for a bad request, 503 if the
	// limiter failed, and 500 if the guard is misused.
	Status int
	// RetryAfter is the exact wait of a 429, or rollcap.Never.
	RetryAfter time.Duration
	// Rules names the rules that refused, as the headers do.
	Rules []string
	// Banned says that one of those rules has banned the key.
	Banned bool
	// Detail is a sentence for the client. It never quotes the request.
	Detail string
	// Err is the cause of any status but 429. It is not for the client.
	Err error
}

// Write sends the default reply: a plain page to a client that prefers HTML, and
// problem+json (RFC 9457) to any other.
func (f Refusal) Write(w http.ResponseWriter, r *http.Request) { f.write(w, r, f.Rules, nil) }

// write is Write with the rules as an argument, so that they can stay on the caller's
// stack. It builds the body in buf, and returns buf to be used again.
func (f *Refusal) write(w http.ResponseWriter, r *http.Request, rules []string, buf []byte) []byte {
	if prefersHTML(r.Header["Accept"]) {
		w.Header()["Content-Type"] = pageType
		buf = f.appendPage(buf[:0])
	} else {
		w.Header()["Content-Type"] = problemType
		buf = f.appendProblem(buf[:0], rules)
	}
	w.WriteHeader(f.Status)
	_, _ = w.Write(buf) // This fails only if the client has gone.
	return buf
}

func (f *Refusal) appendProblem(dst []byte, rules []string) []byte {
	if f.Status == http.StatusTooManyRequests {
		dst = reply.AppendOverLimit(dst, f.RetryAfter, rules, f.Detail)
		if f.Banned {
			dst = reply.MarkBanned(dst)
		}
	} else {
		dst = reply.AppendProblem(dst, f.Status, f.Detail)
	}
	return append(dst, '\n')
}

// refuse replies to a request that is over a limit.
func (g *Guard) refuse(b *binding, w http.ResponseWriter, r *http.Request, work *workspace) {
	header, result := w.Header(), &work.result
	banned := g.nameRefusals(b, work)
	if len(header) > 0 { // Skipping an empty map saves about 5% of a refusal's time.
		dropCacheHeaders(header)
		result.RetryAfter = max(result.RetryAfter, outerWait(header))
	}
	g.headers.set(header, b, work)

	refusedBy := work.ruleNames
	refusal := Refusal{Status: http.StatusTooManyRequests, RetryAfter: result.RetryAfter, Banned: banned}
	if g.options.Reply == nil {
		// Allocating Rules and Detail would double the time of a default refusal.
		work.buf = refusal.write(w, r, refusedBy, work.buf)
		return
	}
	refusal.Rules = slices.Clone(refusedBy)
	refusal.Detail = string(reply.AppendAdvice(nil, refusal.RetryAfter))
	g.options.Reply(w, r, refusal)
}

// nameRefusals puts the refusing rules that the client may know of in work.ruleNames, and
// reports whether one of those has banned it.
func (g *Guard) nameRefusals(b *binding, work *workspace) (banned bool) {
	result := &work.result
	work.ruleNames = work.ruleNames[:0]
	if b.FromFile() {
		for i := range reply.SlowestChecks(work.checks, result) {
			work.ruleNames = append(work.ruleNames, work.checks[i].Rule)
			banned = banned || result.Checks[i].Banned
		}
		return banned
	}
	g.headers.hidePrivateRefusals(result)
	for i := range result.Checks {
		if result.Checks[i].Refused {
			work.ruleNames = append(work.ruleNames, g.headers.rules[i].name)
			banned = banned || result.Checks[i].Banned
		}
	}
	return banned
}

// fail replies to a request that could not be judged.
func (g *Guard) fail(w http.ResponseWriter, r *http.Request, err error) {
	refusal := refusalFor(err)
	if refusal.Status >= http.StatusInternalServerError && r.Context().Err() == nil {
		g.core.Faults.Error(r.Context(), faultlog.NotJudged, err)
	}
	dropCacheHeaders(w.Header())
	w.Header()["Cache-Control"] = noStore
	if g.options.Reply != nil {
		g.options.Reply(w, r, refusal)
	} else {
		refusal.Write(w, r)
	}
}

func refusalFor(err error) Refusal {
	if bad, ok := errors.AsType[*badRequest](err); ok {
		return Refusal{Status: bad.status, Detail: bad.detail, Err: err}
	}
	if _, ok := errors.AsType[setupError](err); ok {
		return Refusal{Status: http.StatusInternalServerError, Detail: "The server's rate limit is set up wrongly.", Err: err}
	}
	return Refusal{Status: http.StatusServiceUnavailable, Detail: "The request cannot be checked just now. Try again shortly.", Err: err}
}

// dropCacheHeaders removes what earlier middleware set for the reply that a refusal
// replaces. A CDN may obey its own header before Cache-Control.
func dropCacheHeaders(h http.Header) {
	for name := range h {
		switch name {
		case "Surrogate-Control", "X-Accel-Expires", "Expires", "Etag", "Last-Modified", "Content-Length", "Content-Disposition":
			delete(h, name)
		default:
			if strings.HasSuffix(name, "-Cache-Control") {
				delete(h, name)
			}
		}
	}
}
