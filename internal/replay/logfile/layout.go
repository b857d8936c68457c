package logfile

import "cmp"

// A Format is a kind of log.
type Format string

// The formats that a [Reader] knows.
const (
	CSV       Format = "csv" // any delimiter
	TSV       Format = "tsv" // tabs only
	JSONLines Format = "jsonl"
	JSON      Format = "json" // an array, or indented objects
	Logfmt    Format = "logfmt"
	AccessLog Format = "access"
	W3C       Format = "w3c"
	ELB       Format = "elb" // any of AWS's load balancers
	HAProxy   Format = "haproxy"
	Envoy     Format = "envoy"
	SSHD      Format = "sshd"
)

// Formats lists every Format.
func Formats() []Format {
	return []Format{CSV, TSV, JSONLines, JSON, Logfmt, AccessLog, W3C, ELB, HAProxy, Envoy, SSHD}
}

// A layout is what detection learned about one log. It does not change.
type layout struct {
	binding
	// newExtractor makes the format's part of a parser.
	newExtractor func() extractor

	// delimiter and headerLine are set for a table.
	delimiter  byte
	headerLine int

	// clockAfter is set if the records have only a time of day. They follow this time.
	clockAfter int64

	// verbatim says that the records are data, which is not for [tidy] to change.
	verbatim bool
	// knownFields says that the format defines its fields, so their values need no check.
	knownFields bool
	// literalDash says that a lone - is a value. Elsewhere it stands for none.
	literalDash bool
}

func (l *layout) timeName() string { return cmp.Or(l.names[l.plan.timeSlot], "time") }

// An extractor finds the wanted values in one format's records.
type extractor interface {
	// extract sets every slot, to "" if the record has no such value. It may return
	// errOtherLine.
	extract(text string, slots []string) error
}
