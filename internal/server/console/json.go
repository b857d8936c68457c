package console

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/server/service"
)

func answer[Reply any](serve func(*http.Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := serve(r)
		if err != nil {
			service.WriteError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(body) // an error means that the client has gone
	}
}

// millis rounds a wait up, and is nil for never. The page gets lengths of time
// rather than instants, as its clock may be wrong.
func millis(wait time.Duration) *int64 {
	if wait == rollcap.Never {
		return nil
	}
	return new(reply.RoundUp(wait, time.Millisecond))
}

// bounded is nil for an unlimited limit.
func bounded(limit int) *int {
	if limit == rollcap.Unlimited {
		return nil
	}
	return &limit
}

// each converts a list. The result is never nil, which JSON would write as null.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
