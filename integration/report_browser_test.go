package integration_test

import (
	"encoding/csv"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestReportInChromium(t *testing.T) {
	chromium := findChromium(t)
	program := buildProgram(t, "../cmd/rollcap")
	open := func(t *testing.T, log string, args ...string) browser {
		t.Helper()
		path := filepath.Join(t.TempDir(), "report.html")
		replay := exec.CommandContext(t.Context(), program, append([]string{"replay", "--html", path}, args...)...)
		replay.Stdin = strings.NewReader(log)
		output, err := replay.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		b := openBrowser(t, chromium)
		b.failOnPageErrors()
		address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
		b.do(chromedp.Navigate(address.String()))
		return b
	}

	t.Run("the summary and the comparison", func(t *testing.T) {
		b := open(t, "", "--rule", "email=3/1h", "--compare", "2,5,10/1d", "../examples/logs/resets.csv")
		b.awaitText("h1", "6 of 20 requests refused")
		b.awaitText(".totals", "Allowed14", "Refused6")
		b.awaitText(".keys tr", "mira@mail.test")
		b.awaitText(".comparison tr", "3 per 1h", "current", "30.0%")
		b.awaitText(".comparison thead", "Keys refused")
		b.awaitText(".logs", "../examples/logs/resets.csv")
		b.check(`document.title.includes("resets.csv")`)
		b.check(`[...document.querySelectorAll(".comparison .bar")].map(bar =>
			Math.round(8 * (bar.firstChild?.offsetWidth ?? 0) / bar.offsetWidth)).join() === "8,6,3,0"`)
		b.check(`performance.getEntriesByType("resource").length === 0 && !document.querySelector("[src], [href]")`)
		b.checkAppearance("report")

		callIn(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
		b.do(chromedp.Reload())
		b.awaitText(".comparison tr", "2 per 1h", "40.0%")
		b.awaitText(".peak", "5 of 8 requests", "2026-03-02 10:22:00 to 10:24:00 UTC")
	})

	t.Run("the chart by keyboard, mouse and touch", func(t *testing.T) {
		b := open(t, "", "--rule", "email=3/1h", "../examples/logs/resets.csv")
		const peak = "2026-03-02 10:22:00 to 10:24:00 UTC: 3 allowed, 5 refused"
		reads := func(text string) {
			t.Helper()
			b.awaitText(".readout", text)
			b.check(fmt.Sprintf(`document.querySelector("[role=slider]").ariaValueText.includes(%[1]s) &&
				document.querySelector(".chosen").dataset.reading.includes(%[1]s)`, js(text)))
		}
		b.tabTo(".plot")
		reads(peak)
		b.checkAppearance("report-keyboard")
		for _, step := range []struct{ key, want string }{
			{kb.ArrowRight, "10:34:00 to"}, {kb.ArrowLeft, peak}, {kb.Home, "08:40:00 to"}, {kb.ArrowLeft, "08:40:00 to"}, {kb.End, "11:30:00 to"},
		} {
			b.press(step.key)
			reads(step.want)
		}
		b.do(chromedp.Blur(chromedp.CSS(".plot")))
		b.awaitText(".readout", "to read a column")

		x, y := b.centreOf("[data-first]")
		callIn(b, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: "mouseMoved", X: x, Y: y})
		reads(peak)
		callIn(b, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: "mouseMoved"})
		b.awaitText(".readout", "to read a column")

		// On a phone a column is 3 pixels wide, and a finger misses it.
		b.do(chromedp.EmulateViewport(360, 720, chromedp.EmulateMobile, chromedp.EmulateTouch))
		x, y = b.centreOf("[data-first]")
		b.touch("touchStart", &input.TouchPoint{X: x + 6, Y: y})
		b.touch("touchEnd")
		reads(peak)
		b.saveScreenshot("report-touch")
		b.touch("touchStart", &input.TouchPoint{X: x, Y: y})
		b.touch("touchMove", &input.TouchPoint{X: 10, Y: y})
		b.touch("touchEnd")
		reads("08:40:00 to")
	})

	t.Run("costs and several logs", func(t *testing.T) {
		const log = "time,email,tokens\n1,a@mail.test,900\n2,a@mail.test,1200\n3,b@mail.test,300\n"
		other := filepath.Join(t.TempDir(), "<b>older.csv")
		if err := os.WriteFile(other, []byte("time,email,tokens\n0,b@mail.test,600\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		b := open(t, log, "--rule", "email=2000/1m", "--rule", "9000/1m", "--cost", "tokens", "--compare", "email=500", "-", other)
		b.awaitText(".logs li", "stdin", "3 requests")
		b.awaitText(".logs li", "<b>older.csv", "1 request")
		b.awaitText(".facts", "1,200 of 3,000 tokens (40.0%)", "2,100 tokens from a@mail.test")
		b.awaitText(".comparison", "Refused tokens", "2,700")
		b.checkAppearance("report-costs")
	})

	t.Run("guesses, good logins and bans", func(t *testing.T) {
		b := open(t, "", "--config", "../examples/logs/sshd.yaml", "--count", "result=failed", "--compare", "3,10", "../examples/logs/sshd.log")
		b.awaitText(".counts", "refused 160 of 184 requests (87.0%) with result=failed")
		b.awaitText(".counts", "refused 0 of 11 requests")
		b.awaitText(".facts", "15m, then 1h, then 1d", "2 keys, in 4 bans that refused 156 further requests")
		b.awaitText(".comparison thead", "Counted", "Uncounted", "Bans")
		b.checkAppearance("report-logins")

		b = open(t, "", "--rule", "ip=3/10m", "--count", "result=failed", "../examples/logs/sshd.log")
		b.awaitText(".totals", "Refused131", "Of them uncounted2")
		b.awaitText(".keys", "Keys with uncounted refusals", "192.0.2.10")
		b.check(`document.querySelector(".columns .uncounted").parentElement.dataset.reading.includes("uncounted)")`)
		b.checkAppearance("report-locked-out")
	})

	t.Run("every kind of figure at once", func(t *testing.T) {
		const log = "time,account,plan,prompt_tokens,result\n1,kai,pro,900000,failed\n2,kai,pro,900000,ok\n3,mira,free,7000,failed\n"
		config := filepath.Join(t.TempDir(), "policy.yaml")
		const text = `policies: {api: {rules: [{limit: 9, window: 1m, unless: {team: staff}},
  {key: account, limit: 5000, window: 1m, cost: prompt_tokens, ban: 1h, tiers: [{when: {plan: pro}, limit: 1000000}]}]}}`
		if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		b := open(t, log, "--config", config, "--count", "result=failed", "--compare", "account=10000")
		b.awaitText(".facts", "1,000,000 when plan is pro", "applied to 2 requests, and refused 1")
		b.awaitText(".note", "No request has the field team")
		b.awaitText(".comparison + p", "Other limits stay")
		b.checkAppearance("report-everything")
		b.do(chromedp.EmulateViewport(850, 720)) // about the least width at which it is a table
		b.check(`(table => table.getBoundingClientRect().right < table.parentElement.getBoundingClientRect().right)(document.querySelector(".comparison"))`)
	})

	t.Run("hostile keys and a shadow rule", func(t *testing.T) {
		const markup = `</script><img src=x onerror=alert(1)><!--`
		var log strings.Builder
		rows := [][]string{{"time", "user", "action"}, {markup, "a", "b"}}
		for i, key := range []string{markup, "kai\u202etxt", "caf\xe9", "a\x1b[2J", strings.Repeat("W", 4096)} {
			for range 3 {
				rows = append(rows, []string{strconv.Itoa(1 + i), key, "chat"})
			}
		}
		if err := csv.NewWriter(&log).WriteAll(rows); err != nil {
			t.Fatal(err)
		}
		b := open(t, log.String(), "--config", "testdata/shadow.yaml", "--skip-bad", "--compare", "user=1,3", "--compare", "chat=2")
		b.awaitText(".totals", "Allowed10", "Refused5", "Would be refused5")
		for _, shown := range []string{markup, `kai\u202etxt`, `caf\xe9`, `a\x1b[2J`, "WWW…WWW"} {
			b.awaitText(".keys .key", shown)
		}
		b.awaitText(".skipped", "</script>")
		b.awaitText(".facts", "Would refuse", "action is chat")
		b.check(`document.querySelectorAll(".keys .would-refuse").length === 5 && !document.querySelector("img, .key *")`)
		b.checkAppearance("report-hostile")

		b.tabTo(".keys summary")
		b.press(kb.Enter)
		b.awaitText(".keys .key", strings.Repeat("W", 4096))
		b.check(`[...document.querySelectorAll(".key")].every(key => key.scrollHeight <= key.clientHeight + 1)`)
		b.checkAppearance("report-long-key")
	})
}

// centreOf returns the middle of the first element that matches, in the window's pixels.
func (b browser) centreOf(selector string) (x, y float64) {
	b.t.Helper()
	point := runIn(b, chromedp.Evaluate[[]float64](fmt.Sprintf(
		`(box => [box.x + box.width / 2, box.y + box.height / 2])(document.querySelector(%s).getBoundingClientRect())`, js(selector))))
	return point[0], point[1]
}

func (b browser) touch(kind input.DispatchTouchEventType, points ...*input.TouchPoint) {
	b.t.Helper()
	callIn(b, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: kind, TouchPoints: append([]*input.TouchPoint{}, points...)})
}
