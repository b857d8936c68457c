//go:build unix

package integration_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A manualPage is the README, CONTRIBUTING.md or a page under docs.
type manualPage struct {
	name   string // its path from the top of the clone
	prose  string // the text outside its code blocks
	blocks []codeBlock
}

// A codeBlock is what lies between two fences.
type codeBlock struct {
	page, language, text string
	line                 int // the line on which the text starts
}

func (b codeBlock) String() string { return fmt.Sprintf("%s:%d", b.page, b.line) }

// blockLanguages are the languages that a block may have. The tests run the first
// five, and the list is closed so that a misspelt one cannot escape them.
var blockLanguages = []string{"go", "sh", "console", "python", "js", "yaml", "json", "sql", "text", ""}

func cloneRoot(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func readManual(t *testing.T) []manualPage {
	t.Helper()
	pages := []manualPage{readManualPage(t, "README.md"), readManualPage(t, "CONTRIBUTING.md")}
	err := fs.WalkDir(os.DirFS(".."), "docs", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".md") {
			pages = append(pages, readManualPage(t, name))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

func readManualPage(t *testing.T, name string) manualPage {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", name))
	if err != nil {
		t.Fatal(err)
	}
	page := manualPage{name: name}
	var open *codeBlock
	for i, line := range strings.Split(string(text), "\n") {
		language, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case fence && open == nil:
			open = &codeBlock{page: name, language: language, line: i + 2}
			if !slices.Contains(blockLanguages, language) {
				t.Errorf("%v: a block in %q, want one of %q", open, language, blockLanguages)
			}
		case fence:
			page.blocks = append(page.blocks, *open)
			open = nil
		case open != nil:
			open.text += line + "\n"
		default:
			page.prose += line + "\n"
		}
	}
	if open != nil {
		t.Fatalf("%v: the block is not closed", open)
	}
	return page
}

func (p manualPage) blocksIn(language string) []codeBlock {
	return slices.DeleteFunc(slices.Clone(p.blocks), func(b codeBlock) bool { return b.language != language })
}

var (
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor     = regexp.MustCompile(`[^\pL\pN _-]`)
	codeSpan        = regexp.MustCompile("`[^`\n]*`")
	markdownLink    = regexp.MustCompile(`(?:\]\(|src="|href=")([^)" ]+)`)
)

// anchors returns the headings' anchors, as GitHub makes them.
func (p manualPage) anchors() (anchors []string) {
	for _, heading := range markdownHeading.FindAllStringSubmatch(p.prose, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

// links returns the targets of the page's links into the clone.
func (p manualPage) links() (links []string) {
	prose := codeSpan.ReplaceAllString(p.prose, "")
	for _, match := range markdownLink.FindAllStringSubmatch(prose, -1) {
		if !strings.Contains(match[1], "://") {
			links = append(links, match[1])
		}
	}
	return links
}

func TestManualLinksResolve(t *testing.T) {
	pages := append(readManual(t), readManualPage(t, "CHANGELOG.md"))
	linked := map[string]bool{"README.md": true}
	for _, page := range pages {
		for _, link := range page.links() {
			path, anchor, _ := strings.Cut(link, "#")
			target := page.name
			if path != "" {
				target = filepath.Join(filepath.Dir(page.name), path)
				linked[target] = true
			}
			if _, err := os.Stat(filepath.Join("..", target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page.name, link)
				continue
			}
			if anchor == "" {
				continue
			}
			anchors := readManualPage(t, target).anchors()
			if !slices.Contains(anchors, anchor) {
				t.Errorf("%s links to %s, which is not a heading", page.name, link)
			}
		}
	}
	for _, page := range pages {
		if !linked[page.name] {
			t.Errorf("no page links to %s", page.name)
		}
	}
}

// sourcePath finds a file or a folder of the clone that is named in a code span.
var sourcePath = regexp.MustCompile("`((?:bench|cmd|deploy|docs|examples|grpclimit|httplimit|integration|internal|keys|policy|store)/[\\w./-]*)`")

func TestManualNamesPathsThatExist(t *testing.T) {
	for _, page := range readManual(t) {
		for _, match := range sourcePath.FindAllStringSubmatch(page.prose, -1) {
			if _, err := os.Stat(filepath.Join("..", match[1])); err != nil {
				t.Errorf("%s names %s, which does not exist", page.name, match[1])
			}
		}
	}
}
