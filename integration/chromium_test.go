package integration_test

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

const chromiumEngine = "Chromium"

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		path, err := exec.LookPath(name)
		if err == nil {
			return path
		}
	}
	const advice = "no browser: install Chromium (apt-get install chromium), or set CHROMIUM to its path"
	if os.Getenv("CI") == "true" {
		t.Fatal(advice)
	}
	t.Skip(advice)
	return ""
}

// openBrowser starts a headless Chromium, which can resolve no name.
func openBrowser(t *testing.T, chromium string) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium's sandbox refuses root.
	)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, chromiumEngine, chromiumTab{ctx}}
	b.resize(1024, screenHeight)
	return b
}

// A chromiumTab is driven through the DevTools protocol.
type chromiumTab struct{ ctx context.Context }

func (c chromiumTab) do(steps ...chromedp.Action[chromedp.Void]) error {
	_, err := chromedp.Run(c.ctx, chromedp.Steps(steps...))
	return err
}

func (c chromiumTab) evaluate(expression string) (string, error) {
	return chromedp.Run(c.ctx, chromedp.Evaluate[string](expression))
}

func (c chromiumTab) navigate(address string) error { return c.do(chromedp.Navigate(address)) }

func (c chromiumTab) press(keys string) error { return c.do(chromedp.KeyEvent(keys)) }

func (c chromiumTab) click(x, y, times int) error {
	events := []input.DispatchMouseEventParams{{Type: "mouseMoved"}}
	for count := range int64(times) {
		events = append(events,
			input.DispatchMouseEventParams{Type: "mousePressed", Button: "left", ClickCount: count + 1},
			input.DispatchMouseEventParams{Type: "mouseReleased", Button: "left", ClickCount: count + 1})
	}
	for _, event := range events {
		event.X, event.Y = float64(x), float64(y)
		if _, err := chromedp.Call(c.ctx, input.DispatchMouseEvent, event); err != nil {
			return err
		}
	}
	return nil
}

func (c chromiumTab) resize(width, height int) error {
	return c.do(chromedp.EmulateViewport(int64(width), int64(height)))
}

func (c chromiumTab) setColorScheme(scheme string) error {
	_, err := chromedp.Call(c.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	return err
}

func (c chromiumTab) preload(script string) error {
	_, err := chromedp.Call(c.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script})
	return err
}

func (c chromiumTab) screenshot() ([]byte, error) {
	return chromedp.Run(c.ctx, chromedp.FullScreenshot(100))
}

func (c chromiumTab) reportErrors(t *testing.T) {
	ctx, stop := context.WithCancel(c.ctx)
	messages := chromedp.Console(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err == nil && (m.IsException() || m.Source == "security") {
				t.Errorf("in the page: %s", m)
			}
		}
	}()
	t.Cleanup(func() {
		stop()
		<-done
	})
}

// runIn, callIn and do are for what only Chromium can be told to do.

func runIn[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := chromedp.Run(b.tab.(chromiumTab).ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func callIn[P, R any](b browser, command cdp.Command[P, R], params P) {
	b.t.Helper()
	if _, err := chromedp.Call(b.tab.(chromiumTab).ctx, command, params); err != nil {
		b.t.Fatal(err)
	}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	runIn(b, chromedp.Steps(steps...))
}
