package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const maxListedChoices = 12

var withoutSeparators = strings.NewReplacer("_", "", "-", "", ".", "", " ", "")

// Fold drops case and separators, so that "Order ID", "order_id" and "orderId" compare equal.
func Fold(name string) string { return withoutSeparators.Replace(strings.ToLower(name)) }

// Nearest returns the choice that written is probably a misspelling of.
func Nearest(written string, choices []string) (string, bool) {
	folded := Fold(written)
	best, bestDistance := "", 3
	if len(folded) < 4 {
		bestDistance = 2
	}
	for _, choice := range choices {
		other := Fold(choice)
		if gap := len(other) - len(folded); gap >= bestDistance || -gap >= bestDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(folded, other)
		if distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(folded))), slices.Sorted(slices.Values([]byte(other)))) {
			distance = 1 // two letters changed places
		}
		if distance < bestDistance {
			best, bestDistance = choice, distance
		}
	}
	return best, best != ""
}

// Choose words a suggestion: the nearest choice, or else the list of them.
func Choose(written string, choices []string) string {
	if near, ok := Nearest(written, choices); ok {
		return fmt.Sprintf("did you mean %q?", near)
	}
	if len(choices) == 0 {
		return "there is none to choose from"
	}
	if len(choices) > maxListedChoices {
		return "choose from " + strings.Join(choices[:maxListedChoices], ", ") + ", ..."
	}
	return "choose from " + strings.Join(choices, ", ")
}
