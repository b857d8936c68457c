package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// An object is the parameters of a command, or a part of them.
type object map[string]any

// A bidiSession sends WebDriver BiDi commands, one at a time.
type bidiSession struct {
	conn   *websocket.Conn
	lastID int
	// exceptions has those that nothing has caught, by their tab.
	exceptions map[string][]string
}

func dialBiDi(t *testing.T, address string) *bidiSession {
	t.Helper()
	conn, _, err := websocket.Dial(t.Context(), address, nil) //nolint:bodyclose // the connection owns the body
	testkit.Must(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(64 << 20)
	s := &bidiSession{conn: conn, exceptions: map[string][]string{}}
	testkit.Must(t, s.call("session.new", object{"capabilities": object{}}, nil))
	testkit.Must(t, s.call("session.subscribe", object{"events": []string{"log.entryAdded"}}, nil))
	return s
}

// call decodes a command's answer into result, unless that is nil.
func (s *bidiSession) call(method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	s.lastID++
	if err := wsjson.Write(ctx, s.conn, object{"id": s.lastID, "method": method, "params": params}); err != nil {
		return err
	}
	for {
		var message struct {
			ID             int
			Error, Message string
			Result         json.RawMessage
			Params         struct {
				Type, Level, Text string
				Source            struct{ Context string }
			}
		}
		if err := wsjson.Read(ctx, s.conn, &message); err != nil {
			return err
		}
		switch event := message.Params; {
		case event.Type == "javascript" && event.Level == "error":
			s.exceptions[event.Source.Context] = append(s.exceptions[event.Source.Context], event.Text)
		case message.ID != s.lastID:
		case message.Error != "":
			return fmt.Errorf("%s: %s: %s", method, message.Error, message.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
}
