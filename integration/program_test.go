package integration_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var (
	programDir string
	// builds has a func() (string, error) for each source, which builds it only once.
	builds sync.Map
)

func TestMain(m *testing.M) {
	var err error
	programDir, err = os.MkdirTemp("", "rollcap-programs-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(programDir)
	// A busy machine can pass the default, which would be an outage that no test expects.
	if err := os.Setenv("ROLLCAP_STORE_TIMEOUT", "1m"); err != nil {
		log.Panic(err)
	}
	m.Run()
}

// buildProgram builds a command of the main module, once for all tests. The test cache does not
// see changes outside this module, so run these tests with -count=1.
func buildProgram(t *testing.T, source string) (program string) {
	t.Helper()
	once, _ := builds.LoadOrStore(source, sync.OnceValues(func() (string, error) {
		program := filepath.Join(programDir, filepath.Base(source)+".exe") // which Windows needs
		build := exec.Command("go", "build", "-o", program)                //nolint:noctx // it serves later tests too
		build.Dir = source
		output, err := build.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%w\n%s", err, output)
		}
		return program, nil
	}))
	program, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return program
}
