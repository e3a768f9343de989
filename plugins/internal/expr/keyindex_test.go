package expr

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTheKeyIndexAgreesWithAMap(t *testing.T) {
	random, index, want := rand.New(rand.NewPCG(1, 2)), keyIndex{}, map[string]int32{}
	for range 100_000 {
		n := random.IntN(3000)
		key := strings.Repeat(fmt.Sprint(n, "\x00"), n%6)
		number, added := index.find(printOf([]byte(key)), []byte(key))
		if before, known := want[key]; known == added || known && before != number || index.names[number] != key {
			t.Fatalf("%q has the number %d (added: %v), and had %d", key, number, added, before)
		}
		if want[key] = number; random.IntN(3) == 0 {
			index.forget(number)
			delete(want, key)
		}
	}
	if index.count() != len(want) {
		t.Errorf("%d keys, not %d", index.count(), len(want))
	}
}
