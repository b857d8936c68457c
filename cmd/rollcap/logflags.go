package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/replay/logfile"
)

// logFlags are the flags that say how to read a log.
type logFlags struct {
	flags                          *pflag.FlagSet
	format, pattern, columns       string
	sources, where                 []string
	timeField, timeUnit, dateOrder string
	costField                      string
	year                           int
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	f.flags = flags
	flags.StringVar(&f.format, "format", "", "the logs' `FORMAT`: "+formatList()+" (default: told from the content)")
	flags.StringVar(&f.pattern, "pattern", "", "read the lines that match `REGEX`, with a field for each named group")
	flags.StringVar(&f.columns, "columns", "", "the `NAMES` of the columns of a CSV that has no header, such as time,ip")
	flags.StringArrayVar(&f.sources, "field", nil, "`NAME=SOURCE`: read the rules' field NAME from the log's SOURCE; repeatable")
	flags.StringArrayVar(&f.where, "where", nil, "replay only the requests with `FIELD=VALUE[,VALUE]`; repeatable")
	flags.StringVar(&f.costField, "cost", "", "the `FIELD` with each request's cost (default: every request costs 1)")
	flags.StringVar(&f.timeField, "time", "", "the `FIELD` with the time, or two as DATE+CLOCK (default: found by its name)")
	flags.StringVar(&f.timeUnit, "time-unit", "", "the `UNIT` of times that are numbers: s, ms, us or ns (default: s, or as the field's name ends)")
	flags.StringVar(&f.dateOrder, "date-order", "", "the `ORDER` of dates such as 01/02/2024: dmy, mdy or ymd (default: as the log's other dates show)")
	flags.IntVar(&f.year, "year", 0, "the `YEAR` of the first time that has none (default: the latest in which it has passed)")
}

func formatList() string {
	var names []string
	for _, format := range logfile.Formats() {
		names = append(names, string(format))
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// options checks the flags, for a run that reads the named fields.
func (f *logFlags) options(fields []string) (logfile.Options, error) {
	options := logfile.Options{CostField: f.costField}
	for _, name := range fields {
		options.Fields = append(options.Fields, logfile.Field{Name: name})
	}
	for _, set := range []func(*logfile.Options) error{f.setFormat, f.setTimes, f.setFields} {
		if err := set(&options); err != nil {
			return options, err
		}
	}
	_, err := logfile.NewSet(options)
	return options, err
}

func (f *logFlags) setFormat(options *logfile.Options) (err error) {
	options.Format = logfile.Format(f.format)
	hasPattern, hasColumns := f.flags.Changed("pattern"), f.flags.Changed("columns")
	switch {
	case f.format != "" && !slices.Contains(logfile.Formats(), options.Format):
		return fmt.Errorf("--format %q: want one of %s", f.format, formatList())
	case hasPattern && (f.format != "" || hasColumns):
		return errors.New("--pattern takes the place of --format and --columns: use one of them")
	case hasColumns && !slices.Contains([]logfile.Format{"", logfile.CSV, logfile.TSV}, options.Format):
		return fmt.Errorf("--columns is for csv and tsv, not for --format %s", f.format)
	case hasColumns && strings.Trim(f.columns, ", ") == "":
		return errors.New("--columns: want the names of the columns, such as time,ip")
	case hasColumns:
		for name := range strings.SplitSeq(f.columns, ",") {
			options.Columns = append(options.Columns, strings.TrimSpace(name))
		}
	case hasPattern:
		options.Pattern, err = logfile.ParsePattern(f.pattern)
		if err != nil {
			return fmt.Errorf("--pattern: %w", err)
		}
	}
	return nil
}

func (f *logFlags) setTimes(options *logfile.Options) (err error) {
	options.TimeField, options.Year = f.timeField, f.year
	if f.flags.Changed("year") && (f.year < 1970 || f.year >= 2200) {
		return fmt.Errorf("--year %d: want 1970 to 2199", f.year)
	}
	if f.timeUnit != "" {
		options.TimeUnit, err = logfile.ParseTimeUnit(f.timeUnit)
		if err != nil {
			return fmt.Errorf("--time-unit: %w", err)
		}
	}
	if f.dateOrder != "" {
		options.DateOrder, err = logfile.ParseDateOrder(f.dateOrder)
		if err != nil {
			return fmt.Errorf("--date-order: %w", err)
		}
	}
	return nil
}

// parseConditions reads the values of --where or --count.
func parseConditions(flag string, texts []string) (conditions []logfile.Condition, err error) {
	for _, text := range texts {
		condition, err := logfile.ParseCondition(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		if slices.ContainsFunc(conditions, func(c logfile.Condition) bool { return strings.EqualFold(c.Field, condition.Field) }) {
			return nil, fmt.Errorf("%s names %q twice: list its values in one, as in status=401,403", flag, condition.Field)
		}
		conditions = append(conditions, condition)
	}
	return conditions, nil
}

func (f *logFlags) setFields(options *logfile.Options) (err error) {
	options.Where, err = parseConditions("--where", f.where)
	if err != nil {
		return err
	}
	options.Sources = make(map[string]string)
	for _, text := range f.sources {
		name, source, _ := strings.Cut(text, "=")
		name, source = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(source)
		switch {
		case name == "" || source == "":
			return fmt.Errorf("--field: %q is not NAME=SOURCE, such as ip=client.address", text)
		case options.Sources[name] != "":
			return fmt.Errorf("--field names %q twice: keep one", name)
		}
		options.Sources[name] = source
	}
	return nil
}

// textKeys lists the fields of a policy's keys that are text, unless one of the values
// of --kind has made them so.
func textKeys(p *policy.Policy, kinds []string) []string {
	var names []string
	for _, rule := range p.Rules {
		for _, field := range rule.Key {
			isChosen := slices.ContainsFunc(kinds, func(kind string) bool {
				chosen, err := policy.ParseField(kind)
				return err == nil && chosen.Named(field.Name)
			})
			if field.Kind == policy.Text && !isChosen {
				names = append(names, field.Name)
			}
		}
	}
	return names
}
