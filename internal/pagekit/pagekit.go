// Package pagekit has the styles and the chart code that the console and the
// replay report share. They are in the folder web, where chart.js draws with the
// helpers of dom.js, and readout.js lets a reader choose a column.
package pagekit

import (
	"embed"
	"io/fs"
)

//go:embed web
var web embed.FS

// Files returns the style sheets and ES modules. They import each other as
// "./name.js", so a page serves them from the folder of its own.
func Files() fs.FS {
	files, _ := fs.Sub(web, "web") // the name is valid
	return files
}
