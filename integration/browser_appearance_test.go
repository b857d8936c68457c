package integration_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

var screenshotDir = flag.String("screenshots", "", "save pictures of the pages in this `directory`")

const (
	phoneWidth, desktopWidth = 360, 1280
	screenHeight             = 720
)

// lowContrastText lists the text whose contrast with its background is under 4.5 to 1.
const lowContrastText = `(() => {
	const channels = color => color.match(/[\d.]+/g).map((n, i) => i < 3 && color.startsWith("rgb") ? n / 255 : +n);
	const luminance = color => channels(color).slice(0, 3).reduce((sum, c, i) =>
		sum + [.2126, .7152, .0722][i] * (c <= .04045 ? c / 12.92 : ((c + .055) / 1.055) ** 2.4), .05);
	const background = e => (channels(getComputedStyle(e).backgroundColor)[3] ?? 1) === 1 ? getComputedStyle(e).backgroundColor : background(e.parentElement);
	return [...document.body.querySelectorAll(":not(:disabled)")]
		.filter(e => e.checkVisibility() && [...e.childNodes].some(n => n.nodeType === Node.TEXT_NODE && n.data.trim()))
		.filter(e => Math.abs(Math.log(luminance(getComputedStyle(e).color) / luminance(background(e)))) < Math.log(4.5))
		.map(e => e.textContent);
})()`

// checkAppearance checks that the page's inputs have labels, that it fits each screen,
// and that it is readable in light and dark. With -screenshots it saves pictures.
func (b browser) checkAppearance(name string) {
	b.t.Helper()
	b.check(`[...document.querySelectorAll("input:not([type=hidden])")].every(input => input.labels.length === 1)`)
	for _, screen := range []struct {
		name  string
		width int
	}{{"phone", phoneWidth}, {"tablet", 1024}, {"desktop", desktopWidth}} {
		b.resize(screen.width, screenHeight)
		b.check(`[document.documentElement, ...document.querySelectorAll("dialog[open]")].every(e => e.scrollWidth <= e.clientWidth)`)
		var backgrounds []string
		for _, scheme := range []string{"dark", "light"} {
			testkit.Must(b.t, b.tab.setColorScheme(scheme))
			faint := valueIn[[]string](b, lowContrastText)
			if len(faint) > 0 {
				b.t.Errorf("%s, %s: faint text %q", name, scheme, faint)
			}
			backgrounds = append(backgrounds, valueIn[string](b, `getComputedStyle(document.body).backgroundColor`))
			b.saveScreenshot(name, screen.name, scheme)
		}
		if backgrounds[0] == backgrounds[1] {
			b.t.Errorf("%s is %s in both light and dark", name, backgrounds[0])
		}
	}
}

func (b browser) saveScreenshot(name ...string) {
	b.t.Helper()
	if *screenshotDir == "" {
		return
	}
	picture, err := b.tab.screenshot()
	testkit.Must(b.t, err)
	testkit.Must(b.t, os.WriteFile(filepath.Join(*screenshotDir, strings.Join(append(name, b.engine), "-")+".png"), picture, 0o644))
}
