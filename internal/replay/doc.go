// Package replay answers "whom would these rules have refused?" for a file of requests.
// Start at [Summarize], or at [WriteDecisions] for a line about each request. Both take
// the same steps:
//
//  1. load.go reads the files through package logfile into a requestTable, which has a
//     row of a few integers for each request. Each distinct key is given a number.
//  2. sort.go puts the rows in time order.
//  3. judge.go turns each row into a call, and hands it to package decision as a store
//     would. result.go reads the verdicts.
//
// tally.go and peaks.go count what a [Summary] shows, and text.go and html.go write it
// with the wording in words.go.
package replay
