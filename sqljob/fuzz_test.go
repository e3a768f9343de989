package sqljob_test

import (
	"os"
	"path/filepath"
	"testing"

	"nexus/config"
	"nexus/sqljob"
)

func FuzzParse(f *testing.F) {
	examples, _ := filepath.Glob("../examples/conf/*.sql")
	for _, path := range examples {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Add([]byte("/* config\nenv { a = 1 }\n*/ SET 'a' = 'b'; CREATE TABLE a WITH ('connector' = 'x', 'type' = 'source', 'k' = '[1]'); CREATE VIEW v AS SELECT * FROM a"))
	f.Fuzz(func(t *testing.T, text []byte) {
		job, problems := sqljob.Parse("job.sql", text, config.Variables{})
		if job == nil && !problems.Failed() {
			t.Fatal("neither a job nor an error")
		}
	})
}
