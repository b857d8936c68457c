package integration_test

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

const firefoxEngine = "Firefox"

// firefoxPreferences keep it on loopback: it looks no name up, and whatever its own services
// ask for goes to a proxy that refuses it.
const firefoxPreferences = `
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 1);
user_pref("network.proxy.http", "127.0.0.1");
user_pref("network.proxy.http_port", %[1]d);
user_pref("network.proxy.ssl", "127.0.0.1");
user_pref("network.proxy.ssl_port", %[1]d);
user_pref("network.proxy.allow_bypass", false);
user_pref("network.proxy.failover_direct", false);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("media.peerconnection.enabled", false);
user_pref("dom.push.enabled", false);
// The rest only save time.
user_pref("fission.autostart", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.newtab.preload", false);
user_pref("browser.ml.enable", false);
`

// A firefox is a headless Firefox, driven through WebDriver BiDi.
type firefox struct{ *bidiSession }

func startFirefox(t *testing.T) firefox {
	t.Helper()
	program := testproc.Find(t, "install Firefox (apt-get install firefox-esr), or set FIREFOX to its path",
		cmp.Or(os.Getenv("FIREFOX"), "firefox-esr"), "firefox")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(proxy.Close)
	profile := t.TempDir()
	preferences := fmt.Appendf(nil, firefoxPreferences, proxy.Listener.Addr().(*net.TCPAddr).Port)
	testkit.Must(t, os.WriteFile(filepath.Join(profile, "user.js"), preferences, 0o600))

	command := exec.CommandContext(t.Context(), program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0", "about:blank")
	command.Env = append(os.Environ(), "HOME="+profile, "MOZ_CRASHREPORTER_DISABLE=1", "MOZ_DISABLE_NONLOCAL_CONNECTIONS=1")
	process := testproc.Start(t, command)
	var address string
	testkit.Eventually(t, "Firefox", func() error {
		address = strings.TrimSpace(regexp.MustCompile(`ws://127\.0\.0\.1:\d+\s`).FindString(process.Output()))
		if address == "" {
			return errors.New(process.Output())
		}
		return nil
	})
	return firefox{dialBiDi(t, address+"/session")}
}

func (f firefox) open(t *testing.T) browser {
	t.Helper()
	var created struct{ Context string }
	testkit.Must(t, f.call("browsingContext.create", object{"type": "tab"}, &created))
	t.Cleanup(func() { _ = f.call("browsingContext.close", object{"context": created.Context}, nil) }) // Firefox is about to end anyway.
	b := browser{t, firefoxEngine, firefoxTab{f.bidiSession, created.Context}}
	b.resize(1024, screenHeight)
	return b
}

type firefoxTab struct {
	*bidiSession
	id string
}

func (f firefoxTab) evaluate(expression string) (string, error) {
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	err := f.call("script.evaluate", object{"expression": expression, "target": object{"context": f.id}, "awaitPromise": false}, &reply)
	if reply.ExceptionDetails != nil {
		return "", errors.New(reply.ExceptionDetails.Text)
	}
	return reply.Result.Value, err
}

func (f firefoxTab) navigate(address string) error {
	return f.call("browsingContext.navigate", object{"context": f.id, "url": address, "wait": "complete"}, nil)
}

var webDriverKeys = strings.NewReplacer(kb.Backspace, "\ue003", kb.Tab, "\ue004", kb.Enter, "\ue007", kb.Escape, "\ue00c", kb.End, "\ue010")

func (f firefoxTab) press(keys string) error {
	var actions []object
	for _, key := range webDriverKeys.Replace(keys) {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	return f.perform("key", actions)
}

func (f firefoxTab) click(x, y, times int) error {
	actions := []object{{"type": "pointerMove", "x": x, "y": y}}
	for range times {
		actions = append(actions, object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
	}
	return f.perform("pointer", actions)
}

func (f firefoxTab) perform(device string, actions []object) error {
	return f.call("input.performActions", object{"context": f.id, "actions": []object{{"type": device, "id": device, "actions": actions}}}, nil)
}

func (f firefoxTab) resize(width, height int) error {
	return f.call("browsingContext.setViewport", object{"context": f.id, "viewport": object{"width": width, "height": height}}, nil)
}

// setColorScheme relies on the pages' choosing every colour with light-dark().
func (f firefoxTab) setColorScheme(scheme string) error {
	_, err := f.evaluate(fmt.Sprintf("document.documentElement.style.colorScheme = %q", scheme))
	return err
}

func (f firefoxTab) preload(script string) error {
	return f.call("script.addPreloadScript", object{"functionDeclaration": "() => {" + script + "}", "contexts": []string{f.id}}, nil)
}

func (f firefoxTab) screenshot() ([]byte, error) {
	var picture struct{ Data []byte }
	err := f.call("browsingContext.captureScreenshot", object{"context": f.id, "origin": "document"}, &picture)
	return picture.Data, err
}

func (f firefoxTab) reportErrors(t *testing.T) {
	t.Cleanup(func() {
		for _, text := range f.exceptions[f.id] {
			t.Errorf("in the page: %s", text)
		}
	})
}
