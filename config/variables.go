package config

import (
	"regexp"
	"strings"
)

// Variables gives values to ${name}.
type Variables struct {
	// Given are the -i values. They win over keys of the job file, which win over the environment.
	Given map[string]string
	// Env looks a name up in the environment; nil means that there is none.
	Env func(name string) (string, bool)
}

// TablePlaceholders are the names that a sink fills in from each table.
const TablePlaceholders = "database_name|schema_name|schema_full_name|table_name|table_full_name|" +
	"primary_key|unique_key|field_names"

var (
	tablePlaceholder = regexp.MustCompile(`^(` + TablePlaceholders + `)$`)
	otherPlaceholder = regexp.MustCompile(`^(transactionId|now|uuid|[kv]\d+|partition_keys|rowtype_\w+|database|table|comment)$`)
)

// isPlaceholder reports whether a variable is left for a sink. Only -i can give it a value, so that
// a stray environment variable does not redirect a job's output.
func isPlaceholder(n *node) bool {
	return tablePlaceholder.MatchString(n.text) || n.fallback == nil && !n.optional && otherPlaceholder.MatchString(n.text)
}

// Expand replaces the placeholders left in an option. lookup returns false for a name that it leaves
// to others; an empty value gives way to the default of ${name:default}.
func Expand(text string, lookup func(name string) (string, bool)) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return variablePattern.ReplaceAllStringFunc(text, func(written string) string {
		m := variablePattern.FindStringSubmatch(written)
		value, known := lookup(m[2])
		switch {
		case !known:
			return written
		case value == "":
			return m[3]
		}
		return value
	})
}

func undefinedVariable(pos Pos, name string) *Problem {
	return pos.Errorf("the variable %q has no value", name).
		Suggest("pass -i %s=VALUE, set it in the environment, or write ${%s:default}", name, name)
}
