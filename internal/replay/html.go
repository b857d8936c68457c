package replay

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"regexp"
	"strings"
	"time"

	"github.com/rollcap/rollcap/internal/pagekit"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/reply/escape"
)

//go:embed web
var web embed.FS

// A reportPage is what web/report.html is filled with.
type reportPage struct {
	*Summary
	ContentPolicy string
	Style         template.CSS
	Script        template.JS
	// Traffic is the JSON of a trafficChart, or empty.
	Traffic string
	Counts  []fact
	// Peak is nil if nothing was refused.
	Peak     *refusalPeak
	Sections []ruleSection
}

// A trafficChart is what web/report.js draws the timeline from.
type trafficChart struct {
	Columns []trafficColumn `json:"columns"`
	Ticks   []string        `json:"ticks"`
	Caption string          `json:"caption"`
	Shadows bool            `json:"shadows"`
}

type trafficColumn struct {
	Name             string `json:"name"`
	Allowed          int64  `json:"allowed"`
	WouldRefuse      int64  `json:"would_refuse"`
	Refused          int64  `json:"refused"`
	RefusedUncounted int64  `json:"refused_uncounted"`
}

// WriteHTML writes the summary as a page that loads nothing else. Its words and
// tables need no script. It charts the traffic if Options.Timeline was set.
func (s *Summary) WriteHTML(w io.Writer) error {
	page, err := template.New("report.html").Funcs(template.FuncMap{
		"grouped": grouped[int], "percent": percent[int], "countOf": countOf, "join": strings.Join,
		"printable": escape.Printable, "abridged": abridged, "capital": capital,
	}).ParseFS(web, "web/report.html")
	if err != nil {
		return err
	}
	style, styleErr := inline("web/report.css", "theme.css", "chart.css")
	script, scriptErr := inline("web/report.js", "dom.js", "readout.js", "chart.js")
	traffic, trafficErr := s.trafficJSON()
	if err := cmp.Or(styleErr, scriptErr, trafficErr); err != nil {
		return err
	}
	return page.Execute(w, reportPage{
		Summary: s, Style: template.CSS(style), Script: template.JS(script), Traffic: traffic,
		Counts: s.countingFacts(), Peak: s.refusalPeak(), Sections: s.sections(),
		ContentPolicy: fmt.Sprintf("default-src 'none'; base-uri 'none'; style-src %s; script-src %s", hashSource(style), hashSource(script)),
	})
}

// inline joins files of package pagekit, and then one of the report's own, into one text.
// Modules become one module, so their top-level names must differ.
func inline(own string, shared ...string) (string, error) {
	var text []byte
	for _, name := range shared {
		content, err := fs.ReadFile(pagekit.Files(), name)
		if err != nil {
			return "", err
		}
		text = append(text, content...)
	}
	content, err := web.ReadFile(own)
	// A browser drops carriage returns before it checks the hash.
	return regexp.MustCompile(`(?m)^import .*$|\r`).ReplaceAllString(string(text)+string(content), ""), err
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (s *Summary) trafficJSON() (string, error) {
	t := s.timeline
	if t == nil {
		return "", nil
	}
	start, end := t.edge(0), t.edge(len(t.columns))
	chart := trafficChart{
		Ticks:   []string{start.Format(time.DateTime), start.Add(end.Sub(start) / 2).Format(time.DateTime), end.Format(time.DateTime)},
		Caption: "In steps of " + policy.FormatWindow(t.edge(1).Sub(start)) + ", UTC",
		Shadows: s.WouldRefuse != nil,
	}
	for i := range t.columns {
		c := &t.columns[i]
		chart.Columns = append(chart.Columns, trafficColumn{t.span(i).String(), c.allowed, c.wouldRefuse, c.refused, c.refusedUncounted})
	}
	text, err := json.Marshal(chart)
	return string(text), err
}
