package integration_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var screenshotDir = flag.String("screenshots", "", "save pictures of the password-reset pages in this `directory`")

// A tab is a page in a headless Chromium of its own. Its methods fail the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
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

func openTab(t *testing.T, chromium string) tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium's sandbox refuses root.
	)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(1024, 720))
	return b
}

func runIn[T any](b tab, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func callIn[P, R any](b tab, command cdp.Command[P, R], params P) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, command, params); err != nil {
		b.t.Fatal(err)
	}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	runIn(b, chromedp.Steps(steps...))
}

func (b tab) text(selector chromedp.CSS) string {
	b.t.Helper()
	return runIn(b, chromedp.Text(selector))
}

// load runs a step that leads to a new page, and returns that page's heading.
func (b tab) load(step chromedp.Action[chromedp.Void]) string {
	b.t.Helper()
	if _, err := chromedp.RunResponse(b.ctx, step); err != nil {
		b.t.Fatal(err)
	}
	return runIn(b, chromedp.Evaluate[string](`document.querySelector("h1").textContent`))
}

func (b tab) reach(heading string, step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if got := b.load(step); got != heading {
		b.t.Fatalf("reached %q, want %q", got, heading)
	}
}

// check fails unless a JavaScript expression is true.
func (b tab) check(expression string) {
	b.t.Helper()
	if !runIn(b, chromedp.Evaluate[bool](expression)) {
		b.t.Fatalf("not so: %s\n%s", expression, b.text("main"))
	}
}

// await waits for a JavaScript expression to become true.
func (b tab) await(expression string) {
	b.t.Helper()
	for !runIn(b, chromedp.Evaluate[bool](expression)) {
		time.Sleep(10 * time.Millisecond)
	}
}

// inspect checks that the page is labelled and fits both widths, and saves
// pictures of it if asked to.
func (b tab) inspect(name string) {
	b.t.Helper()
	b.check(`[...document.querySelectorAll("input:not([type=hidden])")].every(input => input.labels.length === 1)`)
	for _, screen := range []struct {
		name  string
		width int64
	}{{"phone", 360}, {"desktop", 1024}} {
		b.do(chromedp.EmulateViewport(screen.width, 720))
		b.check(`document.documentElement.scrollWidth <= innerWidth`)
		if *screenshotDir == "" {
			continue
		}
		for _, scheme := range []string{"dark", "light"} {
			callIn(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			path := filepath.Join(*screenshotDir, strings.Join([]string{name, screen.name, scheme}, "-")+".png")
			if err := os.WriteFile(path, runIn(b, chromedp.CaptureScreenshot()), 0o644); err != nil {
				b.t.Fatal(err)
			}
		}
	}
}
