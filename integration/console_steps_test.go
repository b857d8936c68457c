//go:build unix

package integration_test

import (
	"fmt"

	"github.com/chromedp/chromedp/kb"
)

// signIn opens the console at an address, and enters a token.
func (b browser) signIn(address, token string) {
	b.t.Helper()
	b.failOnPageErrors()
	b.load(b.visiting("http://" + address + "/console/"))
	b.enterToken(token)
	b.awaitText("#policy-name")
}

func (b browser) enterToken(token string) {
	b.t.Helper()
	b.paste("#token", token)
	b.press(kb.Enter)
}

func (b browser) choosePolicy(name string) {
	b.t.Helper()
	b.click(`#policies [data-key="` + name + `"] a`)
	b.awaitText("#policy-name", name)
}

func (b browser) chooseView(name string) {
	b.t.Helper()
	b.click(`[data-view="` + name + `"]`)
	b.awaitText("#" + name + "-view")
}

// fill empties the boxes of a form's fields, and fills in some.
func (b browser) fill(form string, fields fieldValues) {
	b.t.Helper()
	for _, name := range valueIn[[]string](b, fmt.Sprintf(`[...document.querySelectorAll("%s [data-field]")].map(box => box.dataset.field)`, form)) {
		box := fmt.Sprintf(`%s [data-field=%q]`, form, name)
		if valueIn[string](b, fmt.Sprintf(`document.querySelector(%s).value`, js(box))) == fields[name] {
			continue
		}
		if b.isTrue(countIs(box, 0)) {
			b.click(form + " summary")
		}
		b.paste(box, fields[name])
	}
}

// lookUp expects a verdict that has all of the texts.
func (b browser) lookUp(fields fieldValues, texts ...string) {
	b.t.Helper()
	b.fill("#lookup-form", fields)
	b.focus("#lookup-form button")
	b.press(kb.Enter)
	b.await(focusIsOn("#answer") + ` || document.getElementById("lookup-problem").textContent`)
	if len(texts) > 0 {
		b.awaitText(".verdict", texts...)
	}
}

// confirm gives a reason to the open dialog, which must have all of the texts.
func (b browser) confirm(reason string, texts ...string) {
	b.t.Helper()
	b.awaitText("dialog", texts...)
	b.paste("#change-reason", reason)
	b.press(kb.Enter)
	b.awaitText(".done", "Done.")
	b.await(focusIsOn("#answer, #overrides-done"))
}

// unblock presses the one button, and agrees to a question that has all of the texts.
func (b browser) unblock(texts ...string) {
	b.t.Helper()
	b.click("#unblock.primary")
	b.confirm("ticket 4411", texts...)
}

// showOtherRules opens the rules that a look-up leaves out at first.
func (b browser) showOtherRules() {
	b.t.Helper()
	if !b.isTrue(`document.getElementById("other-findings").open`) {
		b.click("#other-findings-title")
	}
}

// awaitPolls waits until the page has made a call count more times.
func (b browser) awaitPolls(call string, count int) {
	b.t.Helper()
	b.run(`performance.clearResourceTimings()`)
	b.await(fmt.Sprintf(`performance.getEntriesByType("resource").filter(r => r.name.includes(%q)).length >= %d`, call, count))
}

// isOnScreen is an expression for an element that needs no scrolling to be seen whole.
func isOnScreen(selector string) string {
	return fmt.Sprintf(`(box => box.height > 0 && box.top >= 0 && box.bottom <= innerHeight + 1)(document.querySelector(%s).getBoundingClientRect())`, js(selector))
}
