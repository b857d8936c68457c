package integration_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

const (
	forgotHeading  = "Forgot your password?"
	sentHeading    = "Check your email"
	blockedHeading = "Too many requests"

	buttonIsDisabled = `document.querySelector("button").disabled`
	buttonIsEnabled  = "!" + buttonIsDisabled
)

var pressButton = chromedp.Click(chromedp.CSS("button"))

// pressTwice is a double click whose first post has reached the server. Chromium would
// otherwise drop one that it has not yet sent.
var pressTwice = chromedp.Evaluate[chromedp.Void](`{
	const form = document.querySelector("form");
	fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)), redirect: "manual" })
		.then(() => form.requestSubmit());
}`)

// step presses Back or Forward, which must lead to the page with that heading. A page that
// the browser has kept sends no load event, so this looks until it is there.
func (b browser) step(by int, heading string) {
	b.t.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("history.go(%d)", by)))
	testkit.Eventually(b.t, "the page is "+heading, func() error {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.readyState + ": " + document.querySelector("h1")?.textContent`))
		if err == nil && got != "complete: "+heading {
			err = errors.New(got)
		}
		return err
	})
}

func typeInto(selector chromedp.CSS, text string) chromedp.Action[chromedp.Void] {
	return chromedp.SendKeys(selector, text)
}

// walkToBlocked starts the example with a short window, and asks for links until the
// blocked page appears. If the machine is too slow for that, it doubles the window.
func walkToBlocked(b browser, program string) {
	b.t.Helper()
	for window := 4 * time.Second; ; window *= 2 {
		example := startResetExample(b.t, program, "-window", window.String())
		b.goTo(forgotHeading, chromedp.Navigate(example.url))
		b.do(typeInto("#email", resetAccount))
		began := time.Now()
		for range 3 {
			b.goTo(sentHeading, pressButton)
		}
		heading := b.load(pressButton)
		if heading == blockedHeading {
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
		example := startResetExample(t, program)
		b := openBrowser(t, chromium)
		b.goTo(forgotHeading, chromedp.Navigate(example.url))
		b.await(`document.activeElement.id === "email"`)
		b.checkAppearance("forgot")
		b.do(typeInto("#email", resetAccount))
		for range 3 {
			b.goTo(sentHeading, pressButton)
		}
		b.checkAppearance("sent")
		b.goTo(blockedHeading, pressButton)
		b.check(buttonIsDisabled)
		b.await(`document.activeElement.id === "wait"`)
		b.await(fmt.Sprintf(`document.getElementById("countdown").textContent !== %q`, b.text("#countdown")))
		b.check(`/^Try again in 5\d minutes( \d+ seconds?)?\.$/.test(document.getElementById("countdown").textContent)`)
		b.check(`document.querySelector("[role=status]").textContent === ""`)
		b.checkAppearance("blocked")

		b.goTo("Local inbox", chromedp.Click(chromedp.CSS(`a[href="/inbox"]`)))
		b.check(`document.querySelectorAll("article").length === 3`)
		b.checkAppearance("inbox")
		link := b.text("article a")
		b.goTo("Choose a new password", chromedp.Navigate(link))
		b.do(typeInto("#password", "four calm blue herons"), typeInto("#confirm", "four calm blue heroes"))
		b.do(pressButton)
		b.check(`document.getElementById("confirm").validationMessage === "The two passwords do not match."`)
		b.do(typeInto("#confirm", kb.End+kb.Backspace+kb.Backspace+"ns"))
		b.goTo("Password changed", pressButton)
		b.check(`!document.referrer.includes("token")`)
		b.checkAppearance("changed")
		b.goTo("This link no longer works", chromedp.Navigate(link))
	})

	t.Run("in a hurry", func(t *testing.T) {
		example := startResetExample(t, program)
		b := openBrowser(t, chromium)
		b.failOnPageErrors()
		b.goTo(forgotHeading, chromedp.Navigate(example.url))
		b.do(typeInto("#email", resetAccount))
		b.goTo(sentHeading, pressTwice)
		b.goTo(sentHeading, chromedp.Reload())
		b.goTo(sentHeading, pressButton)
		b.goTo(sentHeading, pressTwice)
		b.goTo(blockedHeading, pressButton)
		b.goTo(blockedHeading, chromedp.Reload())
		b.step(-1, sentHeading)
		b.step(1, blockedHeading)
		b.goTo(blockedHeading, chromedp.Reload())

		b.await(buttonIsDisabled)
		b.do(typeInto("#email", kb.End+"s"))
		b.goTo(sentHeading, pressButton)

		b.goTo("Local inbox", chromedp.Navigate(example.url+"/inbox"))
		b.check(`document.querySelectorAll("article").length === 3`)
		b.goTo("Choose a new password", chromedp.Navigate(b.text("article a")))
		b.do(typeInto("#password", "four calm blue herons"), typeInto("#confirm", "four calm blue herons"))
		b.goTo("Password changed", pressTwice)
		b.goTo("Password changed", chromedp.Reload())
		b.goTo("Local inbox", chromedp.Navigate(example.url+"/inbox"))
		b.check(`document.querySelectorAll("article").length === 4`)
	})

	t.Run("to blocked and back", func(t *testing.T) {
		b := openBrowser(t, chromium)
		walkToBlocked(b, program)
		b.await(buttonIsEnabled)
		b.check(`document.querySelector("[role=status]").textContent === "You can try again now."`)
		b.goTo(sentHeading, pressButton) // A button freed early would be refused.
	})

	t.Run("a device that slept through the wait", func(t *testing.T) {
		b := openBrowser(t, chromium)
		// While a device sleeps, its wall clock runs and its monotonic clock stops.
		callIn(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
			Source: `performance.now = () => 0`,
		})
		walkToBlocked(b, program)
		b.await(buttonIsEnabled)
		b.checkAppearance("ready")
		b.goTo(sentHeading, pressButton)
	})

	t.Run("setting the device's time frees nothing", func(t *testing.T) {
		example := startResetExample(t, program)
		b := openBrowser(t, chromium)
		for range 3 {
			status := example.forgot(resetAccount)
			if status != http.StatusOK {
				t.Fatalf("status %d", status)
			}
		}
		b.goTo(forgotHeading, chromedp.Navigate(example.url))
		b.do(typeInto("#email", resetAccount))
		b.goTo(blockedHeading, pressButton)
		b.do(chromedp.Evaluate[chromedp.Void](`{ const real = Date.now; Date.now = () => real() + 86_400_000 }`))
		b.await(buttonIsEnabled + ` || performance.getEntriesByName(location.origin + "/clock").length > 0`)
		b.await(fmt.Sprintf(`%s || document.getElementById("countdown").textContent !== %q`, buttonIsEnabled,
			runIn(b, chromedp.TextContent(chromedp.CSS("#countdown")))))
		b.check(buttonIsDisabled)
	})

	t.Run("without JavaScript", func(t *testing.T) {
		b := openBrowser(t, chromium)
		callIn(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
		walkToBlocked(b, program)
		b.check(buttonIsEnabled)
		var seconds time.Duration
		if _, err := fmt.Sscanf(b.text("#countdown"), "Try again in %d second", &seconds); err != nil {
			t.Fatal(err)
		}
		time.Sleep(seconds * time.Second)
		b.goTo(sentHeading, pressButton)

		b.goTo("Local inbox", chromedp.Click(chromedp.CSS(`a[href="/inbox"]`)))
		b.goTo("Choose a new password", chromedp.Navigate(b.text("article a")))
		b.do(typeInto("#password", "four calm blue herons"), typeInto("#confirm", "four calm blue heroes"))
		b.goTo("Choose a new password", pressButton)
		b.check(`[...document.querySelectorAll("[type=password]")].every(input => input.value.startsWith("four calm"))`)
		b.checkAppearance("mismatch")
	})
}
