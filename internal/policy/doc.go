// Package policy reads policies from files and flags, and turns a request's named fields
// into the checks that a limiter takes. The server, replay and the public package of the
// same name all use it.
//
// Start with [Rule]. A file becomes rules through [Load], and a request becomes checks
// through [Policy.AppendChecks].
//
// # Adding a rule setting
//
//  1. Add a field to [Rule], in rule.go. If the setting reads a field of the request,
//     list that field in [Rule.Uses].
//  2. Add a row to ruleSettings, in rule_settings.go, with the function that decodes it.
//  3. Give it its effect: in claim (claim.go), or in setLimit (limit.go) if it changes a
//     request's limit. The server, replay and the public package all go through these two.
//  4. Put it into words in [Rule.Details], and describe it in the manual.
//  5. Test its effect with expectChecks, and its mistakes with expectMistakes.
//
// A setting that changes how a log is judged or recorded needs more: see CONTRIBUTING.md.
// A setting of a whole policy goes in policy_settings.go, and a kind of field in kind.go.
package policy
