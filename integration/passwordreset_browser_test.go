package integration_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

const (
	forgotHeading  = "Forgot your password?"
	sentHeading    = "Check your email"
	blockedHeading = "Too many requests"

	buttonIsHeld = `document.querySelector("button").disabled`
	buttonIsFree = "!" + buttonIsHeld
)

var pressButton = chromedp.Click(chromedp.CSS("button"))

func typeInto(selector chromedp.CSS, text string) chromedp.Action[chromedp.Void] {
	return chromedp.SendKeys(selector, text)
}

// walkToBlocked ends on the blocked page of an example with a short window. The
// window doubles until the machine is fast enough to fill it.
func walkToBlocked(b tab, program string) {
	b.t.Helper()
	for window := 4 * time.Second; ; window *= 2 {
		example := startResetExample(b.t, program, "-window", window.String())
		b.reach(forgotHeading, chromedp.Navigate(example.url))
		b.do(typeInto("#email", resetAccount))
		began := time.Now()
		for range 3 {
			b.reach(sentHeading, pressButton)
		}
		if b.load(pressButton) == blockedHeading {
			return
		}
		if time.Since(began) < window {
			b.t.Fatal("a fourth request in one window was not blocked")
		}
	}
}

func TestPasswordResetInChromium(t *testing.T) {
	chromium := findChromium(t)
	program := buildResetExample(t)

	t.Run("from forgotten to changed", func(t *testing.T) {
		example, b := startResetExample(t, program), openTab(t, chromium)
		b.reach(forgotHeading, chromedp.Navigate(example.url))
		b.await(`document.activeElement.id === "email"`)
		b.inspect("forgot")
		b.do(typeInto("#email", resetAccount))
		for range 3 {
			b.reach(sentHeading, pressButton)
		}
		b.inspect("sent")
		b.reach(blockedHeading, pressButton)
		b.check(buttonIsHeld)
		b.await(`document.activeElement.id === "wait"`)
		b.await(fmt.Sprintf(`document.getElementById("countdown").textContent !== %q`, b.text("#countdown")))
		b.check(`/^Try again in 5\d minutes( \d+ seconds?)?\.$/.test(document.getElementById("countdown").textContent)`)
		b.check(`document.querySelector("[role=status]").textContent === ""`)
		b.inspect("blocked")

		b.reach("Local inbox", chromedp.Click(chromedp.CSS(`a[href="/inbox"]`)))
		b.check(`document.querySelectorAll("article").length === 3`)
		b.inspect("inbox")
		link := b.text("article a")
		b.reach("Choose a new password", chromedp.Navigate(link))
		b.do(typeInto("#password", "four calm blue herons"), typeInto("#confirm", "four calm blue heroes"))
		b.reach("Choose a new password", pressButton)
		b.check(`!document.referrer.includes("token")`)
		b.inspect("mismatch")
		b.do(typeInto("#password", "four calm blue herons"), typeInto("#confirm", "four calm blue herons"))
		b.reach("Password changed", pressButton)
		b.inspect("changed")
		b.reach("This link no longer works", chromedp.Navigate(link))
	})

	t.Run("to blocked and back", func(t *testing.T) {
		b := openTab(t, chromium)
		walkToBlocked(b, program)
		b.await(buttonIsFree)
		b.check(`document.querySelector("[role=status]").textContent === "You can try again now."`)
		b.reach(sentHeading, pressButton) // A button freed early would be refused.
	})

	t.Run("a device that slept through the wait", func(t *testing.T) {
		b := openTab(t, chromium)
		// In sleep the wall clock goes on while the steady one stands still.
		callIn(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
			Source: `performance.now = () => 0`,
		})
		walkToBlocked(b, program)
		b.await(buttonIsFree)
		b.inspect("ready")
		b.reach(sentHeading, pressButton)
	})

	t.Run("setting the device's time frees nothing", func(t *testing.T) {
		example, b := startResetExample(t, program), openTab(t, chromium)
		for range 3 {
			if status := example.forgot(resetAccount); status != http.StatusOK {
				t.Fatalf("status %d", status)
			}
		}
		b.reach(forgotHeading, chromedp.Navigate(example.url))
		b.do(typeInto("#email", resetAccount))
		b.reach(blockedHeading, pressButton)
		b.do(chromedp.Evaluate[chromedp.Void](`{ const real = Date.now; Date.now = () => real() + 86_400_000 }`))
		b.await(buttonIsFree + ` || performance.getEntriesByName(location.origin + "/clock").length > 0`)
		b.await(fmt.Sprintf(`%s || document.getElementById("countdown").textContent !== %q`, buttonIsFree,
			runIn(b, chromedp.TextContent(chromedp.CSS("#countdown")))))
		b.check(buttonIsHeld)
	})

	t.Run("without JavaScript", func(t *testing.T) {
		b := openTab(t, chromium)
		callIn(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
		walkToBlocked(b, program)
		b.check(buttonIsFree)
		var seconds time.Duration
		if _, err := fmt.Sscanf(b.text("#countdown"), "Try again in %d second", &seconds); err != nil {
			t.Fatal(err)
		}
		time.Sleep(seconds * time.Second)
		b.reach(sentHeading, pressButton)
	})
}
