//go:build unix

package integration_test

import (
	"debug/buildinfo"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/redistest"

	// The snippets need these in go.mod, and go mod tidy does not read testdata.
	_ "github.com/rollcap/rollcap/grpclimit"
	_ "github.com/rollcap/rollcap/policy"
	_ "github.com/rollcap/rollcap/store/diskstore"
	_ "github.com/rollcap/rollcap/store/pgstore"
	_ "github.com/rollcap/rollcap/store/redisstore"
)

// snippetPlaces match the URLs and folders in a snippet. Each match is replaced by
// the variable of that name in testdata/manual/prelude.go, so that a snippet reaches
// only the test's own servers and files.
var snippetPlaces = map[string]*regexp.Regexp{
	"redisURL":    regexp.MustCompile(`"rediss?://[^"]*"`),
	"postgresURL": regexp.MustCompile(`"postgres(ql)?://[^"]*"`),
	"folder":      regexp.MustCompile(`"/var/[^"]*"`),
}

// foreignPlace finds an address or a store's location that has not been replaced.
var foreignPlace = regexp.MustCompile(`"[^"\n]*(://|:\d+")|store\.Open\((ctx, )?"`)

// snippetChecks test what a snippet does. If a snippet contains text, it runs
// between the statements before and after.
var snippetChecks = []struct{ text, before, after string }{
	{text: "resets, err := rollcap.", after: "wantExact(resets)"},
	{text: "limiter, err := rollcap.", after: "wantExact(limiter)"},
	{text: ".Allow(ctx, ", after: `want(d.Allowed, "an admission")`},
	{text: "mux.Handle(", after: "wantLimited(mux)"},
	{text: "router.Use(", after: "wantLimited(withGinRoute(router))"},
	{text: "(guard.Unary)", after: "wantLimitedCalls(server)"},
	{text: "guard.Reserve(", before: "guard = must(httplimit.New(logins, nil, httplimit.Given()))"},
	{text: ".Refund(", before: "defer wantRefunded()"},
}

// goFunction returns a snippet as a function that fails at its first error.
func goFunction(t *testing.T, block codeBlock) string {
	t.Helper()
	text := block.text
	for variable, literal := range snippetPlaces {
		text = literal.ReplaceAllLiteralString(text, variable)
	}
	// A busy machine can pass a store's default timeout. Nothing else in a snippet is changed.
	text = strings.ReplaceAll(text, "store.Options{", "store.Options{Timeout: time.Minute, ")
	place := foreignPlace.FindString(text)
	if place != "" {
		t.Fatalf("%v: %s is not a place of the test's own: see snippetPlaces", block, place)
	}
	source := fmt.Sprintf("package p; func _() {\n//line %v\n%s}", block, text)
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", source, 0)
	if err != nil {
		t.Fatal(err)
	}
	var before, body, after strings.Builder
	for _, statement := range file.Decls[0].(*ast.FuncDecl).Body.List {
		start, end := files.Position(statement.Pos()), files.Position(statement.End())
		fmt.Fprintf(&body, "//line %s:%d\n%s\nif err != nil { return err }\n", block.page, start.Line, source[start.Offset:end.Offset])
		for _, name := range declaredNames(statement) {
			fmt.Fprintln(&body, "_ =", name) // a snippet need not use what it declares
		}
	}
	for _, check := range snippetChecks {
		if strings.Contains(text, check.text) {
			fmt.Fprintln(&before, check.before)
			fmt.Fprintln(&after, check.after)
		}
	}
	return fmt.Sprintf("func() (err error) {\n%s%s%sreturn nil\n}", &before, &body, &after)
}

// declaredNames returns the variables on the left of a := statement.
func declaredNames(statement ast.Stmt) (names []string) {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok || assignment.Tok != token.DEFINE {
		return nil
	}
	for _, left := range assignment.Lhs {
		name := left.(*ast.Ident).Name
		if name != "_" {
			names = append(names, name)
		}
	}
	return names
}

func TestManualSnippets(t *testing.T) {
	prelude, err := os.ReadFile("testdata/manual/prelude.go")
	if err != nil {
		t.Fatal(err)
	}
	var blocks []codeBlock
	for _, page := range readManual(t) {
		blocks = append(blocks, page.blocksIn("go")...)
	}
	source := string(prelude) + "\nvar snippets = map[string]func() error{\n"
	for _, block := range blocks {
		source += strconv.Quote(block.String()) + ": " + goFunction(t, block) + ",\n"
	}
	dir := t.TempDir()
	program := filepath.Join(dir, "snippets")
	mainFile := writeMain(t, dir, source+"}\n")
	runFrom(t, ".", "go", "build", "-o", program, mainFile)
	if err := os.Symlink(filepath.Join(cloneRoot(t), "examples"), filepath.Join(dir, "examples")); err != nil {
		t.Fatal(err)
	}

	for _, block := range blocks {
		t.Run(block.String(), func(t *testing.T) {
			t.Setenv("SNIPPET_FOLDER", filepath.Join(t.TempDir(), "limits"))
			if snippetPlaces["redisURL"].MatchString(block.text) {
				t.Setenv("SNIPPET_REDIS", redistest.Start(t).URL)
			}
			if snippetPlaces["postgresURL"].MatchString(block.text) {
				t.Setenv("SNIPPET_POSTGRES", pgtest.Start(t, "fsync=off").URL)
			}
			runFrom(t, dir, program, block.String())
		})
	}
}

// TestManualFromAnotherModule follows the README in a new module outside the clone.
func TestManualFromAnotherModule(t *testing.T) {
	const module = "github.com/rollcap/rollcap"
	readme := readManualPage(t, "README.md")
	dir := t.TempDir()
	runFrom(t, dir, "go", "mod", "init", "app.test/app")
	writeMain(t, dir, `package main

import ("context"; "fmt"; "time"; "`+module+`")

func main() { fmt.Print(run(context.Background())) }

func run(ctx context.Context) error {
`+readme.blocksIn("go")[0].text+`
	return fmt.Errorf("%d remaining", d.Remaining)
}
`)
	t.Setenv("CLONE", cloneRoot(t))
	for _, command := range readme.commands() {
		if strings.HasPrefix(command.text, "go mod ") {
			runFrom(t, dir, "sh", "-ec", strings.ReplaceAll(command.text, "/path/to/clone", `"$CLONE"`))
		}
	}
	runFrom(t, dir, "go", "build")
	program := filepath.Join(dir, "app")
	got := runFrom(t, dir, program)
	if got != "2 remaining" {
		t.Errorf("the program printed %q, want 2 remaining", got)
	}
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		t.Fatal(err)
	}
	if len(info.Deps) != 1 || info.Deps[0].Path != module {
		t.Errorf("the program should link only %s:\n%v", module, info)
	}
}

func writeMain(t *testing.T, dir, source string) (path string) {
	t.Helper()
	path = filepath.Join(dir, "main.go")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// runFrom runs a command that must succeed, and returns what it printed.
func runFrom(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}
