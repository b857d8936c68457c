package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"

	"github.com/go-chi/httprate"
	sethvargo "github.com/sethvargo/go-limiter/httplimit"
	"github.com/sethvargo/go-limiter/memorystore"
	ulule "github.com/ulule/limiter/v3"
	ululehttp "github.com/ulule/limiter/v3/drivers/middleware/stdlib"
	ululememory "github.com/ulule/limiter/v3/drivers/store/memory"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/httplimit"
)

// A middleware limits by client address, with its default headers and refusal.
type middleware struct {
	name string
	wrap func(p path, next http.Handler) (handler http.Handler, stop func())
}

func rollcapMiddleware(name string, options *httplimit.Options) middleware {
	return middleware{name, func(p path, next http.Handler) (http.Handler, func()) {
		l := must(rollcap.New(rollcap.Rule{Limit: p.limit, Window: p.window}))
		return must(httplimit.New(l, options, httplimit.ClientAddr())).Handler(next), func() { exitOn(l.Close()) }
	}}
}

// middlewares starts with rollcap's two.
var middlewares = []middleware{
	rollcapMiddleware("rollcap", nil),
	rollcapMiddleware("with X-RateLimit", &httplimit.Options{XRateLimit: true}),
	{"httprate", func(p path, next http.Handler) (http.Handler, func()) {
		return httprate.LimitBy(p.limit, p.window, func(r *http.Request) (string, error) {
			return r.RemoteAddr[:strings.LastIndexByte(r.RemoteAddr, ':')], nil
		})(next), func() {}
	}},
	{"sethvargo", func(p path, next http.Handler) (http.Handler, func()) {
		store := must(memorystore.New(&memorystore.Config{Tokens: uint64(p.limit), Interval: p.window}))
		return must(sethvargo.NewMiddleware(store, sethvargo.IPKeyFunc())).Handle(next), func() { exitOn(store.Close(ctx)) }
	}},
	{"ulule", func(p path, next http.Handler) (http.Handler, func()) {
		l := ulule.New(ululememory.NewStore(), ulule.Rate{Period: p.window, Limit: int64(p.limit)})
		return ululehttp.NewMiddleware(l).Handler(next), func() {}
	}},
}

// A nullWriter costs every contender as little as a writer can.
type nullWriter struct{ header http.Header }

func (w nullWriter) Header() http.Header            { return w.header }
func (w nullWriter) WriteHeader(int)                {}
func (w nullWriter) Write(body []byte) (int, error) { return len(body), nil }

// remoteAddrs is a stream of client addresses.
func (s spread) remoteAddrs() stream {
	var addrs strings.Builder
	pick := s.picker()
	for i := range 16*s.keys + batchCalls {
		id := pick(i)
		fmt.Fprintf(&addrs, "198.%d.%d.%d:54321", 100+id/10_000, 100+id/100%100, 100+id%100)
	}
	return stream{addrs.String(), len("198.100.100.100:54321")}
}

func compareMiddleware() {
	titles := []string{"Clients, path"}
	for _, m := range middlewares {
		titles = append(titles, m.name+" ns (allocations)")
	}
	printHeader(append(titles, "Fastest peer ÷ rollcap")...)
	for _, p := range []path{allowedShort, allowedLong, refused} {
		for _, s := range spreads[:2] {
			name := s.name + ", " + p.name
			if selected(name) {
				compareMiddlewareOn(name, s, p)
			}
		}
	}
	fmt.Println()
	compareMiddlewareFromFile()
}

func compareMiddlewareOn(name string, clients spread, p path) {
	addrs := clients.remoteAddrs()
	samples := make([][]sample, len(middlewares))
	for range *rounds {
		for i, m := range middlewares {
			runtime.GC()
			samples[i] = append(samples[i], m.measure(addrs, p))
		}
	}
	cells, rates := []string{name}, []throughput{}
	for _, s := range samples {
		cells = append(cells, fmt.Sprintf("%.0f (%.0f)", median(s, nanos), median(s, allocs)))
		rates = append(rates, throughput{perSecond: 1e9 / median(s, nanos)})
	}
	best := 1 + fastestPeer(rates[1:])
	b := bar{"HTTP middleware, memory", p.name, middlewares[best].name, rates[0].perSecond, rates[best].perSecond}
	printRow(append(cells, b.ratio())...)
	if clients.keys > 1 && p != allowedShort {
		printBar(b)
	}
}

func (m middleware) measure(addrs stream, p path) sample {
	var reached bool
	handler, stop := m.wrap(p, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached = true }))
	defer stop()
	w, r := nullWriter{http.Header{}}, httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("Accept", "*/*")
	d := &driver{keys: addrs, allow: func(addr string) bool {
		clear(w.header)
		reached, r.RemoteAddr = false, addr
		handler.ServeHTTP(w, r)
		return reached
	}}
	d.runOnce(1)
	p.reachSteadyState(d, 1)
	return p.verify(m.name, d.runFor(sampleTime, 1))
}
