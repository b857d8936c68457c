//go:build unix

package integration_test

import (
	"fmt"

	"github.com/chromedp/chromedp/kb"
)

// holdReplies keeps from the page the replies to a call, until it runs letRepliesThrough().
func (b browser) holdReplies(call string) {
	b.t.Helper()
	b.run(fmt.Sprintf(`const send = fetch, held = new Promise(resolve => { window.letRepliesThrough = resolve });
		window.fetch = async (address, options) => {
			const reply = await send(address, options);
			if (String(address).split("?")[0].endsWith(%q)) await held;
			return reply;
		}`, "/"+call))
}

func consoleLeavesTheFocusInABox(s *consoleServer, b browser) {
	s.expectAllow("password-reset", kaiAtHome, 200, 200, 200, 429)
	b.lookUp(kaiAtHome, "Blocked")

	// Coming back looks the customer up again, while the operator turns to the next.
	const box = `#lookup [data-field="email"]`
	b.chooseView("audit")
	b.holdReplies("lookup")
	b.chooseView("lookup")
	b.focus(box)
	b.run("letRepliesThrough()")
	b.awaitText(".verdict", "Blocked")
	b.check(focusIsOn(box))

	// The operator closes the dialog of a slow change, and starts to search.
	b.chooseView("overrides")
	b.holdReplies("override")
	b.click("#new-override")
	b.fill("#override-fields", fieldValues{"email": "kim@mail.test"})
	b.paste("#change-reason", "scraping")
	b.press(kb.Enter)
	b.click("#change-cancel")
	b.focus("#overrides-search")
	b.run("letRepliesThrough()")
	b.awaitText("#overrides-done", "Done.")
	b.check(focusIsOn("#overrides-search"))
}
