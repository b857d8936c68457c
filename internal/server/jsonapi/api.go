// Package jsonapi is the server's JSON over HTTP, as openapi.yaml describes it.
//
// Each handler is a method of [API], and is in a file with the decoding of its body: start
// at decide.go. The handlers take the policy from the path value "name", and check
// neither the method nor a token. client.go is the other side, for the rollcap command.
package jsonapi

import (
	"bytes"
	_ "embed" // for openAPI
	"net/http"
	"strconv"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/reply/escape"
	"github.com/rollcap/rollcap/internal/server/service"
)

// Limits on a request.
const (
	MaxBodyBytes = 1 << 20
	MaxBatch     = service.MaxBatch
	maxFields    = 64
)

//go:embed openapi.yaml
var openAPI []byte

// ServeOpenAPI serves the document that describes the whole HTTP interface.
func ServeOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(openAPI) // an error means that the client has gone
}

// An API has the handlers of a service's policies.
type API struct {
	service *service.Service
	// largeBodies bounds the bytes of the large bodies that are being judged. A client
	// cannot use it up by stalling: while a body arrives, and while its reply is sent, it
	// counts only against its connection.
	largeBodies *semaphore.Weighted
}

// New returns an API that judges up to so many bytes of large bodies at once.
func New(svc *service.Service, largeBodyBytes int64) *API {
	return &API{service: svc, largeBodies: semaphore.NewWeighted(largeBodyBytes)}
}

// An exchange is the working memory of one request and its reply.
type exchange struct {
	writer  http.ResponseWriter
	request *http.Request
	policy  *service.Policy

	body bytes.Buffer
	// bodyBytes is the length of the body as it came.
	bodyBytes int64
	// releases give back what has been counted against the server's memory.
	releases []func()
	decoder  decoder
	call     service.Call
	reply    []byte
}

// exchanges saves growing new buffers. Without it, batches take about 28% more CPU time.
var exchanges = sync.Pool{New: func() any { return new(exchange) }}

// An action decodes a body and acts on it. Unless it fails, it returns a status and
// leaves the reply's JSON in the exchange.
type action func(*exchange) (status int, err error)

// serve does what all the handlers share.
func (a *API) serve(w http.ResponseWriter, r *http.Request, act action) {
	x := exchanges.Get().(*exchange)
	x.writer, x.request = w, r
	defer x.release()

	problem := x.readBody(a.largeBodies)
	if problem != nil {
		w.Header().Set("Connection", "close")
		reply.WriteProblem(w, problem.status, problem.detail)
		return
	}
	var err error
	x.policy, err = a.service.Policy(r.Context(), r.PathValue("name"))
	if err != nil {
		service.WriteError(w, err)
		return
	}
	x.decoder.start(&x.body)
	status, err := act(x)
	if err != nil {
		service.WriteError(w, err)
		return
	}
	x.writeReply(status)
}

// finishDecoding returns, and counts, whatever was wrong with the body.
func (x *exchange) finishDecoding() error {
	err := x.decoder.end()
	if err != nil {
		x.policy.CountError(x.request.Context(), err)
	}
	return err
}

// replyWithRules makes the reply an object whose one member lists rules.
func (x *exchange) replyWithRules(member string, rules []string) {
	x.reply = append(x.reply, '{')
	x.appendRules(member, rules)
	x.reply = append(x.reply, '}')
}

// appendRules appends a member that lists rules.
func (x *exchange) appendRules(member string, rules []string) {
	x.reply = append(x.reply, `"`+member+`":[`...)
	for i, rule := range rules {
		if i > 0 {
			x.reply = append(x.reply, ',')
		}
		x.reply = append(x.reply, escape.Quote(rule)...)
	}
	x.reply = append(x.reply, ']')
}

func (x *exchange) writeReply(status int) {
	const unchunkedBytes = 2000 // net/http measures a shorter reply itself
	x.reply = append(x.reply, '\n')
	if len(x.reply) > unchunkedBytes {
		x.writer.Header().Set("Content-Length", strconv.Itoa(len(x.reply)))
	}
	x.writer.Header().Set("Content-Type", "application/json")
	x.writer.WriteHeader(status)
	_, _ = x.writer.Write(x.reply) // an error means that the client has gone
}

// release puts the exchange back in the pool, with its buffers unless they are large.
func (x *exchange) release() {
	for _, release := range x.releases {
		release()
	}
	if x.body.Cap() > 2*pooledBodyBytes {
		return
	}
	clear(x.releases)
	x.releases, x.reply = x.releases[:0], x.reply[:0]
	x.writer, x.request, x.policy = nil, nil, nil
	exchanges.Put(x)
}
