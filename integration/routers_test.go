package integration

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/labstack/echo/v5"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/httplimit"
)

// Each router serves POST /games/{game} behind a guard, with a handler in the router's
// own style. The handler fails for a game in failures, and otherwise replies with the
// game and the body.
var routers = map[string]func(*httplimit.Guard) http.Handler{"chi": chiRouter, "gin": ginRouter, "echo": echoRouter}

var failures = map[string]int{"locked": http.StatusUnauthorized, "lost": http.StatusNotFound}

func chiRouter(guard *httplimit.Guard) http.Handler {
	router := chi.NewRouter()
	router.With(guard.Handler).Post("/games/{game}", func(w http.ResponseWriter, r *http.Request) {
		if status, fails := failures[chi.URLParam(r, "game")]; fails {
			w.WriteHeader(status)
			return
		}
		_, _ = io.WriteString(w, gameAndBody(chi.URLParam(r, "game"), r))
	})
	return router
}

func ginMiddleware(guard *httplimit.Guard) gin.HandlerFunc {
	return func(c *gin.Context) {
		for _, p := range c.Params {
			c.Request.SetPathValue(p.Key, p.Value)
		}
		guard.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c.Request = r // for ReportCost
			c.Next()
			// After an error, or with nothing written, an outer layer may still set the status.
			if len(c.Errors) == 0 && (c.Writer.Written() || c.Writer.Status() != http.StatusOK) {
				w.WriteHeader(c.Writer.Status()) // the Count option cannot see gin's own writes
			}
		})).ServeHTTP(c.Writer, c.Request)
		c.Abort() // or gin would go on to the handler after a refusal
	}
}

func newGin() *gin.Engine {
	gin.SetMode(gin.ReleaseMode)
	return gin.New()
}

func ginRouter(guard *httplimit.Guard) http.Handler {
	router := newGin()
	router.POST("/games/:game", ginMiddleware(guard), func(c *gin.Context) {
		if status, fails := failures[c.Param("game")]; fails {
			c.Status(status)
			return
		}
		c.String(http.StatusOK, "%s", gameAndBody(c.Param("game"), c.Request))
	})
	return router
}

// echoWriteErrors lets Count see the status of a returned error, which echo would
// otherwise write only after the guard is done.
func echoWriteErrors(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c *echo.Context) error {
		err := next(c)
		if err != nil {
			c.Echo().HTTPErrorHandler(c, err)
		}
		return err
	}
}

func echoRouter(guard *httplimit.Guard) http.Handler {
	router := echo.New()
	router.POST("/games/:game", func(c *echo.Context) error {
		if status, fails := failures[c.Param("game")]; fails {
			return echo.NewHTTPError(status, "failed")
		}
		return c.String(http.StatusOK, gameAndBody(c.Param("game"), c.Request()))
	}, echo.WrapMiddleware(guard.Handler), echoWriteErrors)
	return router
}

func gameAndBody(game string, r *http.Request) string {
	body, _ := io.ReadAll(r.Body) // a failure shows as a wrong reply
	return game + " " + string(body)
}

func guardOf(t *testing.T, rules []rollcap.Rule, options *httplimit.Options, keys ...httplimit.Key) *httplimit.Guard {
	t.Helper()
	limiter, err := rollcap.New(rules...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { limiter.Close() })
	guard, err := httplimit.New(limiter, options, keys...)
	if err != nil {
		t.Fatal(err)
	}
	return guard
}

type routedReply struct {
	http.Header
	body string
}

// A poster posts a body to a path, and fails the test unless the reply has the status.
type poster func(path, body string, status int) routedReply

func posterTo(t *testing.T, handler http.Handler, contentType string) poster {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return func(path, body string, status int) routedReply {
		t.Helper()
		response, err := server.Client().Post(server.URL+path, contentType, strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != status {
			t.Fatalf("POST %s %s: status %d, %q, %v; want %d", path, body, response.StatusCode, reply, err, status)
		}
		return routedReply{response.Header, string(reply)}
	}
}

var oneAnHour = []rollcap.Rule{{Name: "moves", Limit: 1, Window: time.Hour}}

func underEachRouter(t *testing.T, options *httplimit.Options, key httplimit.Key, contentType string, scenario func(*testing.T, poster)) {
	for name, route := range routers {
		t.Run(name, func(t *testing.T) {
			guard := guardOf(t, oneAnHour, options, key)
			scenario(t, posterTo(t, route(guard), contentType))
		})
	}
}

func TestRoutersRefuseOverTheLimit(t *testing.T) {
	underEachRouter(t, nil, httplimit.ClientAddr(), "text/plain", func(t *testing.T, post poster) {
		allowed := post("/games/chess", "e4", 200)
		refused := post("/games/chess", "e5", 429)
		for _, reply := range []routedReply{allowed, refused} {
			if !strings.HasPrefix(reply.Get("RateLimit"), `"moves";a=0;`) || reply.Get("RateLimit-Policy") != `"moves";q=1;w=3600` {
				t.Errorf("headers %v, want the rule's", reply.Header)
			}
		}
		if refused.Get("Retry-After") == "" || refused.Get("Cache-Control") != "no-store" || refused.Get("Content-Type") != "application/problem+json" {
			t.Errorf("headers %v, want a refusal's", refused.Header)
		}
		if strings.Contains(refused.body, "chess") {
			t.Errorf("the handler ran after a refusal: %s", refused.body)
		}
	})
}

func TestRoutersGivePathValues(t *testing.T) {
	// chi and echo leave a needless escape in the value.
	underEachRouter(t, nil, httplimit.PathValue("game"), "text/plain", func(_ *testing.T, post poster) {
		post("/games/chess", "", 200)
		post("/games/go", "", 200)
		post("/games/chess", "", 429)
		post("/games/%63hess", "", 429)
	})
}

func TestRoutersLeaveTheBodyToTheHandler(t *testing.T) {
	for _, c := range []struct {
		name, contentType, body, respelled, keyless string
		key                                         httplimit.Key
	}{
		{"form", "application/x-www-form-urlencoded", "email=kai@mail.test", "email=KAI@mail.test", "a=b", httplimit.Form("email")},
		{"JSON", "application/json", `{"email": "kai@mail.test"}`, `{"email": "KAI@mail.test"}`, "{}", httplimit.JSON("email")},
	} {
		t.Run(c.name, func(t *testing.T) {
			underEachRouter(t, nil, c.key.Email(), c.contentType, func(t *testing.T, post poster) {
				got := post("/games/chess", c.body, 200).body
				if got != "chess "+c.body {
					t.Errorf("the handler saw %q, want the game and %q", got, c.body)
				}
				post("/games/chess", c.respelled, 429)
				post("/games/chess", c.keyless, 400)
			})
		})
	}
}

var countUnauthorized = &httplimit.Options{Count: func(status int) bool { return status == http.StatusUnauthorized }}

func TestRoutersCountByStatus(t *testing.T) {
	underEachRouter(t, countUnauthorized, httplimit.ClientAddr(), "text/plain", func(t *testing.T, post poster) {
		post("/games/chess", "", 200)
		post("/games/lost", "", 404)
		body := post("/games/locked", "", 401).body
		if strings.Count(body, "failed") > 1 {
			t.Errorf("the error was written twice: %s", body)
		}
		post("/games/chess", "", 429)
	})
}

func TestRoutersKeepTheChargeForAnErrorWrittenLater(t *testing.T) {
	for name, route := range map[string]func(*httplimit.Guard) http.Handler{
		"gin": func(guard *httplimit.Guard) http.Handler {
			router := newGin()
			writeErrors := func(c *gin.Context) {
				c.Next()
				if len(c.Errors) > 0 {
					c.Status(http.StatusUnauthorized)
				}
			}
			router.POST("/", writeErrors, ginMiddleware(guard), func(c *gin.Context) { _ = c.Error(io.EOF) })
			return router
		},
		"echo": func(guard *httplimit.Guard) http.Handler {
			router := echo.New()
			router.POST("/", func(*echo.Context) error { return echo.ErrUnauthorized }, echo.WrapMiddleware(guard.Handler))
			return router
		},
	} {
		t.Run(name, func(t *testing.T) {
			post := posterTo(t, route(guardOf(t, oneAnHour, countUnauthorized, httplimit.ClientAddr())), "text/plain")
			post("/", "", 401)
			post("/", "", 429)
		})
	}
}
