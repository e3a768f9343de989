package sql_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"nexus/internal/tier"
	"nexus/plugins/internal/expr"
)

func TestNoArgumentsCrashAFunction(t *testing.T) {
	values := strings.Fields(`id s d f at nothing tags m r null true 0 -1 2 9223372036854775807 -2147483648 1e308 '' 'DAY' 'yyyy' '$.a' '(' 'é'
		id s s f at array(f,id) array() cast(at/**/as/**/date) cast(s/**/as/**/bytes) -d`)
	random := rand.New(rand.NewPCG(40, 5))
	for _, name := range expr.Names() {
		for range tier.Scale(25, 600) {
			args := make([]string, random.IntN(3)+random.IntN(2)+random.IntN(2))
			for i := range args {
				args[i] = values[random.IntN(len(values))]
			}
			call := fmt.Sprintf("%s(%s)", name, strings.Join(args, ", "))
			c, result := ask(t, fields, oneRow, "select "+call+" v from t")
			if said := fmt.Sprint(result.Err, result.Problems); strings.Contains(said, "runtime error") || strings.Contains(said, "panic") {
				t.Errorf("%s: %.200s", call, said)
			} else if result.Err == nil && !result.Problems.Failed() && len(c.Rows()) != 1 {
				t.Errorf("%s gave neither a row nor an error", call)
			}
		}
	}
}
