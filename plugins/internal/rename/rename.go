// Package rename has the rules that FieldRename and TableRename share.
package rename

import (
	"regexp"
	"strings"

	"github.com/dlclark/regexp2/v2"

	"nexus/sdk"
)

// Rules make a new name of an old one.
type Rules struct {
	sdk.Written
	Case         string        `option:"convert_case" enum:"UPPER,LOWER" doc:"The letter case of what remains of the old name."`
	Prefix       string        `option:"prefix" doc:"Goes before the name."`
	Suffix       string        `option:"suffix" doc:"Goes after it."`
	Replacements []Replacement `option:"replacements_with_regex" doc:"Replacements in the old name, of which the last that matches is used."`
}

// Replacement is one entry of replacements_with_regex.
type Replacement struct {
	sdk.Written
	From  string `option:"replace_from" required:"true" doc:"A regular expression. If it has a group, only the first is replaced."`
	To    string `option:"replace_to" required:"true" doc:"The text that replaces each match."`
	Regex bool   `option:"is_regex" default:"true" doc:"With false, replace_from is a whole name."`
}

// Recase applies convert_case.
func (r *Rules) Recase(name string) string {
	switch r.Case {
	case "UPPER":
		return strings.ToUpper(name)
	case "LOWER":
		return strings.ToLower(name)
	}
	return name
}

// Compile checks the rules, and returns what applies them.
func (r *Rules) Compile() (func(name string) (string, error), error) {
	patterns := make([]*regexp2.Regexp, len(r.Replacements))
	for i, replacement := range r.Replacements {
		pattern := replacement.From
		if !replacement.Regex {
			pattern = `\A` + regexp.QuoteMeta(pattern) + `\z`
		}
		var err error
		if patterns[i], err = sdk.CompileRegexp(pattern); err != nil {
			return nil, replacement.At("replace_from").Errorf("%v", err)
		}
	}
	return func(name string) (string, error) {
		runes, renamed, done, found := []rune(name), "", 0, false
		for i := len(patterns) - 1; i >= 0 && !found; i-- {
			err := patterns[i].FindRunesMatches(runes, 0, func(match regexp2.MatchView) bool {
				if from, length, matched := match.GroupRange(min(match.GroupCount()-1, 1)); matched && from >= done {
					renamed, done, found = renamed+r.Recase(string(runes[done:from]))+r.Replacements[i].To, from+length, true
				}
				return true
			})
			if err != nil {
				return "", r.Replacements[i].At("replace_from").Errorf("the pattern took too long on %q", name).Suggest("simplify it")
			}
		}
		return r.Prefix + renamed + r.Recase(string(runes[done:])) + r.Suffix, nil
	}, nil
}
