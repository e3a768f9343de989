package config

import "reflect"

// Foreign is some of SeaTunnel's options that a plugin knows by name only.
type Foreign struct {
	// Names may have a * for any text.
	Names []string `json:"names"`
	// Refused says that they are errors. Otherwise they get a warning, and have no effect.
	Refused bool   `json:"refused,omitempty"`
	Reason  string `json:"reason"`
}

// DescribeForeign lists the inert and refused options of the struct T.
func DescribeForeign[T any]() (all []Foreign) {
	for _, u := range layoutOf(reflect.TypeFor[T]()).unhonoured {
		if n := len(all); n == 0 || all[n-1].Reason != u.reason || all[n-1].Refused != u.refused {
			all = append(all, Foreign{Refused: u.refused, Reason: u.reason})
		}
		all[len(all)-1].Names = append(all[len(all)-1].Names, u.pattern)
	}
	return all
}
