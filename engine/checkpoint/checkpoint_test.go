package checkpoint

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"
)

// Each released format has a file here, which every later build must open whole.
func TestEveryReleasedFormatOpensWhole(t *testing.T) {
	data, err := os.ReadFile("testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	record, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := Encode(record); err != nil || !bytes.Equal(again, data) {
		t.Errorf("something was lost (%v):\n%s", err, again)
	}
}

func TestDamageIsFound(t *testing.T) {
	data, err := Encode(&Record{Run: "r", Epoch: 17})
	if err != nil {
		t.Fatal(err)
	}
	for _, damaged := range [][]byte{nil, []byte("{}"), data[:len(data)/2], bytes.Replace(data, []byte(`"epoch":17`), []byte(`"epoch":16`), 1)} {
		if _, err := Decode(damaged); !errors.Is(err, ErrDamaged) {
			t.Errorf("%q gave %v", damaged, err)
		}
	}
	if _, err := Decode(bytes.Replace(data, []byte(`"version":1`), []byte(`"version":99`), 1)); err == nil || !strings.Contains(err.Error(), "newer Nexus") {
		t.Errorf("a later format gave %v", err)
	}
}

func TestOneProcessAtATimeHoldsAJob(t *testing.T) {
	root := t.TempDir()
	first, err := OpenDir(root, "job")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := OpenDir(root, "job"); !errors.Is(err, ErrLocked) {
		t.Errorf("a second copy got %v", err)
	}
	if err := errors.Join(first.Save(&Record{Epoch: 3}), first.Close()); err != nil {
		t.Fatal(err)
	}
	second, err := OpenDir(root, "job")
	if err != nil {
		t.Fatal(err)
	}
	if record, err := second.Load(); err != nil || record.Epoch != 3 {
		t.Errorf("loaded %v, %v", record, err)
	}
	if err := errors.Join(second.Clear(), second.Close()); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(root); len(left) > 0 {
		t.Errorf("a finished job left %v", left)
	}
}
