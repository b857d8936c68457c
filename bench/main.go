// Command bench measures rollcap through its public interfaces, on the real clock,
// beside other limiters, and prints Markdown tables. Run it on an otherwise idle
// Linux machine:
//
//	go run . [flags] [suite]...
//
// Start at the list of suites in main.go. A suite times calls in memory with a driver
// (driver.go), and calls that wait on a disk or a network as a workload (workload.go).
package main

import (
	"flag"
	"log"
	"regexp"
	"slices"
	"time"
)

const realDocs = "../docs"

var (
	rounds = flag.Int("rounds", 3, "interleaved rounds; tables give the median")
	only   = flag.String("only", "", "run only the rows whose name matches this regular expression")
	quick  = flag.Bool("quick", false, "check that the suites work, with one short round and small sizes")
	write  = flag.Bool("write", false, "rewrite the suites' tables in the docs, and the chart")
	docs   = flag.String("docs", realDocs, "the `folder` that -write rewrites")
	inline = flag.Bool("inline", false, "run one suite in this process")

	profile = flag.String("cpuprofile", "", "write a profile of one suite to this `file`")
)

type suite struct {
	name string
	run  func()
	// sample is how long each contender is timed in a round, or 0 if its work is fixed.
	sample time.Duration
}

const (
	callSample   = 150 * time.Millisecond
	matrixSample = 200 * time.Millisecond
	loadSample   = 600 * time.Millisecond
)

var suites = []suite{
	{"exactness", compareExactness, 0},
	{"peers", comparePeers, callSample},
	{"rules", compareTwoRules, callSample},
	{"logs", compareLongLogs, callSample},
	{"calls", compareCalls, callSample},
	{"features", compareFeatures, callSample},
	{"middleware", compareMiddleware, callSample},
	{"grpc", measureGRPC, callSample},
	{"policies", comparePolicies, callSample},
	{"keys", measureKeys, callSample},
	{"memory", measureMemory, 0},
	{"growth", measureGrowth, 0},
	{"shapes", compareShapes, matrixSample},
	{"operations", measureOperations, matrixSample},
	{"server", compareServers, loadSample},
	{"operators", compareOverrides, loadSample},
	{"replay", measureReplay, 0},
	{"disk", measureDisk, loadSample},
	{"redis", compareRedis, loadSample},
	{"cluster", measureCluster, loadSample},
	{"postgres", comparePostgres, loadSample},
	{"shared-features", compareSharedFeatures, loadSample},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if flag.Arg(0) == emptyServerArgument {
		serveEmpty(flag.Arg(1), flag.Arg(2))
	}
	chosen := choose(flag.Args())
	if *quick {
		*rounds = 1
	}
	switch {
	case *rounds < 1:
		log.Fatal("-rounds must be 1 or more")
	case *write && (*inline || *docs == realDocs && (*quick || *only != "")):
		log.Fatal("-write needs a whole run, without -quick, -only or -inline")
	case (*inline || *profile != "") && len(chosen) != 1:
		log.Fatal("-inline and -cpuprofile need the name of one suite")
	case *inline:
		chosen[0].runInline()
	default:
		failed := runAll(chosen)
		if len(failed) > 0 {
			log.Fatalf("these suites did not finish: %q", failed)
		}
	}
}

// choose returns the named suites, or all if none is named.
func choose(wanted []string) (chosen []suite) {
	var names []string
	for _, s := range suites {
		names = append(names, s.name)
		if len(wanted) == 0 || slices.Contains(wanted, s.name) {
			chosen = append(chosen, s)
		}
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			log.Fatalf("no suite is named %q, want one of %q", name, names)
		}
	}
	return chosen
}

func selected(row string) bool { return must(regexp.MatchString(*only, row)) }

// scaled returns a size, or a small part of it with -quick.
func scaled(size int) int {
	if *quick {
		return max(1, size/20)
	}
	return size
}

func must[T any](value T, err error) T {
	exitOn(err)
	return value
}

// exitOn ends the benchmark on an error.
func exitOn(err error) {
	if err != nil {
		currentTestbed.Fatalf("%v", err)
	}
}
