package integration_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// A tab is one page of a headless browser.
type tab interface {
	// evaluate runs a JavaScript expression whose value is a string.
	evaluate(expression string) (string, error)
	navigate(address string) error
	// press types text, which may have the keys of package kb.
	press(keys string) error
	click(x, y, times int) error
	resize(width, height int) error
	setColorScheme(scheme string) error
	// preload runs a script at the start of every later page.
	preload(script string) error
	screenshot() ([]byte, error)
	reportErrors(t *testing.T)
}

// A browser uses a tab as a person would. Its methods fail the test on any error.
type browser struct {
	t      *testing.T
	engine string
	tab    tab
}

// An opener returns a blank tab that shares no storage with others.
type opener func(*testing.T) browser

// inEachBrowser runs a test in Chromium and in Firefox, side by side.
func inEachBrowser(t *testing.T, test func(*testing.T, opener)) {
	t.Run(chromiumEngine, func(t *testing.T) {
		t.Parallel()
		chromium := findChromium(t)
		test(t, func(t *testing.T) browser { return openBrowser(t, chromium) })
	})
	t.Run(firefoxEngine, func(t *testing.T) {
		t.Parallel()
		test(t, startFirefox(t).open)
	})
}

// failOnPageErrors fails the test for an uncaught exception, and in Chromium for a violation
// of the page's Content-Security-Policy.
func (b browser) failOnPageErrors() { b.tab.reportErrors(b.t) }

func tryValueIn[T any](b browser, expression string) (value T, err error) {
	text, err := b.tab.evaluate(fmt.Sprintf("JSON.stringify((%s) ?? null)", expression))
	if err == nil {
		err = json.Unmarshal([]byte(text), &value)
	}
	return value, err
}

// valueIn evaluates a JavaScript expression in the page.
func valueIn[T any](b browser, expression string) T {
	b.t.Helper()
	value, err := tryValueIn[T](b, expression)
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// run runs JavaScript statements in the page.
func (b browser) run(script string) {
	b.t.Helper()
	valueIn[bool](b, "(() => {"+script+"; return true })()")
}

func (b browser) isTrue(expression string) bool {
	b.t.Helper()
	return valueIn[bool](b, "Boolean("+expression+")")
}

func (b browser) text(selector string) string {
	b.t.Helper()
	return valueIn[string](b, fmt.Sprintf(`document.querySelector(%s).innerText`, js(selector)))
}

// check fails unless a JavaScript expression is true.
func (b browser) check(expression string) {
	b.t.Helper()
	if !b.isTrue(expression) {
		b.t.Fatalf("want this to be true: %s\n%s", expression, b.text("body"))
	}
}

// await waits for a JavaScript expression to become true, even on a page that is still to load.
func (b browser) await(expression string) {
	b.t.Helper()
	testkit.Eventually(b.t, expression, func() error {
		page, err := tryValueIn[*string](b, fmt.Sprintf(`(%s) ? null : "the page says:\n" + document.body.innerText.slice(0, 4000)`, expression))
		if err == nil && page != nil {
			return errors.New(*page)
		}
		return err
	})
}

// awaitText waits until a visible element that matches contains all of the texts.
func (b browser) awaitText(selector string, texts ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%s)].some(e => e.checkVisibility() &&
		%s.every(text => e.textContent.replaceAll("\u00a0", " ").includes(text)))`, js(selector), js(append([]string{}, texts...))))
}

// countIs is an expression for how many visible elements match.
func countIs(selector string, count int) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].filter(e => e.checkVisibility()).length === %d`, js(selector), count)
}

func focusIsOn(selector string) string {
	return fmt.Sprintf(`document.activeElement.matches(%s)`, js(selector))
}

// js writes text, or a list of texts, as JavaScript.
func js[T string | []string](value T) []byte {
	literal, _ := json.Marshal(value) // strings always encode
	return literal
}

// load runs a step that leads to another page, and returns that page's heading.
func (b browser) load(step func()) string {
	b.t.Helper()
	// A page that Back restores sends no load event, so the old page is marked instead.
	mark := rand.Int32()
	b.run(fmt.Sprintf("window.mark = %d", mark))
	step()
	b.await(fmt.Sprintf(`window.mark !== %d && document.readyState === "complete"`, mark))
	return valueIn[string](b, `document.querySelector("h1")?.textContent`)
}

// goTo runs a step that must lead to the page with that heading.
func (b browser) goTo(heading string, step func()) {
	b.t.Helper()
	got := b.load(step)
	if got != heading {
		b.t.Fatalf("reached %q, want %q", got, heading)
	}
}

// visiting returns the step of going to an address.
func (b browser) visiting(address string) func() {
	return func() { testkit.Must(b.t, b.tab.navigate(address)) }
}

func (b browser) reload()  { b.run("setTimeout(() => location.reload())") }
func (b browser) back()    { b.run("history.back()") }
func (b browser) forward() { b.run("history.forward()") }

func (b browser) resize(width, height int) {
	b.t.Helper()
	testkit.Must(b.t, b.tab.resize(width, height))
	b.await(fmt.Sprintf("innerWidth === %d", width))
}

// click waits until the first element that matches is in reach of the mouse, and clicks it.
func (b browser) click(selector string) {
	b.t.Helper()
	b.clickTimes(selector, 1)
}

func (b browser) doubleClick(selector string) {
	b.t.Helper()
	b.clickTimes(selector, 2)
}

func (b browser) clickTimes(selector string, times int) {
	b.t.Helper()
	b.await(fmt.Sprintf(`(e => {
		if (!e?.checkVisibility()) return false;
		e.scrollIntoView({block: "nearest", inline: "nearest"});
		const box = e.getClientRects()[0];
		window.target = [box.x + box.width / 2, box.y + box.height / 2].map(Math.round);
		return e.contains(document.elementFromPoint(...target));
	})(document.querySelector(%s))`, js(selector)))
	point := valueIn[[2]int](b, "target")
	testkit.Must(b.t, b.tab.click(point[0], point[1], times))
}

// press types on the keyboard, wherever the focus is.
func (b browser) press(keys string) {
	b.t.Helper()
	testkit.Must(b.t, b.tab.press(keys))
}

func (b browser) focus(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.querySelector(%s)?.focus(), %s`, js(selector), focusIsOn(selector)))
}

// typeInto adds to what is in a box.
func (b browser) typeInto(selector, keys string) {
	b.t.Helper()
	b.focus(selector)
	b.press(kb.End + keys)
}

// paste replaces what is in a box.
func (b browser) paste(selector, text string) {
	b.t.Helper()
	b.focus(selector)
	b.run(fmt.Sprintf(`document.activeElement.select(); document.execCommand(%[1]s ? "insertText" : "delete", false, %[1]s)`, js(text)))
}

// tabTo presses Tab until the focus is on an element that matches, which must come later in the page.
func (b browser) tabTo(selector string) {
	b.t.Helper()
	for range 100 {
		b.press(kb.Tab)
		if b.isTrue(focusIsOn(selector)) {
			return
		}
	}
	b.t.Fatalf("the keyboard does not reach %s", selector)
}
