//go:build linux

package integration_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// timeToLevelOff is the shortest run whose sizes are judged. By a third of it the logs are
// full, and each later third has a compaction, a rewrite and a vacuum.
const timeToLevelOff = 5 * time.Minute

// mostGrowth is how far a peak may pass the one before, besides a size's own noise.
const mostGrowth = 1.15

// A size is one reading of something that must stay flat.
type size struct {
	name         string
	value, noise float64
}

// measure reads the sizes of the first instance and of the store.
func (s *soak) measure() []size {
	instance := s.instances[0]
	_, metrics := instance.send(http.MethodGet, "/metrics", nil, clientHeader)
	metric := func(name string) float64 {
		_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
		value, _, _ := strings.Cut(rest, "\n")
		return parseNumber(s.t, value)
	}
	sizes := []size{
		{"rollcap's private memory, KiB", privateMemory(instance.PID()), 2048},
		{"rollcap's heap goal, KiB", metric("go_memstats_next_gc_bytes") / 1024, 0},
		{"rollcap's goroutines", metric("go_goroutines"), 2 * crowdSize}, // a batch may be under way
		{"rollcap's open files", metric("process_open_fds"), 20},
		{"rollcap's folder, KiB", folderSize(instance.dir), 256},
	}
	if s.store.measure == nil {
		return append(sizes, size{"rollcap's tables, KiB", metric("rollcap_store_memory_bytes") / 1024, 64})
	}
	return append(sizes, s.store.measure()...)
}

// A sizeHistory has readings of the same sizes, in order of time.
type sizeHistory [][]size

func (h *sizeHistory) add(sizes []size) { *h = append(*h, sizes) }

// compare compares the peaks of the two halves, since sizes rise and fall with compaction.
func (h *sizeHistory) compare() (figures, grown []string) {
	readings := *h
	if len(readings) < 2 {
		return nil, nil
	}
	for i, first := range readings[0] {
		var peaks [2]float64
		for at, sizes := range readings {
			half := 2 * at / len(readings)
			peaks[half] = max(peaks[half], sizes[i].value)
		}
		figures = append(figures, fmt.Sprintf("%-32s peaked at %6.0f, and then at %6.0f", first.name, peaks[0], peaks[1]))
		if peaks[1] > mostGrowth*peaks[0]+first.noise {
			grown = append(grown, first.name)
		}
	}
	return figures, grown
}

func TestSoakTellsALeakFromCompaction(t *testing.T) {
	var history sizeHistory
	for i := range 100 {
		history.add([]size{{"compacted", float64(100 + i%30*10), 0}, {"leaking", float64(100 + i), 0}})
	}
	_, grown := history.compare()
	if len(grown) != 1 || grown[0] != "leaking" {
		t.Errorf("%q have grown, want only the one that leaks", grown)
	}
}

// folderSize is in KiB.
func folderSize(dir string) (size float64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Stat(path)
		if err == nil { // a file may have just gone
			size += float64(info.Size()) / 1024
		}
		return nil
	})
	return size
}

// privateMemory is in KiB, and leaves out files and shared memory. It is 0 for a process that has ended.
func privateMemory(pid int) float64 {
	size, _ := strconv.ParseFloat(processStatus(pid, "RssAnon"), 64)
	return size
}

func childrenOf(parent int) (children []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && processStatus(pid, "PPid") == strconv.Itoa(parent) {
			children = append(children, pid)
		}
	}
	return children
}

// processStatus returns the first word of a field of /proc/PID/status, or "" if there is none.
func processStatus(pid int, field string) (word string) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	_, _ = fmt.Sscan(rest, &word)
	return word
}
