package integration_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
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

func (b browser) pressButton() { b.click("button") }

// pressTwice is a double click whose first post has reached the server. A browser may
// otherwise drop one that it has not yet sent.
func (b browser) pressTwice() {
	b.run(`const form = document.querySelector("form");
		fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)), redirect: "manual" })
			.then(() => form.requestSubmit())`)
}

func (b browser) openInbox() { b.click(`a[href="/inbox"]`) }

// walkToBlocked starts the example with a short window, and asks for links until the
// blocked page appears. If the machine is too slow for that, it doubles the window.
func walkToBlocked(b browser, program string) {
	b.t.Helper()
	for window := 4 * time.Second; ; window *= 2 {
		example := startResetExample(b.t, program, "-window", window.String())
		b.goTo(forgotHeading, b.visiting(example.url))
		b.typeInto("#email", resetAccount)
		began := time.Now()
		for range 3 {
			b.goTo(sentHeading, b.pressButton)
		}
		heading := b.load(b.pressButton)
		if heading == blockedHeading {
			return
		}
		if time.Since(began) < window {
			b.t.Fatal("a fourth request in one window was not blocked")
		}
	}
}

func TestPasswordResetInBrowsers(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, usePasswordReset)
}

func usePasswordReset(t *testing.T, open opener) {
	program := buildResetExample(t)

	t.Run("from forgotten to changed", func(t *testing.T) {
		example := startResetExample(t, program)
		b := open(t)
		b.goTo(forgotHeading, b.visiting(example.url))
		b.await(`document.activeElement.id === "email"`)
		b.checkAppearance("forgot")
		b.typeInto("#email", resetAccount)
		for range 3 {
			b.goTo(sentHeading, b.pressButton)
		}
		b.checkAppearance("sent")
		b.goTo(blockedHeading, b.pressButton)
		b.check(buttonIsDisabled)
		b.await(`document.activeElement.id === "wait"`)
		b.await(fmt.Sprintf(`document.getElementById("countdown").textContent !== %q`, b.text("#countdown")))
		b.check(`/^Try again in 5\d minutes( \d+ seconds?)?\.$/.test(document.getElementById("countdown").textContent)`)
		b.check(`document.querySelector("[role=status]").textContent === ""`)
		b.checkAppearance("blocked")

		b.goTo("Local inbox", b.openInbox)
		b.check(`document.querySelectorAll("article").length === 3`)
		b.checkAppearance("inbox")
		link := b.text("article a")
		b.goTo("Choose a new password", b.visiting(link))
		b.typeInto("#password", "four calm blue herons")
		b.typeInto("#confirm", "four calm blue heroes")
		b.pressButton()
		b.check(`document.getElementById("confirm").validationMessage === "The two passwords do not match."`)
		b.typeInto("#confirm", kb.Backspace+kb.Backspace+"ns")
		b.goTo("Password changed", b.pressButton)
		b.check(`!document.referrer.includes("token")`)
		b.checkAppearance("changed")
		b.goTo("This link no longer works", b.visiting(link))
	})

	t.Run("in a hurry", func(t *testing.T) {
		example := startResetExample(t, program)
		b := open(t)
		b.failOnPageErrors()
		b.goTo(forgotHeading, b.visiting(example.url))
		b.typeInto("#email", resetAccount)
		b.goTo(sentHeading, b.pressTwice)
		b.goTo(sentHeading, b.reload)
		b.goTo(sentHeading, b.pressButton)
		b.goTo(sentHeading, b.pressTwice)
		b.goTo(blockedHeading, b.pressButton)
		b.goTo(blockedHeading, b.reload)
		b.goTo(sentHeading, b.back)
		b.goTo(blockedHeading, b.forward)
		b.goTo(blockedHeading, b.reload)

		b.await(buttonIsDisabled)
		b.typeInto("#email", "s")
		b.goTo(sentHeading, b.pressButton)

		b.goTo("Local inbox", b.visiting(example.url+"/inbox"))
		b.check(`document.querySelectorAll("article").length === 3`)
		b.goTo("Choose a new password", b.visiting(b.text("article a")))
		b.typeInto("#password", "four calm blue herons")
		b.typeInto("#confirm", "four calm blue herons")
		b.goTo("Password changed", b.pressTwice)
		b.goTo("Password changed", b.reload)
		b.goTo("Local inbox", b.visiting(example.url+"/inbox"))
		b.check(`document.querySelectorAll("article").length === 4`)
	})

	t.Run("to blocked and back", func(t *testing.T) {
		b := open(t)
		walkToBlocked(b, program)
		b.await(buttonIsEnabled)
		b.check(`document.querySelector("[role=status]").textContent === "You can try again now."`)
		b.goTo(sentHeading, b.pressButton) // A button freed early would be refused.
	})

	t.Run("a device that slept through the wait", func(t *testing.T) {
		b := open(t)
		// While a device sleeps, its wall clock runs and its monotonic clock stops.
		testkit.Must(t, b.tab.preload(`performance.now = () => 0`))
		walkToBlocked(b, program)
		b.await(buttonIsEnabled)
		b.checkAppearance("ready")
		b.goTo(sentHeading, b.pressButton)
	})

	t.Run("setting the device's time frees nothing", func(t *testing.T) {
		example := startResetExample(t, program)
		b := open(t)
		for range 3 {
			status := example.forgot(resetAccount)
			if status != http.StatusOK {
				t.Fatalf("status %d", status)
			}
		}
		b.goTo(forgotHeading, b.visiting(example.url))
		b.typeInto("#email", resetAccount)
		b.goTo(blockedHeading, b.pressButton)
		b.run(`const real = Date.now; Date.now = () => real() + 86_400_000`)
		b.await(buttonIsEnabled + ` || performance.getEntriesByName(location.origin + "/clock").length > 0`)
		b.await(fmt.Sprintf(`%s || document.getElementById("countdown").textContent !== %q`, buttonIsEnabled,
			valueIn[string](b, `document.getElementById("countdown").textContent`)))
		b.check(buttonIsDisabled)
	})
}

// Firefox cannot be driven without scripts.
func TestPasswordResetWithoutJavaScript(t *testing.T) {
	t.Parallel() // It mostly waits.
	b, program := openBrowser(t, findChromium(t)), buildResetExample(t)
	callIn(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	walkToBlocked(b, program)
	b.check(buttonIsEnabled)
	var seconds time.Duration
	if _, err := fmt.Sscanf(b.text("#countdown"), "Try again in %d second", &seconds); err != nil {
		t.Fatal(err)
	}
	time.Sleep(seconds * time.Second)
	b.goTo(sentHeading, b.pressButton)

	b.goTo("Local inbox", b.openInbox)
	b.goTo("Choose a new password", b.visiting(b.text("article a")))
	b.typeInto("#password", "four calm blue herons")
	b.typeInto("#confirm", "four calm blue heroes")
	b.goTo("Choose a new password", b.pressButton)
	b.check(`[...document.querySelectorAll("[type=password]")].every(input => input.value.startsWith("four calm"))`)
	b.checkAppearance("mismatch")
}
